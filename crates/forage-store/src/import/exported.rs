//! Reading the files of an export that say more than the rules for any file could take from them.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use forage_data::{Reading, Shown, ShownSlot, parse_time};
use serde::de::DeserializeOwned;

use super::batch::Batcher;
use crate::export::{ImpressionLine, UserLine};
use crate::{Error, Owner, Result};

fn read_lines<T: DeserializeOwned>(path: &Path, mut visit: impl FnMut(T) -> Result<()>) -> Result<Reading> {
    let file = BufReader::new(File::open(path).map_err(Error::reading(path))?);
    let mut reading = Reading { format: "a file of Forage's export".to_owned(), ..Reading::default() };
    for line in serde_json::Deserializer::from_reader(file).into_iter() {
        reading.rows += 1;
        visit(line.map_err(|error| Error::reading(path)(error.into()))?)?;
    }
    Ok(reading)
}

/// Puts the impressions of each slate together again.
pub(super) fn read_impressions(path: &Path, batcher: &mut Batcher) -> Result<Reading> {
    let mut slate: Vec<ImpressionLine> = Vec::new();
    let reading = read_lines(path, |line: ImpressionLine| {
        let is_same = |last: &ImpressionLine| {
            (last.slate, &last.recommendation) == (line.slate, &line.recommendation)
                && (line.slate.is_some() || line.recommendation.is_some())
        };
        if !slate.last().is_some_and(is_same) {
            add_slate(batcher, &std::mem::take(&mut slate))?;
        }
        slate.push(line);
        Ok(())
    })?;
    add_slate(batcher, &slate).map(|()| reading)
}

fn add_slate(batcher: &mut Batcher, lines: &[ImpressionLine]) -> Result<()> {
    let Some(first) = lines.first() else { return Ok(()) };
    let slots = Vec::from_iter(lines.iter().map(|line| ShownSlot {
        item: &line.item,
        position: line.position,
        outcome: line.outcome,
        propensity: line.propensity,
    }));
    let (user, session, time) =
        (first.user.as_deref(), first.session.as_deref(), first.time.as_deref().and_then(parse_time));
    batcher.add_slate(Shown { user, session, time, slots: &slots }, &first.placement, &first.arm)
}

pub(super) fn read_users(path: &Path, batcher: &mut Batcher) -> Result<Reading> {
    read_lines(path, |line: UserLine| {
        batcher
            .add_user(Owner::new(line.user.as_deref(), line.session.as_deref()).ok_or(Error::Nobody)?, &line.attributes)
    })
}
