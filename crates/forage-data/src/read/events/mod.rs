//! Rows of an event log, which may also say what was shown.

mod clock;
mod log;
mod owners;
mod ratings;
mod types;

use super::columns::Columns;
use super::entry::{Entry, EventRow, Sink};
use super::error::Problem;
use super::options::ReadOptions;
use super::reading::Reading;
use super::role::Role;
use crate::Liking;
use log::Log;
use ratings::Ratings;

pub(crate) fn read(mut columns: Columns, options: &ReadOptions, sink: Sink) -> Result<Reading, Problem> {
    if !columns.is_excerpt {
        owners::find_guests(&mut columns);
        ratings::find_unrated(&mut columns);
    }
    let mut log = Log::new(&columns, options)?;
    let (mut ratings, mut checked, mut listed) = (Ratings::default(), 0_u64, 0_u64);
    let has_catalogue = !options.catalogue.is_empty();
    let mut reading = Reading::of(&columns, sink, |row, emit| {
        log.convert(row, |entry| {
            if let Entry::Event(EventRow { item, liking, value, .. }) = entry {
                if let (Liking::Rated, Some(rating)) = (liking, value) {
                    ratings.add(rating);
                }
                if has_catalogue {
                    checked += 1;
                    listed += u64::from(options.catalogue.contains(item));
                }
            }
            emit(entry)
        })
    })?;
    log.report(&mut reading);

    if let Some(item) = columns.get(Role::Item).filter(|_| listed * 2 < checked) {
        reading.warnings.push(format!(
            "the ids in {:?} match the catalogue for {listed} of {checked} events; --column item=NAME or --column id=NAME chooses other ids",
            columns.table.names[item]
        ));
    }
    let is_named = columns.table.has_header || columns.chosen.contains(&Role::Rating);
    if let Some((least, note)) = ratings.threshold(is_named, options) {
        reading.min_rating = Some(least);
        reading.notes.push(note);
    } else if options.min_rating.is_some() {
        reading.notes.push("--min-rating does nothing without ratings; --column rating=NAME names them".to_owned());
    }
    for entry in reading.first_entries.iter_mut().filter(|entry| entry["liked"] == "rated") {
        let is_like = entry["value"].as_f64().map(|rating| rating as f32) >= reading.min_rating;
        entry["liked"] = if is_like { "yes" } else { "no" }.into();
    }
    Ok(reading)
}
