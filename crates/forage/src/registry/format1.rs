//! Format 1 of the learned state, and its migration.
//!
//! Format 1 is `postcard`, which writes fields by position and without names. So these types must never change. They
//! use today's types only where those still have the layout of format 1, and the tests' fixtures fail when one loses it.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};

use forage_data::Millis;
use forage_model::{Effort, Encoder};
use forage_policy::click::format1::{ClickModel, ItemFactors};
use forage_store::SlateId;
use serde::Deserialize;

use super::learned::LearnedState;
use crate::analytics::{ArmTotals, Arrival, Exposure, ServingMetrics, Standing, Totals};
use crate::api;
use crate::feedback::{Beliefs, ClickGaps, FeedbackCursor, ItemStats};
use crate::sequence::Marginal;

#[derive(Deserialize)]
struct Saved {
    _version: u32,
    state: State,
    marginal: Option<Marginal>,
    applied: i64,
}

#[derive(Deserialize)]
pub(crate) struct State {
    recipe: Recipe,
    repeats: bool,
    is_trained: bool,
    events: usize,
    items: Vec<Item>,
    clicks: ClickModel,
    item_factors: ItemFactors,
    cursor: Cursor,
    metrics: Metrics,
}

#[derive(Deserialize)]
struct Recipe {
    effort: Effort,
    encoder: Option<Encoder>,
    width: Option<usize>,
    epochs: Option<usize>,
    repeats: Option<bool>,
    weights: BTreeMap<String, f32>,
}

#[derive(Deserialize)]
struct Item {
    likes: u64,
    weighted_likes: f64,
    impressions: u64,
    clicks: u64,
    last_shown: u32,
    standing: Standing,
}

#[derive(Deserialize)]
struct Cursor {
    counted: Option<SlateId>,
    closed: Option<SlateId>,
    _confirmed: Option<Millis>,
    newest_clicked: i64,
    slates: u64,
    clicked: u64,
    since_click: u64,
}

#[derive(Deserialize)]
struct Metrics {
    fine: BTreeMap<Millis, Totals>,
    hourly: BTreeMap<Millis, Totals>,
    arrivals: VecDeque<Arrival>,
    experiment: ArmTotals,
}

pub(super) fn learned_state(bytes: &[u8]) -> Option<LearnedState<'static>> {
    let Saved { state, marginal, applied, .. } = postcard::from_bytes(bytes).ok()?;
    Some(LearnedState { applied, ..state.migrate(marginal) })
}

impl State {
    pub fn migrate(self, marginal: Option<Marginal>) -> LearnedState<'static> {
        let Self { recipe, repeats, is_trained, events, items, clicks, item_factors, cursor, metrics } = self;
        let Cursor { counted, closed, newest_clicked, slates, clicked, since_click, .. } = cursor;
        let (clicks, item_factors) = (clicks.into(), item_factors.into());
        let gaps = ClickGaps { slates, clicked, since_click };
        let cursor = FeedbackCursor { counted, closed, newest_clicked, gaps, ..FeedbackCursor::default() };
        let stats = |&Item { likes, weighted_likes, impressions, clicks, .. }: &Item| ItemStats {
            likes,
            weighted_likes,
            // Format 1 believed every like. The next training counts them afresh.
            backers: likes,
            impressions,
            clicks,
            dislikes: 0,
        };
        let stats = items.iter().map(stats).collect();
        let items = items.iter().map(|&Item { last_shown, standing, .. }| Exposure { last_shown, standing }).collect();
        let Metrics { fine, hourly, arrivals, experiment } = metrics;
        LearnedState {
            recipe: recipe.migrate(),
            is_trained,
            repeats,
            marginal: marginal.map(Cow::Owned),
            complements: Cow::default(),
            beliefs: Cow::Owned(Beliefs { events, stats, clicks, item_factors, cursor, ..Beliefs::default() }),
            metrics: ServingMetrics { fine, hourly, arrivals, experiment, items },
            applied: 0,
        }
    }
}

impl Recipe {
    fn migrate(self) -> api::Recipe {
        let Self { effort, encoder, width, epochs, repeats, weights } = self;
        api::Recipe { effort, encoder, width, epochs, repeats, weights }
    }
}
