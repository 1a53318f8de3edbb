//! Where a held-out item stands in a ranking, and the measures that follow from that.

use forage_math::vectorized;

/// How many items stand ahead of a held-out one. It is 0 for the first place, and infinite for an item with no place.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Rank(f64);

impl Rank {
    /// The rank of an item that cannot be recommended at all.
    pub const NONE: Self = Self(f64::INFINITY);

    /// The rank of `scores[item]` among the other scores. An item with a score that is not finite has no place.
    ///
    /// Each tie counts as half a place, so a model that gives every item the same score does no better than chance.
    pub fn among(scores: &[f32], item: usize) -> Self {
        let Some(&own) = scores.get(item).filter(|own| own.is_finite()) else { return Self::NONE };
        let halves =
            vectorized!(scores.iter().map(|&score| u32::from(score > own) + u32::from(score >= own)).sum::<u32>());
        // The item ties with itself.
        Self(f64::from(halves - 1) / 2.0)
    }

    /// The rank of `item` in a list that is already ordered, best first.
    pub fn in_list<T: PartialEq>(list: &[T], item: &T) -> Self {
        list.iter().position(|listed| listed == item).map_or(Self::NONE, |ahead| Self(ahead as f64))
    }

    /// Whether the item is among the first `n`.
    pub fn is_within(self, n: usize) -> bool {
        self.0 < n as f64
    }

    /// The item's discounted gain, as in NDCG: 1 for the first place, and 0 for none.
    pub fn gain(self) -> f64 {
        (self.0 + 2.0).log2().recip()
    }

    /// The NDCG of a user's held-out items, which have these ranks, within the first `n` places.
    pub fn ndcg(ranks: &[Self], n: usize) -> f64 {
        let ideal: f64 = (0..ranks.len().min(n)).map(|ahead| Self(ahead as f64).gain()).sum();
        ranks.iter().filter(|rank| rank.is_within(n)).map(|rank| rank.gain()).sum::<f64>() / ideal
    }

    /// The share of a user's held-out items, which have these ranks, that are within the first `n` places.
    pub fn recall(ranks: &[Self], n: usize) -> f64 {
        ranks.iter().filter(|rank| rank.is_within(n)).count() as f64 / ranks.len() as f64
    }

    /// One over the item's place, as in MRR.
    pub fn reciprocal(self) -> f64 {
        (self.0 + 1.0).recip()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_count_as_half_and_a_barred_item_has_no_place() {
        let scores = [3.0, 1.0, 1.0, 1.0, f32::NEG_INFINITY, f32::NAN];
        assert_eq!([0, 1].map(|item| Rank::among(&scores, item)), [Rank(0.0), Rank(2.0)]);
        assert_eq!([4, 5, 6].map(|item| Rank::among(&scores, item).gain()), [0.0; 3]);
        assert_eq!(Rank::among(&[0.0; 101], 7), Rank(50.0));
        assert_eq!([5, 9].map(|item| Rank::in_list(&[4, 5], &item).reciprocal()), [0.5, 0.0]);
    }
}
