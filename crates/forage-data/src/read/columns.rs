//! Which column plays which role.

use super::error::Problem;
use super::ids::Ids;
use super::options::ReadOptions;
use super::role::{Content, Role, simplified};
use super::table::Table;
use super::time::{is_date, looks_like_time};
use crate::rules::number::is_number;
use crate::rules::parse_flag;
use crate::rules::time::parse_clock;

pub(super) struct Columns<'a> {
    pub table: &'a Table,
    options: &'a ReadOptions,
    roles: Vec<Option<Role>>,
}

impl<'a> Columns<'a> {
    /// Goes by the options, then by names, then, where there are none, by place and content.
    pub fn find(table: &'a Table, content: Content, options: &'a ReadOptions) -> Result<Self, Problem> {
        let mut columns = Self { table, options, roles: vec![None; table.names.len()] };
        let names: Vec<_> = table.names.iter().map(|name| simplified(name)).collect();
        for &role in content.roles() {
            columns.take_chosen(role, &names)?;
        }
        if content == Content::Items && table.format.has_objects() && !names.iter().any(|name| name == "itemid") {
            // Beside it, an `id` or a `product_id` is a field.
            columns.guess(Role::Id, |column| column == 0 && table.names[0] == "item");
        }
        if table.has_header {
            for &role in content.roles() {
                columns.take_named(role, &names)?;
            }
        }
        match content {
            Content::Events if table.has_header => columns.take_clock(&names),
            Content::Events => columns.guess_events(),
            Content::Items => columns.guess_items(),
            Content::Friends => columns.guess_friends(),
        }
        Ok(columns)
    }

    pub fn get(&self, role: Role) -> Option<usize> {
        self.roles.iter().position(|&taken| taken == Some(role))
    }

    pub fn role(&self, column: usize) -> Option<Role> {
        self.roles[column]
    }

    pub fn ids(&self, role: Role) -> Option<Ids> {
        self.get(role).map(|column| Ids { column, role })
    }

    pub fn require_ids(&self, role: Role) -> Result<Ids, Problem> {
        self.ids(role).ok_or_else(|| self.missing(role))
    }

    pub fn missing(&self, role: Role) -> Problem {
        Problem::MissingColumn { role, found: self.table.names.clone() }
    }

    /// The columns that have no role yet.
    pub fn free(&self) -> impl Iterator<Item = usize> {
        (0..self.roles.len()).filter(|&column| self.roles[column].is_none())
    }

    fn is_open(&self, role: Role) -> bool {
        self.get(role).is_none() && self.options.column(role).is_none()
    }

    fn take_chosen(&mut self, role: Role, names: &[String]) -> Result<(), Problem> {
        let Some(name) = self.options.column(role).filter(|name| !name.is_empty()) else { return Ok(()) };
        let column = (self.table.names.iter().position(|exact| exact == name))
            .or_else(|| names.iter().position(|loose| *loose == simplified(name)))
            .or_else(|| name.parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < names.len()));
        let unknown = || Problem::UnknownColumn { role, name: name.to_owned(), found: self.table.names.clone() };
        self.roles[column.ok_or_else(unknown)?] = Some(role);
        Ok(())
    }

    fn take_named(&mut self, role: Role, names: &[String]) -> Result<(), Problem> {
        if !self.is_open(role) {
            return Ok(());
        }
        let table = self.table;
        // `artist_name` beside `track_id` is not the item's name.
        let item = self.get(Role::Item).or(self.get(Role::Id)).and_then(|column| names[column].get(..4));
        let names_the_item = |column: usize| {
            ["item", "product", "title", "name", "description"]
                .into_iter()
                .chain(item)
                .any(|start| names[column].starts_with(start))
        };
        let is_doubtful = |column| match role {
            Role::Title => !names_the_item(column),
            Role::Time => !table.mostly(column, looks_like_time),
            _ => table.sample(column).next().is_none(),
        };
        // Words such as `label`, `rank` and `impressions` have other meanings too.
        let could_hold = |column: usize| match role {
            Role::Clicked | Role::Liked => {
                let is_flag = |cell: &str| parse_flag(cell).is_some();
                table.nearly_all(column, is_flag) && table.sample(column).all(|cell| is_flag(cell) || !is_number(cell))
            }
            // On an invoice it is the unit price.
            Role::Rating if names[column] == "rate" => !names.iter().any(|name| name == "quantity" || name == "qty"),
            Role::Description => names_the_item(column),
            Role::Impressions => !table.mostly(column, is_number),
            Role::Position | Role::Propensity | Role::Value | Role::Weight => {
                !table.mostly(column, |cell| !is_number(cell))
            }
            _ => true,
        };
        let ranked = self.free().filter_map(|column| Some((role.rank(&names[column])?, column)));
        let mut ranked: Vec<_> = ranked
            .filter(|&(_, column)| could_hold(column))
            .map(|(rank, column)| ((is_doubtful(column) && role != Role::User, rank), column))
            .collect();
        ranked.sort_unstable();
        match ranked[..] {
            [(best, first), (next, second), ..]
                if best == next && matches!(role, Role::User | Role::Item | Role::Time | Role::Rating) =>
            {
                let (first, second) = (table.names[first].clone(), table.names[second].clone());
                return Err(Problem::AmbiguousColumn { role, first, second });
            }
            [(_, column), ..] => self.roles[column] = Some(role),
            [] => {}
        }
        Ok(())
    }

    /// Gives the role, if it is open, to the first free column that passes a test.
    fn guess(&mut self, role: Role, test: impl Fn(usize) -> bool) {
        let column = self.free().find(|&column| test(column));
        if let Some(column) = column.filter(|_| self.is_open(role)) {
            self.roles[column] = Some(role);
        }
    }

    fn take_clock(&mut self, names: &[String]) {
        let table = self.table;
        if self.get(Role::Time).is_some_and(|dates| !table.mostly(dates, |cell| cell.contains(':'))) {
            let has_clocks = |column| table.mostly(column, |cell| parse_clock(cell).is_some());
            self.guess(Role::Clock, |column| Role::Time.rank(&names[column]).is_some() && has_clocks(column));
        }
    }

    /// User, item, then optionally a rating or type and a time. A column of dates is the time wherever it is.
    fn guess_events(&mut self) {
        let table = self.table;
        self.guess(Role::Time, |column| table.mostly(column, is_date));
        self.guess(Role::Clock, |column| table.mostly(column, |cell| parse_clock(cell).is_some()));
        if self.get(Role::Session).is_none() {
            self.guess(Role::User, |_| true);
        }
        self.guess(Role::Item, |_| true);
        self.guess(Role::Time, |column| table.mostly(column, looks_like_time));
        self.guess(Role::Rating, |column| column == 2 && table.mostly(column, is_number));
        self.guess(Role::Time, |column| column == 3 && table.mostly(column, is_number));
        let is_word = |cell: &str| {
            cell.len() < 30 && cell.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte))
        };
        self.guess(Role::Type, |column| table.mostly(column, is_word));
    }

    fn guess_items(&mut self) {
        let table = self.table;
        // The name chosen for the item in the event files is likely to be its name here too.
        let in_events = self.options.column(Role::Item).map(simplified);
        self.guess(Role::Id, |column| Some(simplified(&table.names[column])) == in_events);
        if !table.has_header {
            self.guess(Role::Id, |_| true);
            let is_text = |column| table.mostly(column, |cell| !is_number(cell));
            self.guess(Role::Title, |column| is_text(column) && !table.mostly(column, |cell| cell.contains('|')));
        }
    }

    fn guess_friends(&mut self) {
        let table = self.table;
        if !table.has_header {
            self.guess(Role::Follower, |_| true);
            self.guess(Role::Friend, |_| true);
            self.guess(Role::Weight, |column| table.mostly(column, |cell| is_number(cell) && !looks_like_time(cell)));
        }
    }
}
