//! Spending a share of a slate's expected clicks on doubtful items.

/// The share of a slate's expected clicks that may be spent on learning, unless the user says otherwise.
pub const DEFAULT_EXPLORE: f32 = 0.2;

/// A contender, by its index in the shortlist, and the parts of its score.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Seat {
    pub at: u32,
    pub chance: f32,
    pub diversity: f32,
    pub uncertainty: f32,
    pub random: f32,
}

impl Seat {
    pub fn score(&self) -> f32 {
        self.chance + self.diversity + self.uncertainty + self.random
    }

    pub fn with_bonus(&self, scale: f32) -> Self {
        Self { diversity: scale * self.diversity, uncertainty: scale * self.uncertainty, ..*self }
    }
}

/// The clicks that the first of `slate` are expected to get.
pub(super) fn clicks(slate: &[Seat], attention: &[f32]) -> f32 {
    slate.iter().zip(attention).map(|(seat, seen)| seat.chance * seen).sum()
}

/// Chooses as many of `contenders`, which come likeliest first, as there are positions in `attention`.
///
/// The slate is the one with the highest scores, as far as that costs at most the share `explore` of the clicks
/// that the likeliest items would get. Where the last swap would cost too much, there is a slate with it and one
/// without, each with its chance, so that the share holds on average even for a slate of one.
pub(super) fn spend(contenders: &[Seat], attention: &[f32], explore: f32) -> Vec<(f32, Vec<Seat>)> {
    let (likeliest, others) = contenders.split_at(attention.len());
    let mut slate = likeliest.to_vec();
    if explore == 0.0 {
        return vec![(1.0, slate)];
    }
    let floor = (1.0 - explore) * clicks(&slate, attention);

    let mut challengers = others.to_vec();
    challengers.sort_by(|a, b| b.score().total_cmp(&a.score()));
    for challenger in challengers {
        let weakest = (0..slate.len()).rev().min_by(|&a, &b| slate[a].score().total_cmp(&slate[b].score()));
        let Some(weakest) = weakest.filter(|&at| slate[at].score() < challenger.score()) else { break };
        let mut swapped = slate.clone();
        swapped.remove(weakest);
        swapped.insert(swapped.partition_point(|seat| seat.chance >= challenger.chance), challenger);
        let (before, after) = (clicks(&slate, attention), clicks(&swapped, attention));
        if after < floor {
            let chance = (before - floor) / (before - after);
            return vec![(1.0 - chance, order(&slate, attention, before)), (chance, order(&swapped, attention, after))];
        }
        slate = swapped;
    }
    vec![(1.0, order(&slate, attention, floor))]
}

/// Moving a doubtful item up costs clicks too, so the bonuses shrink until their order keeps `floor` clicks.
fn order(slate: &[Seat], attention: &[f32], floor: f32) -> Vec<Seat> {
    let mut ordered = Vec::with_capacity(slate.len());
    for scale in [1.0, 0.5, 0.25, 0.1, 0.02, 0.0] {
        ordered.clear();
        ordered.extend(slate.iter().map(|seat| seat.with_bonus(scale)));
        ordered.sort_by(|a: &Seat, b| b.score().total_cmp(&a.score()));
        if clicks(&ordered, attention) >= floor * (1.0 - 1e-6) {
            break;
        }
    }
    ordered
}
