//! Times, as numbers or as dates. One without a zone is taken as UTC.

use std::str::FromStr;

use jiff::civil::{Date, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::number::Numbers;
use crate::{DAY, HOUR, Millis};

/// March 1973. A count or a duration that is taken for seconds since 1970 falls before it.
const EARLIEST_PLAUSIBLE: Millis = 100_000_000_000;
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// Abbreviations that have one meaning, with their hours ahead of UTC. `CST`, `IST` and `BST` have several.
const ZONES: [(&str, Millis); 9] =
    [("PST", -8), ("PDT", -7), ("MST", -7), ("MDT", -6), ("EST", -5), ("EDT", -4), ("CET", 1), ("CEST", 2), ("JST", 9)];

/// Which comes first in a date such as 01/02/2024.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// 1 February.
    DayFirst,
    /// January 2.
    MonthFirst,
    /// Only a year of two digits needs it.
    YearFirst,
}

impl FromStr for DateOrder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "day-first" => Ok(Self::DayFirst),
            "month-first" => Ok(Self::MonthFirst),
            "year-first" => Ok(Self::YearFirst),
            _ => Err("expected day-first, month-first or year-first"),
        }
    }
}

/// Why a time is unlikely to be when its event happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OddTime {
    /// More than a day ahead, which no time zone explains. Left as it is, it would stay its user's latest event.
    Future,
    /// Before March 1973, where a zero, a count or a wrong unit lands.
    Near1970,
}

/// What is odd about a time, if anything.
#[inline]
pub fn odd_time(time: Millis, now: Millis) -> Option<OddTime> {
    match time {
        ..EARLIEST_PLAUSIBLE => Some(OddTime::Near1970),
        _ => (time - DAY > now).then_some(OddTime::Future),
    }
}

/// One time on its own: `20270104`, an epoch number of any unit, or a date whose day and month cannot be confused.
pub fn parse_time(text: &str) -> Option<Millis> {
    parse_in_order(text, None)
}

/// As [`parse_time`], where something has said which part of a date comes first.
#[inline]
pub(crate) fn parse_in_order(text: &str, order: Option<DateOrder>) -> Option<Millis> {
    // Spares a date the slow search for a formatted number.
    let is_date = || text.bytes().skip(1).take(4).any(|byte| byte == b'-' || byte == b'/');
    let number = || (!is_date()).then(|| Numbers::PLAIN.parse(text)).flatten();
    (utc_to_the_second(text).or_else(|| compact(text.strip_suffix(".0").unwrap_or(text))))
        .or_else(|| number().and_then(epoch))
        .or_else(|| date_and_time(text, order))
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

/// Seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by size.
#[inline]
pub(crate) fn epoch(number: f64) -> Option<Millis> {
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

/// `20240131`, `202401310930` or `20240131093000`.
pub(crate) fn compact(cell: &str) -> Option<Millis> {
    let is_compact = matches!(cell.len(), 8 | 12 | 14) && cell.bytes().all(|byte| byte.is_ascii_digit());
    if !is_compact || !matches!(&cell[..2], "19" | "20") {
        return None;
    }
    let (date, clock) = cell.split_at(8);
    if clock.is_empty() { iso(date) } else { iso(&format!("{date}T{clock}")) }
}

/// The commonest date by far, `2024-01-31T09:30:00Z` or the same with a space or no `Z`, faster than `iso`.
#[inline]
pub(crate) fn utc_to_the_second(cell: &str) -> Option<Millis> {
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

/// A date in any spelling but a bare number, with or without a time of day.
pub(crate) fn date_and_time(cell: &str, order: Option<DateOrder>) -> Option<Millis> {
    let could_be_iso = matches!(cell.as_bytes(), [_, _, _, _, b'-' | b'0'..=b'1', ..]);
    let date_then_clock = |text: &str| {
        let (date, rest) = written_date(text, order)?;
        let midnight = Offset::UTC.to_timestamp(date.into()).ok()?.as_millisecond();
        let rest = rest.trim_start_matches([' ', ',', 'T', ':', '-', '日']).trim_start_matches("at ");
        Some(midnight + if rest.is_empty() { 0 } else { parse_clock(rest)? })
    };
    could_be_iso.then(|| iso(cell)).flatten().or_else(|| date_then_clock(cell)).or_else(|| {
        // C, Java and Ruby put the year last: `Tue Oct 10 09:40:11 -0700 2017`.
        let (start, year) = cell.rsplit_once(' ')?;
        let (date, clock) = start.split_at(start[..start.find(':')?].rfind(' ')?);
        date_then_clock(&format!("{date} {year}{clock}"))
    })
}

/// A date of three parts, such as `31/01/24`, `2024/1/31` or `Wed, 31 Jan 2024`, and the text after it.
fn written_date(cell: &str, order: Option<DateOrder>) -> Option<(Date, &str)> {
    let mut rest = match cell.split_once(' ') {
        Some((weekday, rest)) if month(weekday).is_none() && weekday.starts_with(char::is_alphabetic) => rest,
        _ => cell,
    };
    let mut part = || {
        rest = rest.trim_start_matches(['/', '.', '-', ' ', ',', '年', '月']);
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit());
        let belongs = |byte: &u8| if is_number { byte.is_ascii_digit() } else { byte.is_ascii_alphabetic() };
        let part;
        (part, rest) = rest.split_at(rest.bytes().take_while(belongs).count());
        rest = ["st", "nd", "rd", "th"].iter().find_map(|ordinal| rest.strip_prefix(ordinal)).unwrap_or(rest);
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
        // In `Apr 03 18:00:09 2012` it is the hour.
        _ if rest.starts_with(':') => return None,
        (2, year @ ..69) => 2000 + year,
        (2, year) => 1900 + year,
        _ => return None,
    };
    Some((Date::new(year, month, day.parse().ok()?).ok()?, rest))
}

pub(crate) fn month(name: &str) -> Option<i8> {
    let name = name.get(..3).filter(|name| name.starts_with(char::is_alphabetic))?;
    (1..).zip(MONTHS).find(|(_, month)| month.eq_ignore_ascii_case(name)).map(|(number, _)| number)
}

/// The time since midnight UTC of a clock such as `9:05`, `09:05:30.25 PM` or `21:05:30 +0100`.
pub(crate) fn parse_clock(text: &str) -> Option<Millis> {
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
    let clock = (Millis::from(hour) * 60 + Millis::from(minute)) * 60_000 + (second * 1e3).round() as Millis;
    (minute < 60 && second < 61.0 && clock <= DAY).then_some(clock - zone_offset(zone)?)
}

/// How far ahead of UTC a zone is. What follows a numeric offset, as in Go's `+0800 CST`, only names it.
fn zone_offset(text: &str) -> Option<Millis> {
    let zone = text.trim().trim_start_matches("UTC").trim_start_matches("GMT");
    match zone.split_whitespace().next().unwrap_or_default() {
        "" | "Z" => Some(0),
        offset if offset.starts_with(['+', '-']) => iso(&format!("1970-01-01T00:00{offset}")).map(|midnight| -midnight),
        name => ZONES.iter().find(|(known, _)| *known == name).map(|(_, hours)| hours * HOUR),
    }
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
