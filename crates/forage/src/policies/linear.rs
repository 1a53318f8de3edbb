//! The `linucb` and `isr` policies, on the factors of who liked what.

use std::sync::Arc;

use forage_math::gemv;
use forage_policy::Factors;
use forage_policy::click::Pick;
use forage_policy::papers::{Friends, LinUcb, Radius, trust_weights};

use super::Context;
use crate::people::{Experience, Person};
use crate::training::factorise;
use crate::{DEFAULT_EXPLORE, Engine, Optimism, Result};

/// The variance of a like, which is 0 or 1, about its estimate.
const NOISE_VARIANCE: f32 = 0.1;

pub(crate) struct Fitted {
    factors: Arc<Factors>,
    /// The user's taste, and the number of answers behind it.
    user: Arc<(LinUcb, usize)>,
}

impl Engine {
    pub(super) fn factors(&self) -> Result<Arc<Factors>> {
        let made = || self.state.read().factors.clone();
        // It reads the whole log, so one request does it while the others wait.
        let _alone = made().is_none().then(|| self.factoring.lock());
        if let Some(factors) = made() {
            return Ok(factors);
        }
        let histories = self.read(|store| self.read_log(store))?;
        let factors = Arc::new(factorise(&histories, self.item_count(), self.settings.seed));
        let mut state = self.state.write();
        state.epoch += 1;
        Ok(state.factors.insert(factors).clone())
    }

    pub(super) fn fit_linear(&self, person: &Person, social: bool) -> Result<Fitted> {
        let (factors, memo) = (self.factors()?, &person.linear[usize::from(social)]);
        let epoch = self.state.read().epoch;
        if let Some(user) = memo.get(epoch) {
            return Ok(Fitted { factors, user });
        }
        let experience = self.experience(person)?;
        let (vectors, weights) = if social { friends(&factors, &experience) } else { Default::default() };
        let friends = Friends { vectors: &vectors, weights: Some(&weights) };
        let mut user = LinUcb::new(factors.population().with_friends(&friends, self.settings.trust), NOISE_VARIANCE);
        let rewards = rewards(&factors, person, &experience);
        rewards.iter().for_each(|&(item, reward)| user.update(item, reward));
        Ok(Fitted { user: memo.set(epoch, (user, rewards.len())), factors })
    }
}

/// The vectors and starting weights of the friends who have liked anything.
fn friends(factors: &Factors, experience: &Experience) -> (Vec<f32>, Vec<f32>) {
    let heard = experience.friends.iter().filter(|(friend, _)| !friend.likes.is_empty());
    (
        heard.clone().flat_map(|(friend, _)| factors.user(&friend.likes)).collect(),
        heard.map(|friend| friend.1).collect(),
    )
}

fn rewards<'a>(factors: &'a Factors, person: &Person, experience: &Experience) -> Vec<(&'a [f32], f32)> {
    experience.answers(person).into_iter().map(|(item, liked)| (factors.item(item), f32::from(liked))).collect()
}

pub(super) fn trust(factors: &Factors, person: &Person, experience: &Experience) -> Vec<f32> {
    let (vectors, weights) = friends(factors, experience);
    let friends = Friends { vectors: &vectors, weights: Some(&weights) };
    let rewards = rewards(factors, person, experience);
    let mut earned = trust_weights(factors.population(), &friends, NOISE_VARIANCE, &rewards).into_iter();
    let weight = |friend: &Person| if friend.likes.is_empty() { 0.0 } else { earned.next().unwrap_or(0.0) };
    experience.friends.iter().map(|(friend, _)| &**friend).map(weight).collect()
}

pub(super) fn pick(context: &Context, Fitted { factors, user }: &Fitted) -> Vec<Pick> {
    let (user, answers) = &**user;
    let c = match context.settings.optimism {
        Optimism::Fixed(c) => c,
        Optimism::Radius => {
            // In the units of the prior, where the taste's norm is about √d, an item's deviation is at most 1,
            // and a reward of 0 or 1 is sub-Gaussian with a scale of a half.
            let (width, scale) = (Factors::WIDTH, NOISE_VARIANCE.sqrt());
            let taste_norm = (width as f32).sqrt();
            Radius { width, noise: 0.5 / scale, taste_norm, item_norm: 1.0 / scale, lambda: 1.0, delta: 0.05 }
                .at(*answers)
        }
    };
    let rows: Vec<u32> = (0..(factors.vectors().len() / Factors::WIDTH) as u32).collect();
    let bonuses = user.bonuses(factors.vectors(), &rows, c * context.explore / DEFAULT_EXPLORE);
    let mut estimates = vec![0.0; rows.len()];
    gemv(&mut estimates, factors.vectors(), &user.mean());
    let of = |values: &[f32], item: usize| values.get(item).copied().unwrap_or(0.0);
    context.best(|item| Pick { relevance: of(&estimates, item), diversity: of(&bonuses, item), ..Pick::default() })
}
