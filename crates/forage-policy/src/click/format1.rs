//! The click model and item factors as format 1 of the learned state has them.
//!
//! That format writes fields by position, so these types must never change.

use serde::Deserialize;

use super::Features;
use super::constants::LIFETIMES;
use super::factors::Vector;
use super::gaussian::Gaussian;
use super::item_bias::{self, Gamma};
use crate::Factors;

/// A [`ClickModel`](super::ClickModel) in format 1.
#[derive(Deserialize)]
pub struct ClickModel {
    weights: Gaussian<48>,
    placements: Vec<String>,
    records: Vec<Record>,
    losses: [f32; LIFETIMES.len()],
    speed: usize,
    ageing: Option<(usize, [f32; LIFETIMES.len()])>,
    means: Vec<f32>,
    ucb_bonuses: Vec<f32>,
    trials: u64,
    recent: u32,
}

#[derive(Deserialize)]
struct Record {
    popularity: f32,
    likes: f32,
    evidence: [Gamma; 5],
    waiting: u32,
}

impl From<ClickModel> for super::ClickModel {
    fn from(old: ClickModel) -> Self {
        let ClickModel { weights, placements, records, losses, speed, ageing, means, ucb_bonuses, trials, recent } =
            old;
        let record = |Record { popularity, likes, evidence, waiting }| item_bias::Record {
            prior: super::ItemPrior { popularity, likes, ..Default::default() },
            evidence,
            waiting,
            pooled: 0.0,
        };
        let records = records.into_iter().map(record).collect();
        Self {
            regression: super::regression::Regression::with_first_weights(&weights, placements),
            item_biases: item_bias::ItemBiases {
                records,
                losses,
                speed,
                ageing,
                means,
                ucb_bonuses,
                ..Default::default()
            },
            trials,
            recent,
            ..Self::default()
        }
    }
}

/// [`ItemFactors`](super::ItemFactors) in format 1.
#[derive(Deserialize)]
pub struct ItemFactors {
    items: Vec<u32>,
    vectors: Vec<Vector>,
    anchors: Vec<Vector>,
    components: Vec<[f32; Factors::WIDTH]>,
}

impl From<ItemFactors> for super::ItemFactors {
    fn from(ItemFactors { items, vectors, anchors, components }: ItemFactors) -> Self {
        Self { rated: vec![0.0; items.len()], items, vectors, anchors, components, ..Self::default() }
    }
}

/// A [`Trial`](super::Trial) in format 1.
#[derive(Deserialize)]
pub struct Trial {
    item: u32,
    position: u16,
    clicked: bool,
    features: [f32; 5],
}

impl From<Trial> for super::Trial {
    fn from(Trial { item, position, clicked, features }: Trial) -> Self {
        Self { item, position, clicked, features: Features::from(features), first_visit: false }
    }
}
