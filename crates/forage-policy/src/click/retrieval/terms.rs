//! The parts of a score that are the same for every user, laid out as an [`Index`] is, with their bounds.

use forage_math::{Quantised, dot, inline, vectorized};

use super::Sources;
use crate::changes::Position;
use crate::click::factors::{Vector, WIDTH};
use crate::index::{BLOCK, EMPTY, Index, mass};

/// The terms are made afresh once the sequence model's weight differs by this share from the one that they were made
/// with. Below the least weight the model hardly orders the items, and the share is taken of that.
const WEIGHT_SLACK: f32 = 0.02;
const LEAST_WEIGHT: f32 = 0.1;

/// What a search of an [`Index`] needs of the click model. It is a cache, which [`catch_up`](Self::catch_up) brings up
/// to date by reading only what has changed.
#[derive(Debug, Default)]
pub struct ItemTerms {
    clicks_at: Position,
    index_at: Position,
    arrivals_at: Position,
    factors_epoch: u64,
    /// The weight of the sequence model's log-ratio.
    pub(super) weight: f32,
    /// By slot: an item's log-odds for a user whose vector is zero, apart from the softmax normaliser; its UCB bonus;
    /// and its factors, without the one that all items share.
    pub(super) bases: Vec<[f32; BLOCK]>,
    pub(super) bonuses: Vec<[f32; BLOCK]>,
    pub(super) factors: Quantised,
    pub(super) blocks: Vec<Highest>,
    pub(super) clusters: Vec<Highest>,
    /// The sums of `e^base`.
    pub(super) block_masses: Vec<f32>,
    pub(super) cluster_masses: Vec<f32>,
}

/// The highest values among some items.
#[derive(Clone, Copy, Debug)]
pub(super) struct Highest {
    pub base: f32,
    /// Of the base plus the bonus.
    pub upper: f32,
    pub bonus: f32,
    /// Of the factors' length.
    pub factor_norm: f32,
}

impl Highest {
    const NONE: Self = Self { base: f32::MIN, upper: f32::MIN, bonus: 0.0, factor_norm: 0.0 };

    fn or(self, other: Self) -> Self {
        Self {
            base: self.base.max(other.base),
            upper: self.upper.max(other.upper),
            bonus: self.bonus.max(other.bonus),
            factor_norm: self.factor_norm.max(other.factor_norm),
        }
    }
}

impl Sources<'_> {
    pub(super) fn sequence_weight(&self) -> f32 {
        self.clicks.weights().sequence * self.item_factors.choice()
    }
}

impl ItemTerms {
    /// Whether it has nothing to catch up with.
    pub fn is_current(&self, sources: &Sources) -> bool {
        (self.clicks_at, self.index_at, self.factors_epoch)
            == (sources.clicks.item_biases.changes.position(), sources.index.changes.position(), sources.factors_epoch)
            && self.keeps_weight(sources)
    }

    fn keeps_weight(&self, sources: &Sources) -> bool {
        (self.weight - sources.sequence_weight()).abs() <= WEIGHT_SLACK * self.weight.abs().max(LEAST_WEIGHT)
    }

    /// Takes in whatever has changed.
    pub fn catch_up(&mut self, sources: &Sources) {
        let &Sources { index, clicks, item_factors, factors_epoch, .. } = sources;
        let (blocks, changes) = (index.blocks.len(), &clicks.item_biases.changes);
        let slots = index.changes.since(self.index_at);
        if slots.is_none() {
            *self = Self::default();
        }
        self.bases.resize(blocks, [f32::NEG_INFINITY; BLOCK]);
        self.bonuses.resize(blocks, [0.0; BLOCK]);
        self.blocks.resize(blocks, Highest::NONE);
        self.block_masses.resize(blocks, 0.0);
        self.clusters.resize(index.members.len(), Highest::NONE);
        self.cluster_masses.resize(index.members.len(), 0.0);

        let arrivals = index.arrivals.since(std::mem::replace(&mut self.arrivals_at, index.arrivals.position()));
        let arrivals = arrivals.filter(|_| self.factors_epoch == factors_epoch && changes.has(self.clicks_at));
        let keeps_factors = arrivals.is_some();
        if let Some(slots) = arrivals {
            self.factors.grow(blocks * BLOCK);
            for slot in slots.iter().map(|&slot| slot as usize) {
                self.set_factors(slot, item_factors.vector(index.items.as_flattened()[slot]));
            }
        } else {
            self.set_all_factors(sources);
        }
        let mut touched = Vec::from_iter(slots.unwrap_or_default().iter().map(|&slot| slot as usize));
        for &slot in &touched {
            match index.items.as_flattened()[slot] {
                EMPTY => self.bases.as_flattened_mut()[slot] = f32::NEG_INFINITY,
                item => _ = self.set_item(sources, item as usize),
            }
        }
        match changes.since(self.clicks_at).filter(|_| slots.is_some() && self.keeps_weight(sources)) {
            Some(items) => {
                touched.extend(items.iter().map(|&item| self.set_item(sources, item as usize)));
                let touched = touched.iter().map(|slot| slot / BLOCK);
                self.summarise(index, if keeps_factors { touched.collect() } else { (0..blocks).collect() });
            }
            None => {
                self.weight = sources.sequence_weight();
                for item in 0..index.slots.len() {
                    self.set_item(sources, item);
                }
                self.summarise(index, (0..blocks).collect());
            }
        }
        (self.clicks_at, self.index_at, self.factors_epoch) =
            (changes.position(), index.changes.position(), factors_epoch);
    }

    /// Returns the item's slot.
    #[inline(always)]
    fn set_item(&mut self, Sources { index, clicks, biases, log_probabilities, .. }: &Sources, item: usize) -> usize {
        let (slot, beliefs) = (index.slots[item] as usize, &clicks.item_biases);
        self.bases.as_flattened_mut()[slot] =
            beliefs.means[item] + self.weight * (biases[item] - log_probabilities[item]);
        self.bonuses.as_flattened_mut()[slot] = beliefs.ucb_bonuses[item];
        slot
    }

    fn set_all_factors(&mut self, Sources { index, item_factors, .. }: &Sources) {
        self.factors = Quantised::new(item_factors.vectors.as_flattened(), WIDTH, index.blocks.len() * BLOCK);
        self.blocks.fill(Highest::NONE);
        for (&item, &vector) in item_factors.items().iter().zip(&item_factors.vectors) {
            if let Some(&slot) = index.slots.get(item as usize) {
                self.set_factors(slot as usize, vector);
            }
        }
    }

    fn set_factors(&mut self, slot: usize, mut vector: Vector) {
        vector[0] = 0.0;
        let norm = &mut self.blocks[slot / BLOCK].factor_norm;
        *norm = norm.max(dot(&vector, &vector).sqrt());
        self.factors.set_row(slot, &mut vector);
    }

    fn summarise(&mut self, index: &Index, blocks: Vec<usize>) {
        let (blocks, clusters) = index.with_their_clusters(blocks);
        vectorized!(for block in blocks {
            let (bases, bonuses, mut uppers) = (&self.bases[block], &self.bonuses[block], self.bases[block]);
            inline::axpy(&mut uppers, 1.0, bonuses);
            let (base, upper, bonus) = (inline::max(bases), inline::max(&uppers), inline::max(bonuses));
            self.blocks[block] = Highest { base, upper, bonus, ..self.blocks[block] }.or(Highest::NONE);
            self.block_masses[block] = mass(bases);
        });
        for cluster in clusters {
            let blocks = index.members[cluster].blocks.iter().map(|&block| block as usize);
            self.clusters[cluster] = blocks.clone().map(|block| self.blocks[block]).fold(Highest::NONE, Highest::or);
            self.cluster_masses[cluster] = blocks.map(|block| self.block_masses[block]).sum();
        }
    }
}
