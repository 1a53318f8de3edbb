//! Which ratings are likes.

use super::options::ReadOptions;

/// The top of each usual scale, and its lowest like.
const SCALES: [(f32, f32); 7] =
    [(1.0, 0.5), (2.0, 2.0), (4.0, 3.0), (5.0, 4.0), (10.0, 7.0), (20.0, 14.0), (100.0, 70.0)];
const FIVE_STARS: usize = 3;
const TEN_POINTS: usize = 4;
/// With fewer ratings than this, it means nothing that none of them is a 5.
const ENOUGH: u64 = 30;

/// A tally of a file's ratings.
#[derive(Default)]
pub(super) struct Ratings {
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
        Some((least, format!("ratings of {least} or more are likes, {reason}; the rest are only seen")))
    }
}
