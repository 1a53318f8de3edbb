//! The runs that repeat the experiments of the REN paper.

use forage::{Encoder, Recipe};

use super::{Contestant, Options, WorldName};

/// `ren` at each λ_d that the paper tries.
pub fn sweep() -> Vec<Contestant> {
    Contestant::built_in("ren:0.001 ren:0.005 ren:0.01 ren:0.05 ren:0.1")
}

/// Every experiment, with the seeds, sizes and settings of `base`. Those on real data are left out without a log.
pub fn paper(base: &Options, has_log: bool) -> Vec<Options> {
    let run = |world, encoder, policies| Options {
        world,
        contestants: Contestant::built_in(policies),
        recipe: Recipe { encoder: Some(encoder), ..base.recipe.clone() },
        ..base.clone()
    };
    let mut runs = Vec::new();
    for world in [WorldName::SynS, WorldName::SynM, WorldName::SynL] {
        let mut in_full = run(world, Encoder::Gru, "ren ren-diversity ren-uncertainty ren-greedy oracle");
        in_full.contestants.extend(sweep());
        runs.push(in_full);
        runs.extend([Encoder::Tcn, Encoder::Hrnn].map(|encoder| run(world, encoder, "ren ren-greedy")));
    }
    if has_log {
        runs.push(run(WorldName::Likes, Encoder::Gru, "ren ren-greedy click-ucb"));
        runs.push(run(WorldName::Slates, Encoder::Gru, "ren-greedy ren:0.0007:0.0008 ren:0.005:0.005 oracle"));
    }
    runs.push(run(WorldName::Impressions, Encoder::Gru, "ren ren-greedy random"));
    runs.push(run(WorldName::Linear, Encoder::Gru, "base-ren sup-ren linucb random"));
    runs
}
