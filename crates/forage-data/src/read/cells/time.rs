//! A column of times.

use crate::Millis;
use crate::read::error::Problem;
use crate::read::table::Table;
use crate::rules::number::Numbers;
use crate::rules::time::{DateOrder, compact, date_and_time, epoch, month, parse_in_order};

/// Spreadsheets count days from the end of 1899. These are the years 1982 to 2064.
const SERIAL_DAYS: std::ops::Range<f64> = 30_000.0..60_000.0;
const SERIAL_DAY_OF_EPOCH: f64 = 25_569.0;
/// A lead in dates that fit only one order, after which the rest of the column cannot matter.
const DECISIVE_LEAD: u64 = 1000;

/// Fewer seconds than this since 1970 are more likely a count than a time.
const SMALLEST_EPOCH: f64 = 1e8;

/// What a column's bare numbers stand for.
#[derive(Clone, Copy, PartialEq)]
enum Numerals {
    /// What they would on their own: a count since 1970, or a date such as `20240131`.
    Times,
    SerialDays,
    /// Years such as `2024`, or months such as `202401`.
    Periods,
    /// Steps that only give the order of events. They are stored as seconds since 1970.
    Counter,
}

/// Reads one column's times.
#[derive(Clone, Copy)]
pub(crate) struct Times {
    numerals: Numerals,
    order: Option<DateOrder>,
}

impl Times {
    pub fn of(table: &Table, column: usize, order: Option<DateOrder>) -> Result<Self, Problem> {
        let name = table.names[column].to_lowercase();
        let names_dates = ["date", "year", "month"].iter().any(|word| name.contains(word));
        let numerals = if table
            .nearly_all(column, |cell| Numbers::PLAIN.parse(cell).is_some_and(|days| SERIAL_DAYS.contains(&days)))
        {
            Numerals::SerialDays
        } else if names_dates && table.nearly_all(column, |cell| start_of_period(cell).is_some()) {
            Numerals::Periods
        } else if table.mostly(column, is_small_number) {
            Numerals::Counter
        } else {
            Numerals::Times
        };
        let order = match order {
            None if table.sample(column).any(|cell| numeric_date(cell).is_some()) => date_order(table, column)?,
            chosen => chosen,
        };
        Ok(Self { numerals, order })
    }

    /// What was decided for the column, where the cells do not make it plain.
    pub fn note(self) -> Option<&'static str> {
        match (self.numerals, self.order) {
            (Numerals::SerialDays, _) => Some("times are a spreadsheet's day numbers"),
            (Numerals::Periods, _) => Some("times are whole years or months"),
            (Numerals::Counter, _) => Some("the times are too small to be dates, so they only give the order"),
            (_, Some(DateOrder::DayFirst)) => Some("dates are day-first"),
            (_, Some(DateOrder::MonthFirst)) => Some("dates are month-first"),
            (_, Some(DateOrder::YearFirst)) => Some("dates are year-first"),
            _ => None,
        }
    }

    /// Whether the column only gives an order.
    pub fn is_counter(self) -> bool {
        self.numerals == Numerals::Counter
    }

    /// `None` also for a stray small number among real times.
    #[inline]
    pub fn parse(self, cell: &str) -> Option<Millis> {
        let number = || Numbers::PLAIN.parse(cell);
        match self.numerals {
            Numerals::Times => match cell.parse::<u32>() {
                Ok(seconds) if f64::from(seconds) >= SMALLEST_EPOCH => Some(Millis::from(seconds) * 1000),
                _ => parse_in_order(cell, self.order)
                    .filter(|&time| time == 0 || time as f64 >= SMALLEST_EPOCH * 1e3 || !is_small_number(cell)),
            },
            Numerals::Periods => start_of_period(cell),
            Numerals::Counter => number().map_or_else(|| parse_in_order(cell, self.order), epoch),
            Numerals::SerialDays => number().map_or_else(
                || parse_in_order(cell, self.order),
                |days| epoch(((days - SERIAL_DAY_OF_EPOCH) * 86_400.0).round()),
            ),
        }
    }
}

fn start_of_period(cell: &str) -> Option<Millis> {
    compact(&format!("{cell}{}", "0101".get(cell.len().checked_sub(4)?..)?)).filter(|_| matches!(cell.len(), 4 | 6))
}

/// A number that would be a time near 1970.
pub(crate) fn is_small_number(cell: &str) -> bool {
    let is_compact = || compact(cell.strip_suffix(".0").unwrap_or(cell)).is_some();
    Numbers::PLAIN.parse(cell).is_some_and(|number| number < SMALLEST_EPOCH) && !is_compact()
}

/// A date, or a number that is too large to be a count.
pub(crate) fn looks_like_time(cell: &str) -> bool {
    Numbers::PLAIN.parse(cell).map_or_else(|| is_date(cell), |_| !is_small_number(cell))
}

/// A number that is a time between 1995 and 2040, as few ids are.
pub(crate) fn is_recent_epoch(cell: &str) -> bool {
    let time = cell.parse().ok().and_then(epoch);
    time.is_some_and(|time| (788_918_400_000..2_208_988_800_000).contains(&time))
}

pub(crate) fn is_date(cell: &str) -> bool {
    cell.len() < 80 && cell.contains(|c: char| !c.is_ascii_digit()) && in_each_order(cell) != [None, None]
}

fn in_each_order(cell: &str) -> [Option<Millis>; 2] {
    [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| date_and_time(cell, Some(order)))
}

/// The parts of a date that is three numbers and does not start with a whole year.
fn numeric_date(cell: &str) -> Option<[u16; 3]> {
    let parts = cell.split(['/', '.', '-', ' ', ',', 'T']).filter(|part| !part.is_empty());
    let parts = parts.skip_while(|part| month(part).is_none() && part.starts_with(char::is_alphabetic));
    let numbers: Vec<u16> = parts.take(3).map_while(|part| part.parse().ok()).collect();
    match numbers[..] {
        [first @ ..100, second, third] if is_date(cell) => Some([first, second, third]),
        _ => None,
    }
}

/// `24/01/31` is a day-first date too, but then a log's years would vary more than its days.
fn refuse_year_first(table: &Table, column: usize) -> Result<(), Problem> {
    let (mut firsts, mut thirds, mut example) = (0_u128, 0_u128, None);
    table.format.scan(&mut |row| {
        let Some([first, second, third]) = numeric_date(row.cell(column)) else { return Ok(true) };
        if second > 12 || third > 31 {
            thirds = 0;
            return Ok(false);
        }
        (firsts, thirds) = (firsts | 1 << first, thirds | 1 << third);
        example.get_or_insert_with(|| (row.line, row.cell(column).to_owned()));
        Ok(true)
    })?;
    match example.filter(|_| thirds.count_ones() > firsts.count_ones().max(2)) {
        Some((line, example)) => Err(Problem::PerhapsYearFirst { line, example }),
        None => Ok(()),
    }
}

/// `None` if every date reads the same in either order.
fn date_order(table: &Table, column: usize) -> Result<Option<DateOrder>, Problem> {
    refuse_year_first(table, column)?;
    let (mut day_first, mut month_first, mut unclear) = (0u64, 0, None);
    table.format.scan(&mut |row| {
        match in_each_order(row.cell(column)) {
            [Some(_), None] => day_first += 1,
            [None, Some(_)] => month_first += 1,
            [one, other] if one != other && unclear.is_none() => {
                unclear = Some((row.line, row.cell(column).to_owned()))
            }
            _ => {}
        }
        Ok(day_first.abs_diff(month_first) < DECISIVE_LEAD)
    })?;
    match unclear {
        _ if day_first > 10 * month_first => Ok(Some(DateOrder::DayFirst)),
        _ if month_first > 10 * day_first => Ok(Some(DateOrder::MonthFirst)),
        None if day_first == 0 => Ok(None),
        Some((line, example)) if day_first == 0 => Err(Problem::AmbiguousDates { line, example }),
        _ => Err(Problem::MixedDates { day_first, month_first }),
    }
}
