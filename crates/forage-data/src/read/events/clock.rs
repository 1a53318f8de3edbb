//! When an event happened.

use std::cell::Cell;

use crate::read::cells::time::{Times, looks_like_time};
use crate::read::cells::{self, list};
use crate::read::columns::Columns;
use crate::read::error::Problem;
use crate::read::format::row::Row;
use crate::read::reading::Reading;
use crate::read::role::Role;
use crate::rules::time::parse_clock;
use crate::rules::{excerpt, is_missing};
use crate::{DateOrder, Millis, OddTime, given_time, odd_time};

/// Reads a log's times, and takes away those that cannot be right.
pub(crate) struct Clock {
    dates: Option<(usize, Times)>,
    time_of_day: Option<usize>,
    /// This machine's time, or the log's latest if it has run on past that without a jump.
    now: Cell<Millis>,
    /// Whether the log as a whole is in the future, so that this machine's clock is the likelier to be wrong.
    is_all_ahead: bool,
    future_rows: Cell<u64>,
    /// The line of the first of those.
    first_future: Cell<u64>,
}

impl Clock {
    pub fn new(columns: &Columns, order: Option<DateOrder>) -> Result<Self, Problem> {
        let (table, now) = (&columns.table, jiff::Timestamp::now().as_millisecond());
        let dates = columns
            .get(Role::Time)
            .map(|column| Times::of(table, column, order).map(|times| (column, times)))
            .transpose()?;
        let mut lead = 0_i64;
        if let Some((column, times)) = dates {
            let is_ahead = |cell: &str| times.parse(cell).and_then(|time| odd_time(time, now)) == Some(OddTime::Future);
            if table.mostly(column, is_ahead) {
                table.format.scan(&mut |row| {
                    lead += if is_ahead(row.cell(column)) { 1 } else { -1 };
                    Ok(true)
                })?;
            }
        }
        let (future_rows, first_future) = Default::default();
        Ok(Self {
            dates,
            time_of_day: columns.get(Role::Clock),
            now: now.into(),
            is_all_ahead: lead > 0,
            future_rows,
            first_future,
        })
    }

    #[inline]
    pub fn time(&self, row: &Row) -> Result<Option<Millis>, String> {
        self.dates.map_or(Ok(None), |(column, _)| self.parse(row, row.cell(column)))
    }

    /// The time of each of a row's `count` items, from a list of times or from one. There is always at least one.
    pub fn times(&self, row: &Row, count: usize) -> Result<Vec<Option<Millis>>, String> {
        let Some(cell) = self.dates.map(|(column, _)| row.cell(column)).filter(|cell| list::is_bracketed(cell)) else {
            return Ok(vec![self.time(row)?; count.max(1)]);
        };
        let mut times = list::split(cell).iter().map(|time| self.parse(row, time)).collect::<Result<Vec<_>, _>>()?;
        if times.len() != count && count > 0 {
            return Err(format!("{count} items but {} times", times.len()));
        }
        times.resize(count.max(1), None);
        Ok(times)
    }

    #[inline]
    fn parse(&self, row: &Row, cell: &str) -> Result<Option<Millis>, String> {
        // MySQL and Go write a missing date as one in the year 0 or 1.
        let Some((_, times)) =
            self.dates.filter(|_| !is_missing(cell) && !cell.starts_with("0000-") && !cell.starts_with("0001-"))
        else {
            return Ok(None);
        };
        let unreadable = |cell| format!("the time {} cannot be read", excerpt(cell));
        let mut time = times.parse(cell).ok_or_else(|| unreadable(cell))?;
        if let Some(clock) = cells::text(row, self.time_of_day) {
            time += parse_clock(clock).ok_or_else(|| unreadable(clock))?;
        }
        if time > self.now.get() && !self.is_all_ahead {
            if odd_time(time, self.now.get()) == Some(OddTime::Future) {
                if self.future_rows.replace(self.future_rows.get() + 1) == 0 {
                    self.first_future.set(row.line);
                }
                return Ok(None);
            }
            self.now.set(time);
        }
        Ok((time != 0 || times.is_counter()).then(|| given_time(time)))
    }

    pub fn report(&self, columns: &Columns, reading: &mut Reading) {
        let table = &columns.table;
        let unused = || columns.free().find(|&column| table.mostly(column, looks_like_time));
        reading.notes.extend(match self.dates {
            Some((_, times)) => times.note().map(String::from),
            None => {
                let hint = unused().map(|column| format!("; --column time={:?} names one", table.names[column]));
                let so = if columns.is_excerpt { "each event happens as it comes" } else { "row order is time order" };
                Some(format!("no time column, so {so}{}", hint.unwrap_or_default()))
            }
        });
        let has = |part: &str| columns.free().any(|column| table.names[column].to_lowercase().ends_with(part));
        if self.dates.is_none() && has("year") && has("month") && has("day") {
            reading.warnings.push("the date seems to be split over three columns; join them to use it".to_owned());
        }
        if self.is_all_ahead {
            reading
                .warnings
                .push("most of the times are in the future; check them and this machine's clock".to_owned());
        } else if self.future_rows.get() > 0 {
            reading.warnings.push(format!(
                "times in the future: {}, the first on line {}; those events are kept without a time, as their users' oldest",
                self.future_rows.get(),
                self.first_future.get()
            ));
        }
    }
}
