//! Slates on standard output, with a line for each recommended item.

use std::collections::HashMap;
use std::io;

use forage::{Engine, Recommendation, Recommended, Request, UserKey};
use serde::Serialize;

use crate::output::{Cell, Format, List};

pub struct SlateList<'a> {
    list: List,
    format: Format,
    engine: &'a Engine,
    /// The names of a page's rows, or none if each user has one slate.
    rows: &'a [String],
    /// The request for each of a user's slates. They ask for the same fields.
    requests: &'a [Request],
}

#[derive(Serialize)]
struct Line<'a> {
    user: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    row: Option<&'a str>,
    rank: u64,
    #[serde(flatten)]
    item: &'a Recommended,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<&'a str>,
}

impl<'a> SlateList<'a> {
    pub fn new(format: Format, engine: &'a Engine, rows: &'a [String], requests: &'a [Request]) -> Self {
        Self { list: List::new(format), format, engine, rows, requests }
    }

    /// Prints these users' slates, which come user by user. Those of a lone page may be for nobody.
    pub fn add(&mut self, users: &[UserKey], slates: &[Recommendation]) -> io::Result<()> {
        let mut titles: HashMap<&str, Option<String>> = HashMap::new();
        for Recommended { item, .. } in slates.iter().flat_map(|slate| &slate.items) {
            let title = || Some(self.engine.item(item)?.fields.get("title")?.as_str()?.to_owned());
            titles.entry(item).or_insert_with(title);
        }
        let mut lines = Vec::new();
        for (at, slate) in slates.iter().enumerate() {
            let user = users.get(at / self.requests.len()).map(UserKey::text);
            let row = self.rows.get(at % self.requests.len()).map(|name| name.trim());
            lines.extend((1..).zip(&slate.items).map(|(rank, item)| Line {
                user,
                row,
                rank,
                item,
                title: titles[&*item.item].as_deref(),
            }));
        }

        let (columns, fields) = (self.columns(users.len(), &lines), self.fields());
        let text = |line: &Line, name: &String| {
            line.item.fields.as_ref().and_then(|all| forage::field_text(all, name)).unwrap_or_default()
        };
        let texts = Vec::from_iter(lines.iter().map(|line| Vec::from_iter(fields.iter().map(|name| text(line, name)))));
        let cells = lines.iter().zip(&texts).map(|(line, texts)| {
            let Recommended { item, score, because, .. } = line.item;
            let [user, row, because] = [line.user, line.row, because.as_deref()].map(|id| Cell::Id(id.unwrap_or("")));
            let cells = [user, row, Cell::Count(line.rank), Cell::Id(item)]
                .into_iter()
                .chain([*score].into_iter().chain(line.item.parts()).map(|part| Cell::Number(part.into())))
                .chain([because, Cell::Text(line.title.unwrap_or(""))])
                .chain(texts.iter().map(|text| Cell::Text(text)));
            cells.zip(&columns).filter_map(|(cell, (_, is_shown))| is_shown.then_some(cell)).collect()
        });
        let names: Vec<&str> = columns.iter().filter_map(|&(name, is_shown)| is_shown.then_some(name)).collect();
        self.list.add(&lines, &names, cells)
    }

    pub fn finish(self) -> io::Result<()> {
        self.list.finish()
    }

    fn fields(&self) -> &'a [String] {
        self.requests[0].fields.as_deref().unwrap_or_default()
    }

    /// Each column's name, and whether it is shown.
    fn columns(&self, users: usize, lines: &[Line]) -> Vec<(&'a str, bool)> {
        // Programs get every column. People get those that say something.
        let is_shown = |has_content: bool| has_content || self.format != Format::Table;
        let part = |name| match name {
            "friends" => (name, is_shown(lines.iter().any(|line| line.item.friends != 0.0))),
            "boost" => (name, self.requests.iter().any(Request::may_boost)),
            // Only a tracked slate has a random part.
            _ => (name, name != "random"),
        };
        [("user", is_shown(users > 1)), ("row", !self.rows.is_empty()), ("rank", true), ("item", true), ("score", true)]
            .into_iter()
            .chain(Recommended::PARTS.map(part))
            .chain([("because", self.requests[0].tabulates_because())])
            .chain([("title", is_shown(lines.iter().any(|line| line.title.is_some())))])
            .chain(self.fields().iter().map(|name| (&**name, true)))
            .collect()
    }
}
