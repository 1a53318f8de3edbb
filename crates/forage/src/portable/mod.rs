//! Recommending on machines that have no store. Each gets the model once, and a profile of each user that it is to
//! rank for. So none of them holds the log, and all give what the engine would.

mod format1;

use std::path::Path;
use std::sync::Arc;

use forage_data::{EventRules, Fields, Item, ItemId, Step};
use forage_model::Model;
use forage_policy::click::{Trait, Trial};
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::api::{Error, Policy, Recommendation, Request, Result, Settings, UserKey};
use crate::catalog::{Catalog, EventTypes, Items, NewEntry};
use crate::feedback::ClickLearner;
use crate::ranking::{Evidence, Query, Ranker};
use crate::registry::{LearnedState, envelope};
use crate::replica::Replica;
use crate::sequence::ServingModel;
use crate::storage::compact;
use crate::users::{PlacedTrial, Tie, User, UserFeedback, UserHistory};

#[derive(Serialize, Deserialize)]
struct Export<'a> {
    settings: Settings,
    items: Vec<Item>,
    /// Those of them that are known only from events, ascending.
    unlisted: Vec<ItemId>,
    /// The names of the event types.
    types: Vec<String>,
    scenarios: std::collections::BTreeMap<String, Fields>,
    state: LearnedState<'a>,
    model: Option<ByteBuf>,
}

/// All that a policy reads of one user.
#[derive(Serialize, Deserialize)]
struct Profile {
    key: UserKey,
    #[serde(with = "compact")]
    recent: Vec<Step>,
    seen: Vec<ItemId>,
    disliked: Vec<ItemId>,
    likes: Vec<ItemId>,
    /// Each with its placement.
    #[serde(with = "compact")]
    trials: Vec<(Trial, String)>,
    friends: Vec<Friend>,
    acquaintances: Vec<Friend>,
    traits: Vec<Trait>,
}

#[derive(Serialize, Deserialize)]
struct Friend {
    likes: Vec<ItemId>,
    weight: f32,
}

pub(crate) fn export_model(Replica { settings, catalog, model, learner, arms, .. }: &Replica) -> Vec<u8> {
    let (recipe, types) = (catalog.recipe(), catalog.types().names().to_vec());
    let (items, serving, beliefs) = (catalog.read(), model.read(), learner.read());
    envelope::seal(&Export {
        settings: Settings { arms: arms.get().to_vec(), ..settings.clone() },
        items: items.items_from(0),
        unlisted: items.unlisted().iter().collect(),
        types,
        scenarios: catalog.scenarios().stored.clone(),
        state: LearnedState::of(recipe, &serving, &beliefs),
        model: serving.snapshot.as_ref().map(|snapshot| snapshot.model.to_bytes().into()),
    })
}

pub(crate) fn export_user(replica: &Replica, key: &UserKey) -> Result<Vec<u8>> {
    let user = replica.users.joined([key], &[])?;
    let UserFeedback { trials, friends, acquaintances, traits } = replica.users.feedback_with_acquaintances(&user)?;
    let UserHistory { recent, seen, disliked, likes } = UserHistory::clone(&user.history);
    let friend = |tie: Tie| Friend { likes: tie.history.likes.clone(), weight: tie.weight };
    let [friends, acquaintances] = [friends, acquaintances].map(|ties| ties.into_iter().map(friend).collect());
    let trials = trials.into_iter().map(|placed| (placed.trial, placed.placement.to_string())).collect();
    Ok(envelope::seal(&Profile {
        key: key.clone(),
        recent,
        seen,
        disliked,
        likes,
        trials,
        friends,
        acquaintances,
        traits,
    }))
}

impl Ranker {
    /// From what [`Engine::export_model`](crate::Engine::export_model) gave.
    pub fn new(export: &[u8]) -> Result<Self> {
        let Export { settings, items: exported, unlisted, types, scenarios, mut state, model } =
            open("model", export, format1::export)?;
        let model = model.map(|bytes| Model::from_bytes(&bytes, Path::new("of the export"))).transpose()?;
        let mut items = Items::default();
        for (number, Item { id, fields }) in (0..).map(ItemId).zip(exported) {
            items.push(NewEntry::new(id, fields, unlisted.binary_search(&number).is_err()));
        }
        let model = Arc::new(ServingModel::new(state.take_release(model, None)?, &items));
        let learner = Arc::new(ClickLearner::new(state.beliefs.into_owned(), model.clone(), &items));
        let catalog = Arc::new(Catalog::new(items, EventTypes::new(types, EventRules::default(), state.recipe)));
        catalog.set_scenarios(scenarios)?;
        Ok(Self { settings, catalog, model, learner })
    }

    /// An item and its fields.
    pub fn item(&self, id: &str) -> Option<Item> {
        self.catalog.get(id)
    }

    /// What `request` gives each of these users, from [`Engine::export_user`](crate::Engine::export_user), on all
    /// threads. Nothing is tracked.
    pub fn recommend(&self, profiles: &[&[u8]], request: &Request) -> Result<Vec<Recommendation>> {
        let request = &Request { track: false, ..request.for_batch() };
        let (request, attributes) = (&*self.resolve(request)?, &Fields::new());
        if self.needs_attributes(request) {
            return Err(Error::invalid("filter", "names the user, whose attributes and events an export lacks"));
        }
        let arms = self.settings.arms.iter().map(|arm| arm.policy).filter(|_| request.policy.is_none());
        let mut policies = arms.chain([request.policy.unwrap_or(self.settings.policy)]);
        if let Some(policy) = policies.find(|policy| matches!(policy, Policy::Linucb | Policy::Isr)) {
            return Err(Error::invalid("policy", format!("{policy} reads the whole log, which an export lacks")));
        }
        if !request.history.is_empty() || request.after.is_some() {
            return Err(Error::invalid("history", "and after are for one user, and cannot be given with profiles"));
        }
        let items = self.catalog.len();
        let profiles = profiles.par_iter().map(|bytes| open("profile", bytes, format1::profile)?.unpack(items));
        let (users, rest): (Vec<Arc<User>>, Vec<_>) = profiles.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let moment = self.moment(None);
        self.embed_all(&users, |_| moment);
        let answer = |(user, (key, feedback)): (&Arc<User>, (UserKey, UserFeedback))| {
            let request = &request.clone().addressed_to(Some(key));
            let plan = self.plan(request, &self.settings.arms)?;
            let fit = |_| self.fit(plan.policy, user, Evidence { feedback, svd: None });
            let scorer = &self.scorer(plan.policy, user).unwrap_or_else(fit);
            let choice = self.rank(&Query {
                request,
                user,
                attributes,
                moment,
                scorer,
                explore: plan.explore,
                earlier: &[],
                draw: None,
            })?;
            Ok(self.answer(&choice, request, user, plan, None))
        };
        users.par_iter().zip(rest).map(answer).collect()
    }
}

impl Profile {
    /// Refuses a profile that names an item beyond the model's `items`.
    fn unpack(self, items: usize) -> Result<(Arc<User>, (UserKey, UserFeedback))> {
        let Self { key, recent, seen, disliked, likes, trials, friends, acquaintances, traits } = self;
        let others = friends.iter().chain(&acquaintances).filter_map(|friend| friend.likes.last().copied());
        let own = seen.last().copied().into_iter().chain(trials.iter().map(|(trial, _)| ItemId(trial.item)));
        if own.chain(others).any(|item| item.index() >= items) {
            return Err(Error::invalid("profile", "is not from the same export as the model"));
        }
        let tie = |Friend { likes, weight }| Tie {
            id: None,
            history: UserHistory { likes, ..UserHistory::default() }.into(),
            weight,
        };
        let [friends, acquaintances] = [friends, acquaintances].map(|friends| friends.into_iter().map(tie).collect());
        let trials =
            trials.into_iter().map(|(trial, placement)| PlacedTrial { trial, placement: placement.into() }).collect();
        let user = User::new(None, UserHistory { recent, seen, disliked, likes });
        Ok((user.into(), (key, UserFeedback { trials, friends, acquaintances, traits })))
    }
}

/// Reads an export. An error names the argument that held it as `field`.
fn open<T: DeserializeOwned>(field: &'static str, bytes: &[u8], migrate: fn(&[u8]) -> Option<T>) -> Result<T> {
    envelope::open(bytes, migrate).map_err(|error| match error {
        Error::Newer { found, supported } => Error::invalid(
            field,
            format!("was exported in format {found}, and this Forage reads up to {supported}: upgrade Forage"),
        ),
        _ => Error::invalid(field, "is damaged: export it again"),
    })
}
