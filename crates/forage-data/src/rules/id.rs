//! Ids of users, sessions and items.

use std::borrow::Cow;
use std::fmt::Write;

use super::is_missing;
use crate::MAX_ID_BYTES;

/// What applications send in place of a user or session that they lack. Taken as an id, any of these would merge all
/// such visitors into one.
const PLACEHOLDERS: [&str; 21] = [
    "-1",
    "na",
    "n/a",
    "nil",
    "nan",
    "none",
    "null",
    "false",
    "guest",
    "(null)",
    "unknown",
    "(guest)",
    "walk-in",
    "guest user",
    "not logged in",
    "guest customer",
    "walk-in customer",
    "anonymous",
    "undefined",
    "[object Object]",
    "00000000-0000-0000-0000-000000000000",
];
/// From here on a 64-bit float cannot hold every whole number.
pub(super) const EXACT_FLOATS: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// An id in its one spelling, or `None` for an empty text, `NULL` and the like.
///
/// Ids are text, so `007` and `7` differ. But a whole number that was printed as a float (`42.0`, `4.2e+01`) is `42`.
/// The error completes a sentence that starts with the field's name.
#[inline]
pub fn parse_id(text: &str) -> Result<Option<Cow<'_, str>>, String> {
    if is_missing(text) {
        Ok(None)
    } else if text.len() > MAX_ID_BYTES {
        Err(format!("has {} bytes, more than the limit of {MAX_ID_BYTES}", text.len()))
    } else if let [.., b'e' | b'E', b'+', _, _] = text.as_bytes() {
        from_scientific(text).map(Some)
    } else {
        Ok(Some(without_point_zero(text).into()))
    }
}

/// The user and the session that an event or request belongs to, without placeholders such as `guest`.
///
/// The user `0` is a guest when there is a session to stand in, as WordPress and many shops number visitors who are not
/// signed in. Without a session it is a user, as in data sets that count from 0.
pub fn parse_owner(user: Option<String>, session: Option<String>) -> (Option<String>, Option<String>) {
    let session = session.filter(|session| !is_placeholder(session));
    (user.filter(|user| !(is_placeholder(user) || user == "0" && session.is_some())), session)
}

/// Whether a user's or a session's id only says that there is none.
#[inline]
pub(crate) fn is_placeholder(id: &str) -> bool {
    match id.as_bytes() {
        [b'1'..=b'9', ..] => false,
        _ => is_missing(id) || PLACEHOLDERS.iter().any(|word| id.eq_ignore_ascii_case(word)),
    }
}

#[inline]
fn without_point_zero(text: &str) -> &str {
    let is_whole = |digits: &&str| {
        let digits = digits.strip_prefix('-').unwrap_or(digits);
        !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    // One zero is how Python prints a float, and four or more how `printf` and SQL do. Two or three may be a version
    // or a group of thousands.
    let digits = &text[..text.bytes().rposition(|byte| byte != b'0').map_or(0, |last| last + 1)];
    let is_float = matches!(text.len() - digits.len(), 1 | 4..);
    digits.strip_suffix('.').filter(|digits| is_float && is_whole(digits)).unwrap_or(text)
}

/// NumPy writes `1.010000000000000000e+02` and R `1e+05`, which are exact. A spreadsheet turns every number of twelve
/// digits or more into the likes of `9.78031E+12`, which is not.
#[cold]
fn from_scientific(text: &str) -> Result<Cow<'_, str>, String> {
    let Ok(number) = text.replace(',', ".").parse::<f64>() else { return Ok(text.into()) };
    let digits = text.bytes().filter(u8::is_ascii_digit).count() - 2;
    let whole = format!("{number:.0}");
    match number.abs() {
        _ if number.fract() != 0.0 => Ok(text.into()),
        size if size >= EXACT_FLOATS || size >= 1e10 && digits < whole.len() => {
            Err(format!("{text} is a long id that a spreadsheet has rounded"))
        }
        _ => Ok(whole.into()),
    }
}

/// Appends a float as a cell. One too large to be exact is written as a spreadsheet would, so that it is no id.
pub(crate) fn write_float(number: f64, text: &mut String) {
    if number.abs() < EXACT_FLOATS {
        write!(text, "{number}").expect("a string takes any text");
    } else {
        text.push_str(&format!("{number:e}").replace('e', "e+"));
    }
}
