//! Whose an event is.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use crate::read::cells::ids::Ids;
use crate::read::columns::Columns;
use crate::read::error::Problem;
use crate::read::format::row::Row;
use crate::read::names::names_an_order;
use crate::read::role::Role;

const ZERO: &str = "0";

/// Decides whether the user 0 stands for all guests, as in WooCommerce, or is the first of users counted from 0.
pub(crate) fn find_guests(columns: &mut Columns) {
    let Some(users) = columns.ids(Role::User).filter(|_| columns.mapping.guests.is_none()) else { return };
    let (table, session) = (&columns.table, columns.get(Role::Session));
    // A visit is a session or, without any, a run of one user's rows.
    let (mut visits, mut last, mut run) = (HashMap::<_, HashSet<_>>::default(), None, 0);
    for row in &table.rows {
        let Ok(Some(user)) = users.optional(row.cell(users.column)) else { continue };
        run += usize::from(last.replace(user.clone()).as_ref() != Some(&user));
        visits.entry(user).or_default().insert(session.map(|column| row.cell(column)).ok_or(run));
    }
    let Some(own) = visits.remove(ZERO).map(|visits| visits.len()) else { return };
    let Some(most) = visits.values().map(HashSet::len).max() else { return };
    let is_common = own * 100 >= own + visits.values().map(HashSet::len).sum::<usize>();
    let stands_apart = is_common && !visits.contains_key("1");
    let is_guest = match session {
        Some(column) if names_an_order(&table.names[column]) && own > most => true,
        Some(_) => stands_apart || own > 3 * most,
        None => stands_apart && own > most.max(2) || own > 4 * most,
    };
    if is_guest {
        columns.mapping.guests = Some(vec![ZERO.to_owned()]);
        columns.notes.push("the user 0 stands for any guest; `guests = []` in a mapping makes it a user".to_owned());
    }
}

/// An event's user and session.
pub(crate) struct Owner<'a> {
    pub user: Option<Cow<'a, str>>,
    pub session: Option<Cow<'a, str>>,
}

pub(crate) struct Owners {
    users: Option<Ids>,
    sessions: Option<Ids>,
    guests: Vec<String>,
    /// The first user who signed in on each device, if the mapping links them.
    signed_in: HashMap<String, String>,
}

impl Owners {
    pub fn new(columns: &Columns) -> Result<Self, Problem> {
        let (users, sessions) = (columns.ids(Role::User), columns.ids(Role::Session));
        let guests = columns.mapping.guests.clone().unwrap_or_default();
        let (owners, mut signed_in) =
            (Self { users, sessions, guests, signed_in: HashMap::default() }, HashMap::default());
        if columns.mapping.link_sessions && users.is_some() && sessions.is_some() {
            columns.table.format.scan(&mut |row| {
                if let Ok(Owner { user: Some(user), session: Some(session) }) = owners.of(row) {
                    signed_in.entry(session.into_owned()).or_insert_with(|| user.into_owned());
                }
                Ok(true)
            })?;
        }
        Ok(Self { signed_in, ..owners })
    }

    #[inline(always)]
    pub fn of<'a>(&'a self, row: &'a Row) -> Result<Owner<'a>, String> {
        let user = if let Some(ids) = self.users { ids.optional(row.cell(ids.column))? } else { None };
        let session = if let Some(ids) = self.sessions { ids.optional(row.cell(ids.column))? } else { None };
        let user = user.filter(|user| !self.guests.iter().any(|guest| guest == user));
        let user = user.or_else(|| self.signed_in.get(session.as_deref()?).map(Cow::from));
        Ok(Owner { user, session })
    }
}
