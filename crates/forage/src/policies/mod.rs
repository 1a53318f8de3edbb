//! Each [`Policy`], fed from the engine's state.

mod click;
mod counts;
mod linear;
mod ren;

use std::cell::RefCell;
use std::sync::Arc;

use forage_policy::click::{Choice, Pick, UserPosterior};
use forage_policy::papers::RenWeights;
use forage_policy::top;

use crate::eligibility::Eligibility;
use crate::people::{Experience, Name, People, Person};
use crate::snapshot::{Outlook, Snapshot};
use crate::state::State;
use crate::{Engine, Policy, Request, Result, Settings};

/// One request, as a policy sees it.
pub(crate) struct Context<'a> {
    pub state: &'a State,
    pub settings: &'a Settings,
    pub people: &'a People,
    pub person: &'a Person,
    pub request: &'a Request,
    pub eligibility: &'a Eligibility<'a>,
    /// In place of the request's.
    pub n: usize,
    pub explore: f32,
    /// Whether the slate's chances will be logged.
    pub randomises: bool,
    pub seed: u64,
    /// What the model says of every item, and what that is too high by, for the later rounds of a slate with limits.
    pub sequence: &'a RefCell<Option<(Vec<f32>, f32)>>,
}

impl Context<'_> {
    /// What the model in service makes of the user.
    fn outlook(&self, Snapshot { model, .. }: &Snapshot) -> Arc<Outlook> {
        let (Person { id, recent, outlook, .. }, epoch) = (self.person, self.state.model_epoch);
        outlook.get(epoch).unwrap_or_else(|| {
            let earlier = id.and_then(|id| self.people.carries.get(&id)).filter(|(made, _)| *made == epoch);
            let carry = Arc::new(model.resume(earlier.as_ref().map(|(_, carry)| &**carry), recent));
            id.inspect(|&id| self.people.carries.insert(id, (epoch, carry.clone())));
            outlook.set(epoch, Outlook::new(model, recent, carry.state()))
        })
    }

    /// The eligible items with the best scores, where `explain` gives any item's parts.
    fn best(&self, explain: impl Fn(usize) -> Pick) -> Vec<Pick> {
        let score = |(item, &offset): (usize, &f32)| if offset.is_finite() { explain(item).score() } else { offset };
        let scores: Vec<f32> = self.eligibility.offsets().iter().enumerate().map(score).collect();
        top(&scores, self.n).into_iter().map(|item| Pick { item, ..explain(item as usize) }).collect()
    }
}

/// A policy, with what it needs from the store. That is fetched first, so that the state is never locked during I/O.
pub(crate) enum Prepared {
    Click { visitor: Arc<UserPosterior>, explores: bool },
    Ren(RenWeights),
    Bounded { experience: Experience, levels: bool },
    Linear(linear::Fitted),
    FriendsPopular(Experience),
    ClickUcb,
    Popular,
    Random,
}

impl Prepared {
    pub fn pick(&self, context: &Context) -> Choice {
        Choice::from(match self {
            Self::Click { visitor, explores } => return click::pick(context, visitor, *explores),
            Self::Ren(weights) => ren::pick(context, *weights),
            Self::Bounded { experience, levels } => ren::bounded(context, experience, *levels),
            Self::Linear(fitted) => linear::pick(context, fitted),
            Self::FriendsPopular(experience) => counts::friends_popular(context, experience),
            Self::ClickUcb => counts::click_ucb(context),
            Self::Popular => counts::popular(context),
            Self::Random => counts::random(context),
        })
    }
}

impl Engine {
    pub(crate) fn prepare(&self, policy: Policy, person: &Person) -> Result<Prepared> {
        let weights = self.settings.ren;
        Ok(match policy {
            Policy::Default | Policy::Greedy => {
                Prepared::Click { visitor: self.visitor(person)?, explores: policy == Policy::Default }
            }
            Policy::Ren => Prepared::Ren(weights),
            Policy::RenGreedy => Prepared::Ren(RenWeights::ZERO),
            Policy::RenDiversity => Prepared::Ren(RenWeights { uncertainty: 0.0, ..weights }),
            Policy::RenUncertainty => Prepared::Ren(RenWeights { diversity: 0.0, ..weights }),
            Policy::BaseRen | Policy::SupRen => {
                Prepared::Bounded { experience: self.experience(person)?, levels: policy == Policy::SupRen }
            }
            Policy::Linucb | Policy::Isr => Prepared::Linear(self.fit_linear(person, policy == Policy::Isr)?),
            Policy::FriendsPopular => Prepared::FriendsPopular(self.experience(person)?),
            Policy::ClickUcb => Prepared::ClickUcb,
            Policy::Popular => Prepared::Popular,
            Policy::Random => Prepared::Random,
        })
    }

    /// The weight that each of a user's friends has earned, under `isr` if that is the engine's policy and otherwise
    /// under the default. It tells what the user has in common with each, so it is for the operator's eyes only.
    pub fn trust(&self, user: &str) -> Result<Vec<(String, f32)>> {
        self.sync()?;
        let Some(id) = self.user_id(&Name::User(user.to_owned()))? else { return Ok(Vec::new()) };
        let person = self.person(id)?;
        let experience = self.experience(&person)?;
        let weights = match self.settings.policy {
            Policy::Isr => linear::trust(&*self.factors()?, &person, &experience),
            _ => click::trust(&self.state.read(), &self.settings, &person, &experience),
        };
        let friends = experience.friends.iter().filter_map(|(friend, _)| friend.id).zip(weights);
        self.read(|store| friends.map(|(id, weight)| Ok((store.identity(id)?.unwrap_or_default().0, weight))).collect())
    }
}
