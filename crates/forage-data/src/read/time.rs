//! Times, as numbers or as dates. One without a zone is taken as UTC.

use jiff::civil::{Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::error::Problem;
use super::number::Numbers;
use super::options::{DateOrder, ReadOptions};
use super::table::Table;
use crate::Millis;

const DAY: Millis = 86_400_000;
/// Spreadsheets count days from the end of 1899. These are the years 1982 to 2064.
const SERIAL_DAYS: std::ops::Range<f64> = 30_000.0..60_000.0;
const SERIAL_DAY_OF_EPOCH: f64 = 25_569.0;
/// A lead in dates that fit only one order, after which the rest of the column cannot matter.
const DECISIVE_LEAD: u64 = 1000;
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

#[derive(Clone, Copy, PartialEq)]
enum Numerals {
    /// Seconds, milliseconds, microseconds or nanoseconds, told apart by size.
    Epoch,
    SerialDays,
    /// `20240131` or `20240131093000`.
    Compact,
}

/// Reads one column's times.
#[derive(Clone, Copy)]
pub(super) struct Times {
    numerals: Numerals,
    order: Option<DateOrder>,
}

impl Times {
    pub fn of(table: &Table, column: usize, options: &ReadOptions) -> Result<Self, Problem> {
        let numerals = if table.nearly_all(column, |cell| compact(cell).is_some()) {
            Numerals::Compact
        } else if table
            .nearly_all(column, |cell| Numbers::PLAIN.parse(cell).is_some_and(|days| SERIAL_DAYS.contains(&days)))
        {
            Numerals::SerialDays
        } else {
            Numerals::Epoch
        };
        let order = match options.date_order {
            None if table.sample(column).any(|cell| numeric_date(cell).is_some()) => date_order(table, column)?,
            chosen => chosen,
        };
        Ok(Self { numerals, order })
    }

    /// What was decided for the column, where the cells do not make it plain.
    pub fn note(self) -> Option<&'static str> {
        match (self.numerals, self.order) {
            (Numerals::SerialDays, _) => Some("times are a spreadsheet's day numbers"),
            (_, Some(DateOrder::DayFirst)) => Some("dates are day-first"),
            (_, Some(DateOrder::MonthFirst)) => Some("dates are month-first"),
            (_, Some(DateOrder::YearFirst)) => Some("dates are year-first"),
            _ => None,
        }
    }

    #[inline]
    pub fn parse(self, cell: &str) -> Option<Millis> {
        if let (Numerals::Epoch, Ok(seconds)) = (self.numerals, cell.parse::<u32>()) {
            return Some(Millis::from(seconds) * 1000);
        } else if let Some(time) = utc_to_the_second(cell) {
            return Some(time);
        }
        let number = || Numbers::PLAIN.parse(cell);
        // Spares a date the slow search for a formatted number.
        let is_date = cell.bytes().skip(1).take(4).any(|byte| byte == b'-' || byte == b'/');
        let time = match self.numerals {
            Numerals::Compact => compact(cell),
            _ if is_date => None,
            Numerals::SerialDays => number().and_then(|days| epoch(((days - SERIAL_DAY_OF_EPOCH) * 86_400.0).round())),
            Numerals::Epoch => number().and_then(epoch),
        };
        time.or_else(|| date_and_time(cell, self.order))
    }
}

/// One time on its own: an epoch number of any unit, or a date whose day and month cannot be confused.
pub fn parse_time(text: &str) -> Option<Millis> {
    Times { numerals: Numerals::Epoch, order: None }.parse(text)
}

/// A time as it is stored. There 0 stands for no time, but a user who counts from 0 means it as the first.
#[inline]
pub fn given_time(time: Millis) -> Millis {
    if time == 0 { 1 } else { time }
}

/// A time in RFC 3339, or `None` for the 0 that stands for no time.
pub fn format_time(time: Millis) -> Option<String> {
    jiff::Timestamp::from_millisecond(time).ok().filter(|_| time != 0).map(|time| format!("{time:.3}"))
}

/// A date, or a number that is too large to be anything but a time.
pub(super) fn looks_like_time(cell: &str) -> bool {
    is_date(cell) || Numbers::PLAIN.parse(cell).is_some_and(|number| number >= 1e8) || compact(cell).is_some()
}

pub(super) fn is_date(cell: &str) -> bool {
    cell.contains(|c: char| !c.is_ascii_digit()) && in_each_order(cell) != [None, None]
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

#[inline]
fn epoch(number: f64) -> Option<Millis> {
    // As seconds, 10^11 is the year 5138; as milliseconds, 1973.
    let millis = match number.abs() {
        ..1e11 => number * 1e3,
        ..1e14 => number,
        ..1e17 => number / 1e3,
        ..1e20 => number / 1e6,
        _ => return None,
    };
    Some((millis + 0.5f64.copysign(millis)) as Millis)
}

fn compact(cell: &str) -> Option<Millis> {
    let is_compact = matches!(cell.len(), 8 | 14) && cell.bytes().all(|byte| byte.is_ascii_digit());
    if !is_compact || !matches!(&cell[..2], "19" | "20") {
        return None;
    }
    let (date, clock) = cell.split_at(8);
    if clock.is_empty() { iso(date) } else { iso(&format!("{date}T{clock}")) }
}

/// The commonest date by far, `2024-01-31T09:30:00Z` or the same with a space or no `Z`, faster than `iso`.
#[inline]
fn utc_to_the_second(cell: &str) -> Option<Millis> {
    let (text, [] | [b'Z']) = cell.as_bytes().split_first_chunk::<19>()? else { return None };
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', _, _, b':', _, _] = text else { return None };
    let pair = |at: usize| {
        let (tens, ones) = (text[at].wrapping_sub(b'0'), text[at + 1].wrapping_sub(b'0'));
        (tens < 10 && ones < 10).then(|| (tens * 10 + ones) as i8)
    };
    let date = Date::new(i16::from(pair(0)?) * 100 + i16::from(pair(2)?), pair(5)?, pair(8)?).ok()?;
    let time = Time::new(pair(11)?, pair(14)?, pair(17)?, 0).ok()?;
    Some(Offset::UTC.to_timestamp(date.to_datetime(time)).ok()?.as_millisecond())
}

fn iso(text: &str) -> Option<Millis> {
    let pieces = Pieces::parse(text).ok()?;
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
    Some(pieces.to_numeric_offset().unwrap_or(Offset::UTC).to_timestamp(civil).ok()?.as_millisecond())
}

fn date_and_time(cell: &str, order: Option<DateOrder>) -> Option<Millis> {
    let could_be_iso = matches!(cell.as_bytes(), [_, _, _, _, b'-' | b'0'..=b'1', ..]);
    could_be_iso.then(|| iso(cell)).flatten().or_else(|| {
        let (date, rest) = written_date(cell, order)?;
        let midnight = Offset::UTC.to_timestamp(date.into()).ok()?.as_millisecond();
        let rest = rest.trim_start_matches([' ', ',', 'T']);
        Some(midnight + if rest.is_empty() { 0 } else { parse_clock(rest)? })
    })
}

/// A date of three parts, such as `31/01/24`, `2024/1/31` or `Wed, 31 Jan 2024`, and the text after it.
fn written_date(cell: &str, order: Option<DateOrder>) -> Option<(Date, &str)> {
    let mut rest = match cell.split_once(' ') {
        Some((weekday, rest)) if month(weekday).is_none() && weekday.starts_with(char::is_alphabetic) => rest,
        _ => cell,
    };
    let mut part = || {
        rest = rest.trim_start_matches(['/', '.', '-', ' ', ',']);
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit());
        let belongs = |byte: &u8| if is_number { byte.is_ascii_digit() } else { byte.is_ascii_alphabetic() };
        let part;
        (part, rest) = rest.split_at(rest.bytes().take_while(belongs).count());
        part
    };
    let (first, second, third) = (part(), part(), part());
    let (year, month, day) = match (month(first), month(second), order) {
        (Some(month), ..) => (third, month, second),
        (_, named, _) if first.len() == 4 => (first, named.or(second.parse().ok())?, third),
        (_, Some(month), Some(DateOrder::YearFirst)) if third.len() <= 2 => (first, month, third),
        (_, Some(month), _) => (third, month, first),
        (.., Some(DateOrder::DayFirst)) => (third, second.parse().ok()?, first),
        (.., Some(DateOrder::MonthFirst)) => (third, first.parse().ok()?, second),
        (.., Some(DateOrder::YearFirst)) => (first, second.parse().ok()?, third),
        (.., None) => (third, second.parse().ok().filter(|_| first == second)?, first),
    };
    let year = match (year.len(), year.parse().ok()?) {
        (4, year) => year,
        (2, year @ ..69) => 2000 + year,
        (2, year) => 1900 + year,
        _ => return None,
    };
    Some((Date::new(year, month, day.parse().ok()?).ok()?, rest))
}

fn month(name: &str) -> Option<i8> {
    let name = name.get(..3).filter(|name| name.starts_with(char::is_alphabetic))?;
    (1..).zip(MONTHS).find(|(_, month)| month.eq_ignore_ascii_case(name)).map(|(number, _)| number)
}

/// The time since midnight UTC of a clock such as `9:05`, `09:05:30.25 PM` or `21:05:30 +0100`.
pub(super) fn parse_clock(text: &str) -> Option<Millis> {
    let (digits, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.').unwrap_or(text.len()));
    let (hour, digits) = digits.split_once(':')?;
    let (minute, second) = digits.split_once(':').unwrap_or((digits, "0"));
    let (hour, minute, second) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok()?, second.parse::<f64>().ok()?);
    let rest = rest.trim_start().to_ascii_uppercase();
    let (hour, zone) = match rest.split_at_checked(2) {
        Some(("AM", zone)) if hour <= 12 => (hour % 12, zone),
        Some(("PM", zone)) if hour <= 12 => (hour % 12 + 12, zone),
        _ => (hour, rest.as_str()),
    };
    let offset = match zone.trim().trim_start_matches("UTC").trim_start_matches("GMT").trim_end_matches(" UTC") {
        "" | "Z" => 0,
        offset if offset.starts_with(['+', '-']) => iso(&format!("1970-01-01T00:00{offset}"))?,
        _ => return None,
    };
    let clock = (Millis::from(hour) * 60 + Millis::from(minute)) * 60_000 + (second * 1e3).round() as Millis;
    (minute < 60 && second < 61.0 && clock <= DAY).then_some(clock + offset)
}

#[cfg(test)]
mod tests {
    proptest::proptest! {
        #[test]
        fn the_fast_date_agrees_with_the_general_one(
            cell in "(19|20)[0-9]{2}-[01][0-9]-[0-3][0-9][T ][0-2][0-9]:[0-6][0-9]:[0-5][0-9x]Z?",
        ) {
            assert_eq!(super::utc_to_the_second(&cell), super::iso(&cell));
        }
    }
}
