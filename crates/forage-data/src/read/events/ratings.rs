//! Which ratings are likes.

use std::ops::RangeInclusive;

use crate::read::columns::Columns;
use crate::read::options::ReadOptions;
use crate::read::role::Role;

/// The top of each usual scale, and its lowest like.
const SCALES: [(f32, f32); 7] =
    [(1.0, 0.5), (2.0, 2.0), (4.0, 3.0), (5.0, 4.0), (10.0, 7.0), (20.0, 14.0), (100.0, 70.0)];
const FIVE_STARS: usize = 3;
const TEN_POINTS: usize = 4;
/// With fewer ratings than this, it means nothing that none of them is a 5.
const ENOUGH: u64 = 30;

/// Decides whether a rating of 0 or -1 means "not rated", as in Goodreads and Book-Crossing. It is then below all real
/// ratings, and far commoner than the lowest of them. A common 99 among ratings up to 10 means the same.
pub(crate) fn find_unrated(columns: &mut Columns) {
    let Some(cells) = columns.numbers(Role::Rating).filter(|_| columns.mapping.unrated.is_none()) else { return };
    let ratings: Vec<f64> = columns.table.sample(cells.column).filter_map(|cell| cells.numbers.parse(cell)).collect();
    let count = |range: RangeInclusive<f64>| ratings.iter().filter(|rating| range.contains(rating)).count();
    let code = if count(99.0..=99.0) > 0 { 99.0 } else { ratings.iter().copied().fold(0.0, f64::min) };
    let (coded, lowest) = (count(code..=code), count(code + 0.01..=1.0));
    let is_star_scale = count(2.01..=10.0) > 0 && (count(10.01..=f64::MAX) - count(99.0..=99.0)) * 100 <= ratings.len();
    let stands_out = coded > lowest * if ratings.len() < ENOUGH as usize { 1 } else { 2 };
    if [0.0, -1.0, 99.0].contains(&code) && is_star_scale && coded * 20 >= ratings.len() && stands_out {
        columns.mapping.unrated = Some(vec![code as f32]);
        columns.notes.push(format!(
            "a rating of {code} means none, and is a like; `unrated = []` in a mapping makes it a rating"
        ));
    }
}

/// A tally of a file's ratings.
#[derive(Default)]
pub(crate) struct Ratings {
    /// By the smallest scale that holds them; the last is for those that fit none.
    counts: [u64; SCALES.len() + 1],
    lowest: f32,
}

impl Ratings {
    #[inline]
    pub fn add(&mut self, rating: f32) {
        self.counts[SCALES.iter().filter(|&&(top, _)| rating > top).count()] += 1;
        self.lowest = self.lowest.min(rating);
    }

    /// The lowest like and the reason for it. `is_named` is whether the file itself calls the numbers ratings.
    pub fn threshold(&self, is_named: bool, options: &ReadOptions) -> Option<(f32, String)> {
        let total: u64 = self.counts.iter().sum();
        let mut scale = self.counts.iter().rposition(|&count| count > 0)?;
        // A few typing errors, or a code such as 99, must not make every real rating look low.
        while scale > FIVE_STARS && self.counts[scale..].iter().sum::<u64>() <= (total / 100).max((total >= 10).into())
        {
            scale -= 1;
        }
        if total < ENOUGH && scale > 0 {
            scale = scale.max(FIVE_STARS);
        }
        let (least, reason) = match (options.min_rating, options.earlier_min_rating, SCALES.get(scale)) {
            (Some(chosen), ..) => (chosen, "as --min-rating says".to_owned()),
            (_, Some(earlier), Some(&(_, least))) if total < ENOUGH && (scale <= FIVE_STARS || least <= earlier) => {
                (earlier, "as in the last import".to_owned())
            }
            (.., Some(&(top, _))) if self.lowest < -top / 2.0 => (0.4 * top, format!("on a scale of -{top} to {top}")),
            (.., Some(&(top, least))) if is_named || scale <= TEN_POINTS => (least, format!("on a scale to {top}")),
            _ => return Some((f32::MIN_POSITIVE, "the ratings look like counts, so all above 0 are likes".to_owned())),
        };
        Some((least, format!("ratings of {least} or more are likes, {reason}, and the rest are not")))
    }
}
