//! Spending a share of a slate's expected clicks on doubtful items.

use super::Signals;

/// The share of a slate's expected clicks that may be spent on learning, unless the user says otherwise.
pub const DEFAULT_EXPLORE: f32 = 0.2;

/// One item of a slate. Its score is the sum of the first four figures.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pick {
    /// The chance of a click at the top of the slate, leaving friends aside.
    pub relevance: f32,
    /// What friends add to that chance.
    pub friends: f32,
    /// The bonus for what showing it would teach about the user.
    pub diversity: f32,
    /// The bonus for what it would teach about the item.
    pub uncertainty: f32,
    pub item: u32,
    /// To be handed back with the answer, in a [`Trial`](super::Trial).
    pub signals: Signals,
}

impl Pick {
    /// The chance of a click at the top of the slate.
    pub fn chance(&self) -> f32 {
        self.relevance + self.friends
    }

    pub fn score(&self) -> f32 {
        self.chance() + self.diversity + self.uncertainty
    }
}

/// Chooses as many of `contenders`, which come likeliest first, as there are positions in `attention`.
///
/// The slate is the one with the highest scores, as far as that costs at most the share `explore` of the clicks
/// that the likeliest items would get. `luck`, uniform from 0 to 1, rounds the last swap up or down, so that the
/// share holds on average even for a slate of one.
pub(super) fn spend(contenders: &[Pick], attention: &[f32], explore: f32, luck: f32) -> Vec<Pick> {
    let clicks = |slate: &[Pick]| slate.iter().zip(attention).map(|(pick, seen)| pick.chance() * seen).sum::<f32>();
    let (likeliest, others) = contenders.split_at(attention.len().min(contenders.len()));
    let mut slate = likeliest.to_vec();
    if explore == 0.0 {
        return slate;
    }
    let mut floor = (1.0 - explore) * clicks(&slate);

    let mut challengers = others.to_vec();
    challengers.sort_by(|a, b| b.score().total_cmp(&a.score()));
    for challenger in challengers {
        let weakest = (0..slate.len()).rev().min_by(|&a, &b| slate[a].score().total_cmp(&slate[b].score()));
        let Some(weakest) = weakest.filter(|&at| slate[at].score() < challenger.score()) else { break };
        let mut swapped = slate.clone();
        swapped.remove(weakest);
        swapped.insert(swapped.partition_point(|pick| pick.chance() >= challenger.chance()), challenger);
        let (before, after) = (clicks(&slate), clicks(&swapped));
        if after >= floor || luck * (before - after) < before - floor {
            slate = swapped;
        }
        if after < floor {
            // Whichever way luck fell, that has spent the rest.
            floor = clicks(&slate);
            break;
        }
    }

    // Moving a doubtful item up costs clicks too, so the bonuses shrink until their order is affordable.
    let floor = floor * (1.0 - 1e-6);
    let ordered = |scale: f32| {
        let scaled =
            |pick: &Pick| Pick { diversity: scale * pick.diversity, uncertainty: scale * pick.uncertainty, ..*pick };
        let mut ordered: Vec<Pick> = slate.iter().map(scaled).collect();
        ordered.sort_by(|a, b| b.score().total_cmp(&a.score()));
        ordered
    };
    [1.0, 0.5, 0.25, 0.1, 0.02]
        .into_iter()
        .map(ordered)
        .find(|slate| clicks(slate) >= floor)
        .unwrap_or_else(|| ordered(0.0))
}
