//! Numbers as people and spreadsheets write them.

use super::flag::parse_boolean;
use super::{excerpt, is_missing};

const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];
/// No price is larger in any currency, and sums of such amounts stay finite.
pub(crate) const MOST_MONEY: f64 = 1e12;
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// Reads one column's numbers.
#[derive(Clone, Copy)]
pub(crate) struct Numbers {
    /// For `1,234` and `1.234`, which do not show their own decimal mark.
    point_is_decimal: bool,
    comma_is_decimal: bool,
}

impl Numbers {
    pub const PLAIN: Self = Self { point_is_decimal: true, comma_is_decimal: false };

    /// Follows those of a column's cells that show their decimal mark or, if none does, `favours_comma`.
    pub fn of<'a>(cells: impl Iterator<Item = &'a str> + Clone, favours_comma: bool) -> Self {
        let votes = |mark| cells.clone().filter(|cell| decimal_mark(cell) == Some(mark)).count();
        let (points, commas) = (votes('.'), votes(','));
        let comma_is_decimal = commas > points || points == 0 && favours_comma;
        Self { point_is_decimal: commas <= points, comma_is_decimal }
    }

    /// A finite number, perhaps with grouped digits, a currency sign, or an accountant's minus.
    #[inline]
    pub fn parse(self, cell: &str) -> Option<f64> {
        let plain = cell.parse().ok().filter(|_| self.point_is_decimal);
        plain.or_else(|| self.parse_formatted(cell)).filter(|number: &f64| number.is_finite())
    }

    /// An event's rating, quantity or other amount, if it has one. The error follows the field's name in a sentence.
    #[inline]
    pub fn amount(self, text: &str) -> Result<Option<f32>, String> {
        if let [digit @ b'0'..=b'9'] = text.as_bytes() {
            return Ok(Some(f32::from(digit - b'0')));
        }
        match self.parse(text).map(|number| number as f32).or_else(|| parse_boolean(text).map(f32::from)) {
            Some(number) if number.is_infinite() => Err(format!("{} is too large", excerpt(text))),
            None if !is_missing(text) => Err(format!("{} is not a number", excerpt(text))),
            number => Ok(number),
        }
    }

    /// An amount of money, if there is one. The error follows the field's name in a sentence.
    pub fn money(self, text: &str) -> Result<Option<f64>, String> {
        match self.parse(text) {
            Some(number) if number.abs() > MOST_MONEY => Err(format!("{} is too large", excerpt(text))),
            None if !is_missing(text) => Err(format!("{} is not a number", excerpt(text))),
            number => Ok(number),
        }
    }

    fn parse_formatted(self, cell: &str) -> Option<f64> {
        fn bare(text: &str) -> &str {
            text.trim_matches(|c: char| c.is_whitespace() || CURRENCIES.contains(&c))
        }
        let cell = bare(cell);
        let negated = (cell.strip_prefix(['-', '−']).or_else(|| cell.strip_suffix('-')))
            .or_else(|| cell.strip_prefix('(')?.strip_suffix(')'));
        let digits = bare(negated.unwrap_or(cell));
        let usual = if self.comma_is_decimal && (digits.contains(',') || !self.point_is_decimal) { ',' } else { '.' };
        let mark = decimal_mark(digits).unwrap_or(usual);
        let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
        let groups: Vec<_> = whole.split(|c| c == '.' || c == ',' || GROUP_MARKS.contains(&c)).collect();
        let is_grouped_in_threes = groups[0].len() <= 3 && groups[1..].iter().all(|group| group.len() == 3);
        if groups.len() > 1 && !is_grouped_in_threes {
            return None;
        }
        let number: f64 = format!("{}.{fraction}", groups.concat()).parse().ok()?;
        Some(if negated.is_some() { -number } else { number })
    }
}

/// The decimal mark that a number shows that it has.
fn decimal_mark(cell: &str) -> Option<char> {
    let last = cell.rfind(['.', ','])?;
    let (mark, other) = if cell[last..].starts_with('.') { ('.', ',') } else { (',', '.') };
    let digits_after = cell[last + 1..].bytes().take_while(u8::is_ascii_digit).count();
    let before = cell[..last].trim_start_matches(|c: char| !c.is_ascii_digit());
    let could_be_group = digits_after == 3 && (1..=3).contains(&before.len()) && !before.starts_with('0');
    if before.contains(mark) { Some(other) } else { (!could_be_group).then_some(mark) }
}

pub(crate) fn is_number(cell: &str) -> bool {
    Numbers::PLAIN.parse(cell).is_some()
}
