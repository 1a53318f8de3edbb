//! Each [`Policy`], fed from the catalogue, the model and the beliefs.

mod click;
mod counts;
mod linear;
mod ren;

use std::cell::OnceCell;
use std::sync::Arc;

use forage_model::Moment;
use forage_policy::click::{Choice, Pick, UserPosterior};
use forage_policy::papers::RenWeights;
use forage_policy::{Factors, top};

use super::eligibility::Eligibility;
use super::{Ranker, View};
use crate::api::{Policy, Request};
use crate::sequence::{Snapshot, UserEmbedding};
use crate::users::{LinearUser, User, UserFeedback};

/// One request, as a policy sees it.
pub(super) struct Context<'a> {
    pub ranker: &'a Ranker,
    pub view: &'a View<'a>,
    pub user: &'a User,
    pub request: &'a Request,
    pub moment: Moment,
    pub eligibility: &'a Eligibility<'a>,
    /// How many items to pick. In the later rounds of a slate with limits it is less than the request's.
    pub n: usize,
    /// Whether the items must be of the request's kind, as all but its pins must.
    pub is_focused: bool,
    pub explore: f32,
    /// Whether to draw the slate at random, with propensities that will be logged.
    pub randomises: bool,
    pub seed: u64,
    /// Kept from the first round of a slate with limits, so that later rounds need not score the catalogue again.
    pub log_ratios: &'a OnceCell<Vec<f32>>,
}

impl Context<'_> {
    /// What the model in service makes of the user.
    pub(super) fn embedding(&self, Snapshot { model, .. }: &Snapshot) -> Arc<UserEmbedding> {
        let (User { id, history, embedding, .. }, epoch) = (self.user, self.view.model.weights_epoch);
        let prompt = model.prompt(&history.recent, self.moment);
        let embed = || embedding.set(epoch, self.ranker.model.embed(model, epoch, *id, prompt));
        embedding.get(epoch).filter(|cached| cached.query == prompt.query).unwrap_or_else(embed)
    }

    /// The eligible items with the best scores, where `explain` gives any item's parts.
    fn best(&self, explain: impl Fn(usize) -> Pick) -> Vec<Pick> {
        let score = |(item, &offset): (usize, &f32)| if offset.is_finite() { explain(item).score() } else { offset };
        let scores: Vec<f32> = self.eligibility.offsets().iter().enumerate().map(score).collect();
        top(&scores, self.n).into_iter().map(|item| Pick { item, ..explain(item as usize) }).collect()
    }
}

/// A policy that has been fitted to one user, and is ready to pick.
pub(crate) enum Scorer {
    Click {
        posterior: Arc<UserPosterior>,
        explores: bool,
    },
    Ren(RenWeights),
    /// BaseREN, or with `levels` SupREN.
    Bounded {
        feedback: UserFeedback,
        levels: bool,
    },
    Linear {
        svd: Arc<Factors>,
        user: Arc<LinearUser>,
    },
    FriendsPopular(UserFeedback),
    ClickUcb,
    Popular,
    Random,
}

/// What must be read from the store before a policy can be fitted to a user.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Needs {
    Feedback,
    FeedbackWithAcquaintances,
    FeedbackAndSvd,
}

/// What was read for those [`Needs`].
pub(crate) struct Evidence {
    pub feedback: UserFeedback,
    pub svd: Option<Arc<Factors>>,
}

impl Scorer {
    pub(super) fn pick(&self, context: &Context) -> Choice {
        Choice::from(match self {
            Self::Click { posterior, explores } => return click::pick(context, posterior, *explores),
            Self::Ren(weights) => ren::pick(context, *weights),
            Self::Bounded { feedback, levels } => ren::bounded(context, feedback, *levels),
            Self::Linear { svd, user } => linear::pick(context, svd, user),
            Self::FriendsPopular(feedback) => counts::friends_popular(context, feedback),
            Self::ClickUcb => counts::click_ucb(context),
            Self::Popular => counts::popular(context),
            Self::Random => counts::random(context),
        })
    }
}

impl Ranker {
    /// A number that changes whenever users' cached posteriors go out of date.
    fn posterior_epoch(&self) -> u64 {
        let (model, beliefs) = (self.model.read(), self.learner.read());
        // A posterior rests on features as they were logged, so fine-tuning alone changes nothing in it. But a small
        // catalogue's fine-tuning also renews the items' priors.
        let is_large = model.snapshot.as_ref().is_some_and(|snapshot| snapshot.index.is_some());
        u64::from(is_large) << 63
            | ((if is_large { model.generation } else { model.weights_epoch })
                + model.svd_epoch
                + beliefs.factors_epoch)
    }

    /// The scorer for a user if memory is enough to make it, and otherwise what [`fit`](Self::fit) needs.
    pub(crate) fn scorer(&self, policy: Policy, user: &User) -> Result<Scorer, Needs> {
        let weights = self.settings.ren;
        Ok(match policy {
            Policy::Default | Policy::Greedy => {
                let posterior = user.posterior.get(self.posterior_epoch()).ok_or(Needs::FeedbackWithAcquaintances)?;
                Scorer::Click { posterior, explores: policy == Policy::Default }
            }
            Policy::Linucb | Policy::Isr => {
                let svd = self.model.read().svd.clone().ok_or(Needs::FeedbackAndSvd)?;
                let memo = if policy == Policy::Isr { &user.isr } else { &user.linucb };
                Scorer::Linear { svd, user: memo.get(self.posterior_epoch()).ok_or(Needs::FeedbackAndSvd)? }
            }
            Policy::BaseRen | Policy::SupRen | Policy::FriendsPopular => return Err(Needs::Feedback),
            Policy::Ren => Scorer::Ren(weights),
            Policy::RenGreedy => Scorer::Ren(RenWeights::ZERO),
            Policy::RenDiversity => Scorer::Ren(RenWeights { uncertainty: 0.0, ..weights }),
            Policy::RenUncertainty => Scorer::Ren(RenWeights { diversity: 0.0, ..weights }),
            Policy::ClickUcb => Scorer::ClickUcb,
            Policy::Popular => Scorer::Popular,
            Policy::Random => Scorer::Random,
        })
    }

    /// Fits a policy for which [`scorer`](Self::scorer) has asked for this evidence, and caches the result in the user.
    pub(crate) fn fit(&self, policy: Policy, user: &User, Evidence { feedback, svd }: Evidence) -> Scorer {
        // Taken first, so that a posterior that is overtaken while it is being fitted is not cached as current.
        let epoch = self.posterior_epoch();
        match (policy, svd) {
            (Policy::Linucb | Policy::Isr, Some(svd)) => {
                let (is_social, trust) = (policy == Policy::Isr, self.settings.trust);
                let fitted = linear::fit(&svd, &user.history, &feedback, is_social, trust);
                Scorer::Linear { user: if is_social { &user.isr } else { &user.linucb }.set(epoch, fitted), svd }
            }
            (Policy::BaseRen | Policy::SupRen, _) => Scorer::Bounded { feedback, levels: policy == Policy::SupRen },
            (Policy::FriendsPopular, _) => Scorer::FriendsPopular(feedback),
            _ => {
                let posterior = click::fit(&self.learner.read(), &user.history, feedback, self.settings.trust);
                Scorer::Click { posterior: user.posterior.set(epoch, posterior), explores: policy == Policy::Default }
            }
        }
    }

    /// The mixture weight that each of a user's friends has earned: under `isr` if there is an SVD in the evidence,
    /// and otherwise under the default policy.
    pub(crate) fn trust(&self, user: &User, Evidence { feedback, svd }: &Evidence) -> Vec<f32> {
        match svd {
            Some(svd) => linear::trust(svd, &user.history, feedback),
            None => click::trust(&self.learner.read(), &user.history, feedback, self.settings.trust),
        }
    }
}
