//! Ids of users, sessions and items.

use std::borrow::Cow;

use super::is_missing;
use crate::MAX_ID_BYTES;

/// What applications send in place of a user or session that they lack. Taken as an id, any of these would merge all
/// such visitors into one.
const PLACEHOLDERS: [&str; 14] = [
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
    text.strip_suffix(".0").filter(is_whole).unwrap_or(text)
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
