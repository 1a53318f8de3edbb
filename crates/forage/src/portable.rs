//! Recommending on machines that have no store. Each gets the model once, and a profile of each user that it is to
//! rank for. So none of them holds the log, and all give what the engine would.

use std::path::Path;
use std::sync::Arc;

use forage_data::{Item, Step};
use forage_model::Model;
use forage_policy::click::Trial;
use forage_store::Store;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::catalogue::Catalogue;
use crate::people::{Experience, Person};
use crate::snapshot::{Audience, Snapshot};
use crate::state::{Knowledge, State};
use crate::{Engine, Error, Name, Policy, Recommendation, Request, Result, Settings};

/// Any change to the layout of [`Export`] or [`Profile`], at any depth, needs a new one.
const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Export {
    settings: Settings,
    /// As JSON, because items' fields have no fixed types.
    items: Vec<u8>,
    weights: Vec<f32>,
    known: Knowledge,
    model: Option<(Vec<u8>, Audience)>,
}

/// All that a policy reads of one user.
#[derive(Serialize, Deserialize)]
struct Profile {
    name: (String, bool),
    recent: Vec<Step>,
    seen: Vec<(u32, bool)>,
    likes: Vec<u32>,
    trials: Vec<(Trial, String)>,
    /// The likes and starting weight of each.
    friends: Vec<(Vec<u32>, f32)>,
    acquaintances: Vec<(Vec<u32>, f32)>,
}

/// What the store would say about a person who was made from a profile.
pub(crate) struct Surroundings {
    pub experience: Experience,
    pub acquaintances: Vec<(Arc<Person>, f32)>,
}

impl Engine {
    /// The settings, the catalogue and all that was learned, for [`Ranker::new`]. It holds no events.
    pub fn export_model(&self) -> Vec<u8> {
        let state = self.state.read();
        seal(&Export {
            settings: self.settings.clone(),
            items: serde_json::to_vec(&state.catalogue.items_from(0)).expect("it is plain data"),
            weights: state.weights.clone(),
            known: state.known.clone(),
            model: state.snapshot.as_ref().map(|snapshot| (snapshot.model.to_bytes(), snapshot.audience.clone())),
        })
    }

    /// A user's profile, for [`Ranker::recommend`]. Export the model afterwards, so that it has all of their items.
    pub fn export_user(&self, name: &Name) -> Result<Vec<u8>> {
        let person = self.person_of(std::slice::from_ref(name), &[])?;
        let experience = self.experience(&person)?;
        let likes = |people: &[(Arc<Person>, f32)]| people.iter().map(|(one, tie)| (one.likes.clone(), *tie)).collect();
        Ok(seal(&Profile {
            name: (name.text().to_owned(), matches!(name, Name::Session(_))),
            recent: person.recent.clone(),
            seen: person.seen.clone(),
            likes: person.likes.clone(),
            trials: experience.trials.iter().map(|(trial, placement)| (*trial, placement.to_string())).collect(),
            friends: likes(&experience.friends),
            acquaintances: likes(&self.acquaintances(&person, &experience)?),
        }))
    }
}

/// An engine without its users, which ranks for their profiles.
pub struct Ranker(Engine);

impl Ranker {
    /// From what [`Engine::export_model`] gave.
    pub fn new(export: &[u8]) -> Result<Self> {
        let Export { settings, items, weights, known, model } = unseal("model", export)?;
        let items: Vec<Item> = serde_json::from_slice(&items).map_err(|_| damaged("model"))?;
        let load = |(bytes, audience): (Vec<u8>, _)| {
            Model::from_bytes(&bytes, Path::new("of the export")).map(|model| Snapshot::new(model, audience))
        };
        let mut state = State::new(known, model.map(load).transpose()?);
        state.weights = weights;
        let mut catalogue = Catalogue::default();
        items.into_iter().for_each(|item| catalogue.push(item));
        state.adopt(catalogue);
        Engine::assemble(Store::in_memory()?, (state, Default::default()), settings).map(Self)
    }

    pub fn item(&self, id: &str) -> Option<Item> {
        self.0.item(id)
    }

    /// What `request` gives each of these users, from [`Engine::export_user`], on all threads. Nothing is tracked.
    pub fn recommend(&self, profiles: &[&[u8]], request: &Request) -> Result<Vec<Recommendation>> {
        let settings = &self.0.settings;
        let arms = settings.arms.iter().map(|arm| arm.policy).filter(|_| request.policy.is_none());
        let mut policies = arms.chain([request.policy.unwrap_or(settings.policy)]);
        if let Some(policy) = policies.find(|policy| matches!(policy, Policy::Linucb | Policy::Isr)) {
            return Err(Error::invalid("policy", format!("{policy} reads the whole log, which an export lacks")));
        }
        if !request.history.is_empty() || request.after.is_some() {
            return Err(Error::invalid("history", "and after are for one user, and cannot be given with profiles"));
        }
        let request = Request { track: false, ..request.clone() };
        let address = |bytes: &&[u8]| {
            let profile: Profile = unseal("profile", bytes)?;
            if !profile.fits(&self.0.state.read()) {
                return Err(Error::invalid("profile", "is not from the same export as the model"));
            }
            Ok((profile.name.clone().into(), Arc::new(profile.into_person())))
        };
        self.0.recommend_to_these(&profiles.iter().map(address).collect::<Result<Vec<_>>>()?, &request)
    }
}

impl Profile {
    fn fits(&self, state: &State) -> bool {
        let others = self.friends.iter().chain(&self.acquaintances).flat_map(|(likes, _)| likes.last().copied());
        let own = self.seen.last().map(|seen| seen.0).into_iter().chain(self.trials.iter().map(|trial| trial.0.item));
        state.knows(&self.recent) && own.chain(others).all(|item| (item as usize) < state.catalogue.len())
    }

    fn into_person(self) -> Person {
        let friend = |(likes, weight)| (Arc::new(Person { likes, ..Person::default() }), weight);
        let trials = self.trials.into_iter().map(|(trial, placement)| (trial, placement.into())).collect();
        let surroundings = Some(Box::new(Surroundings {
            experience: Experience { trials, friends: self.friends.into_iter().map(friend).collect() },
            acquaintances: self.acquaintances.into_iter().map(friend).collect(),
        }));
        Person { recent: self.recent, seen: self.seen, likes: self.likes, surroundings, ..Person::default() }
    }
}

/// The format's version, the value, and a checksum of both.
fn seal(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_stdvec(&(FORMAT_VERSION, value)).expect("every length is known");
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

fn unseal<T: DeserializeOwned>(field: &'static str, bytes: &[u8]) -> Result<T> {
    let whole = bytes.split_last_chunk().filter(|(content, sum)| xxh3_64(content).to_le_bytes() == **sum);
    match whole.and_then(|(content, _)| postcard::take_from_bytes(content).ok()).ok_or_else(|| damaged(field))? {
        (FORMAT_VERSION, rest) => postcard::from_bytes(rest).map_err(|_| damaged(field)),
        (found, _) => Err(Error::invalid(
            field,
            format!("was exported in format {found}, and this Forage reads {FORMAT_VERSION}: export it again"),
        )),
    }
}

fn damaged(field: &'static str) -> Error {
    Error::invalid(field, "is damaged: export it again")
}
