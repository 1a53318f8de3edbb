//! What an item's fields say about its vector.
//!
//! In training, an item's vector is its own row plus the rows of its features, so rare items borrow from their like.
//! That leaves the split between the two arbitrary. The model therefore keeps the sums, and for items without events a
//! separate [`Metadata`] table, fitted afterwards to predict those sums from the features alone.

mod vocabulary;

use forage_data::{Fields, Item};
use forage_math::vectorized;

use crate::Random;
use crate::table::Table;
pub(crate) use vocabulary::{Feature, Vocabulary};

/// A feature's effect is shrunk as though this many more items had it and showed none.
const RIDGE: f32 = 2.0;
const SWEEPS: usize = 10;
/// More items than this would hardly change the fit.
const MAX_FITTED_ITEMS: usize = 200_000;

/// Each item's features.
#[derive(Debug, Default)]
pub(crate) struct ItemFeatures {
    features: Vec<Feature>,
    ends: Vec<usize>,
}

impl ItemFeatures {
    pub fn new(vocabulary: &Vocabulary, items: &[Item]) -> Self {
        let mut all = Self::default();
        for item in items {
            all.features.extend(vocabulary.features(&item.fields));
            all.ends.push(all.features.len());
        }
        all
    }

    /// An item's features. One beyond the catalogue has none.
    #[inline(always)]
    pub fn of(&self, item: usize) -> &[Feature] {
        let Some(&end) = self.ends.get(item) else { return &[] };
        &self.features[item.checked_sub(1).map_or(0, |previous| self.ends[previous])..end]
    }
}

/// A linear map from an item's fields to its vector and bias.
#[derive(Debug, Default)]
pub(crate) struct Metadata {
    pub vocabulary: Vocabulary,
    pub features: Table,
}

impl Metadata {
    /// A random map, which still puts items that share features near each other.
    pub fn random(items: &[Item], width: usize, deviation: f32, random: &mut Random) -> Self {
        let vocabulary = Vocabulary::new(items.iter().map(|item| &item.fields));
        let mut features = Table::random(vocabulary.len(), width, deviation, random);
        features.vector_mut(vocabulary.intercept()).fill(0.0);
        Self { vocabulary, features }
    }

    /// Ridge regression of the `trained` rows of `items` on their features, by coordinate descent.
    pub fn fit(vocabulary: Vocabulary, item_features: &ItemFeatures, items: &Table, trained: &[u32]) -> Self {
        let fitted = trained.iter().step_by(trained.len().div_ceil(MAX_FITTED_ITEMS).max(1));
        let mut residuals = Table::zeros(fitted.len(), items.width);
        let mut holders = vec![Vec::new(); vocabulary.len()];
        for (row, &item) in fitted.enumerate() {
            residuals.add(row, 1.0, items, item as usize);
            holders[vocabulary.intercept()].push((row, 1.0));
            for &(feature, weight) in item_features.of(item as usize) {
                holders[feature as usize].push((row, weight));
            }
        }
        // Common features go first, so that rare ones explain only what is left.
        let mut order: Vec<usize> = (0..vocabulary.len()).rev().collect();
        order.sort_by_key(|&feature| std::cmp::Reverse(holders[feature].len()));

        let (mut features, mut change) = (Table::zeros(vocabulary.len(), items.width), Table::default());
        vectorized!(for &feature in order.iter().cycle().take(SWEEPS * order.len()) {
            let curvature = RIDGE + holders[feature].iter().map(|(_, weight)| weight * weight).sum::<f32>();
            change.reset(1, items.width);
            change.add(0, -RIDGE / curvature, &features, feature);
            for &(row, weight) in &holders[feature] {
                change.add(0, weight / curvature, &residuals, row);
            }
            features.add(feature, 1.0, &change, 0);
            for &(row, weight) in &holders[feature] {
                residuals.add(row, -weight, &change, 0);
            }
        });
        Self { vocabulary, features }
    }

    /// Adds the prediction for an item without fields to a row of `table`.
    pub fn add_intercept(&self, table: &mut Table, row: usize) {
        vectorized!(table.add(row, 1.0, &self.features, self.vocabulary.intercept()));
    }

    /// Adds a `share` of what `fields` change in that prediction, and returns whether any of them is known.
    pub fn add_fields(&self, table: &mut Table, row: usize, fields: &Fields, share: f32) -> bool {
        let mut is_known = false;
        vectorized!(for (feature, weight) in self.vocabulary.features(fields) {
            table.add(row, share * weight, &self.features, feature as usize);
            is_known = true;
        });
        is_known
    }
}
