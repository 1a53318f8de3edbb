//! Fitting the click model's item factors to a log, and to the latest clicks and skips.

use std::collections::BTreeMap;

use forage_data::{Sequences, Step, UserId};
use forage_policy::Factors;
use forage_policy::click::{ItemFactors, Observation};

use crate::api::Result;
use crate::feedback::trials_of;
use crate::replica::Replica;

/// The fit reads the latest of this many slates, or of about this many impressions if those are fewer.
const SLATES: usize = 30_000;
const IMPRESSIONS: usize = 500_000;

/// A user's ratings are taken for trials if they cover one item in this many, and as many of them are dislikes.
const THOROUGH: usize = 5;
const MOST_RATINGS: usize = 300_000;

/// Where a log puts the items: by the decomposition of its likes, and by the ratings of users who rated much.
pub(super) fn from_log(svd: &Factors, histories: &Sequences, items: usize, seed: u64) -> ItemFactors {
    let ratings = |history: &[Step]| {
        let latest: BTreeMap<u32, bool> = history.iter().map(|step| (step.item.0, step.is_like())).collect();
        Vec::from_iter(latest)
    };
    let long = histories.iter().filter(|history| history.len() * THOROUGH >= items);
    let thorough = long.map(ratings).filter(|ratings| ratings.len() * THOROUGH >= items);
    let (mut users, mut answers, mut dislikes) = (Vec::new(), 0, 0);
    for ratings in thorough {
        answers += ratings.len();
        dislikes += ratings.iter().filter(|(_, is_liked)| !is_liked).count();
        users.extend((answers <= MOST_RATINGS).then_some(ratings));
    }
    let mut factors = ItemFactors::new(svd);
    if dislikes * THOROUGH > answers {
        factors.anchor_to_ratings(&users, answers as f32 / histories.steps().len() as f32, seed);
    }
    factors
}

/// Improves the factors by this many rounds of alternating fits. Returns how many trials there were by then.
pub(super) fn refit(replica: &Replica, rounds: usize) -> Result<u64> {
    let Replica { storage, learner, settings, .. } = replica;
    let slates = storage.read(|store| {
        let sample = store.newest_slates(100)?;
        let impressions: usize = sample.iter().map(|(_, slate)| slate.slots.len()).sum();
        Ok(store.newest_slates(SLATES.min(IMPRESSIONS * sample.len() / impressions.max(1)))?)
    })?;
    let mut users: BTreeMap<UserId, Vec<Observation>> = BTreeMap::new();
    // The lock is taken a little at a time, since a writer that waited for it would hold up every request behind it.
    for slates in slates.chunks(1024) {
        let beliefs = learner.read();
        for (_, slate) in slates.iter().filter(|(id, _)| Some(*id) <= beliefs.cursor.closed) {
            let Some(user) = slate.user else { continue };
            let observations = trials_of(slate).map(|trial| beliefs.clicks.observation(&trial, &slate.placement));
            users.entry(user).or_default().extend(observations);
        }
    }
    drop(slates);
    let mut factors = learner.read().item_factors.clone();
    let trials = learner.read().clicks.trials();
    factors.fit(&users.into_values().collect::<Vec<_>>(), rounds, settings.seed ^ trials);
    learner.set_item_factors(factors);
    Ok(trials)
}
