//! Storing scenarios.

use forage_data::{Fields, MAX_ID_BYTES};

use crate::api::{Error, Request, Result};
use crate::catalog::{BASE_SCENARIO, Scenarios};
use crate::replica::Replica;
use crate::storage::Change;

/// The most that all scenarios may take as JSON.
const MAX_BYTES: usize = 1 << 20;

/// Stores a scenario, or with no fields removes it.
pub(crate) fn set_scenario(replica: &Replica, name: &str, fields: Option<&Fields>) -> Result<()> {
    if let Some(fields) = fields {
        if !(1..=MAX_ID_BYTES).contains(&name.len()) {
            return Err(Error::invalid("scenario", format!("needs a name of 1 to {MAX_ID_BYTES} bytes")));
        }
        check(replica.caught_up()?, &Scenarios::parse(name, fields)?, name == BASE_SCENARIO)?;
    }
    replica.commit(|tx| {
        let mut all = tx.scenarios()?;
        match fields {
            Some(fields) => all.insert(name.to_owned(), fields.clone()),
            None => all.remove(name),
        };
        if serde_json::to_vec(&all).expect("they are JSON already").len() > MAX_BYTES {
            return Err(Error::invalid("scenario", format!("and the others may have {MAX_BYTES} bytes in all")));
        }
        Ok((tx.set_scenarios(&all)?, Change::Scenarios))
    })
}

/// Refuses what would fail every request for it, which is better heard of now than from a page without its row.
fn check(replica: &Replica, scenario: &Request, is_base: bool) -> Result<()> {
    replica.ranker.plan(scenario, &[])?;
    let items = replica.catalog.read();
    for field in scenario.limit_per.keys() {
        items.field(field).map_err(|problem| Error::invalid("limit_per", problem))?;
    }
    for (sql, values, effect) in scenario.conditions() {
        effect.check()?;
        // No request gives the base filter values, while any other's may be left open.
        crate::catalog::check_filter(sql, values, !is_base, &items)
            .map_err(|why| Error::invalid(effect.field(), why))?;
    }
    Ok(())
}
