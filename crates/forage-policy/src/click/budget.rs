//! Spending a share of a slate's expected clicks on uncertain items.

/// A candidate, by its index in the list, and the parts of its score.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ScoredCandidate {
    pub at: u32,
    pub chance: f32,
    pub diversity: f32,
    pub uncertainty: f32,
    pub random: f32,
}

impl ScoredCandidate {
    pub fn score(&self) -> f32 {
        self.chance + self.diversity + self.uncertainty + self.random
    }

    pub fn with_bonus(&self, scale: f32) -> Self {
        Self { diversity: scale * self.diversity, uncertainty: scale * self.uncertainty, ..*self }
    }
}

/// The clicks that the first of `slate` are expected to get.
pub(super) fn clicks(slate: &[ScoredCandidate], position_bias: &[f32]) -> f32 {
    slate.iter().zip(position_bias).map(|(scored, seen)| scored.chance * seen).sum()
}

/// Chooses as many of `items`, which come likeliest first, as there are positions in `position_bias`.
///
/// The slate is the one with the highest scores, as far as that costs at most the share `explore` of the clicks
/// that the likeliest items would get. Where the last swap would cost too much, there is a slate with it and one
/// without, each with its chance, so that the share holds on average even for a slate of one.
pub(super) fn spend(
    items: &[ScoredCandidate],
    position_bias: &[f32],
    explore: f32,
) -> Vec<(f32, Vec<ScoredCandidate>)> {
    let (likeliest, others) = items.split_at(position_bias.len());
    let mut slate = likeliest.to_vec();
    if explore == 0.0 {
        return vec![(1.0, slate)];
    }
    let floor = (1.0 - explore) * clicks(&slate, position_bias);

    let mut challengers = others.to_vec();
    challengers.sort_by(|a, b| b.score().total_cmp(&a.score()));
    for challenger in challengers {
        let weakest = (0..slate.len()).rev().min_by(|&a, &b| slate[a].score().total_cmp(&slate[b].score()));
        let Some(weakest) = weakest.filter(|&at| slate[at].score() < challenger.score()) else { break };
        let mut swapped = slate.clone();
        swapped.remove(weakest);
        swapped.insert(swapped.partition_point(|scored| scored.chance >= challenger.chance), challenger);
        let (before, after) = (clicks(&slate, position_bias), clicks(&swapped, position_bias));
        if after < floor {
            let chance = (before - floor) / (before - after);
            return vec![
                (1.0 - chance, order(&slate, position_bias, before)),
                (chance, order(&swapped, position_bias, after)),
            ];
        }
        slate = swapped;
    }
    vec![(1.0, order(&slate, position_bias, floor))]
}

/// Moving an uncertain item up costs clicks too, so the bonuses shrink until their order keeps `floor` clicks.
fn order(slate: &[ScoredCandidate], position_bias: &[f32], floor: f32) -> Vec<ScoredCandidate> {
    let mut ordered = Vec::with_capacity(slate.len());
    for scale in [1.0, 0.5, 0.25, 0.1, 0.02, 0.0] {
        ordered.clear();
        ordered.extend(slate.iter().map(|scored| scored.with_bonus(scale)));
        ordered.sort_by(|a: &ScoredCandidate, b| b.score().total_cmp(&a.score()));
        if clicks(&ordered, position_bias) >= floor * (1.0 - 1e-6) {
            break;
        }
    }
    ordered
}
