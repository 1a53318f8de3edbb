//! What is known of each user, as a bounded cache over the store.

use std::sync::Arc;

use forage_data::{MAX_ID_BYTES, Step, UserId};
use forage_policy::click::{Trial, Visitor};
use forage_policy::papers::LinUcb;
use forage_store::Store;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::impressions::{is_open, trial};
use crate::recipe::weigh;
use crate::{Engine, Error, Request, Result};

const CACHE_BYTES: u64 = 128 << 20;
const CACHED_NAMES: usize = 100_000;
/// More steps than any encoder reads.
const RECENT_STEPS: usize = 256;
/// How many of a user's latest likes speak for them as a friend.
const RECENT_LIKES: usize = 500;
/// How many of a user's latest slates, and of the trials in those, shape their taste.
const RECENT_SLATES: usize = 100;
const RECENT_TRIALS: usize = 1000;
/// How many of a user's friends are heard, by falling weight.
const HEARD_FRIENDS: usize = 200;

/// A value that holds for one epoch of the engine's state.
pub(crate) struct Memo<T>(Mutex<Option<(u64, Arc<T>)>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Memo<T> {
    pub fn get(&self, epoch: u64) -> Option<Arc<T>> {
        self.0.lock().as_ref().filter(|(made, _)| *made == epoch).map(|(_, value)| value.clone())
    }

    pub fn set(&self, epoch: u64, value: T) -> Arc<T> {
        self.0.lock().insert((epoch, Arc::new(value))).1.clone()
    }
}

/// One user's history, and what policies have worked out from it.
#[derive(Default)]
pub(crate) struct Person {
    /// `None` for one who is not in the store.
    pub id: Option<UserId>,
    pub recent: Vec<Step>,
    /// Every item that they have had an event with, ascending, and whether the last such event was a like.
    pub seen: Vec<(u32, bool)>,
    /// Their latest likes, ascending and each once.
    pub likes: Vec<u32>,
    /// The sequence model's state.
    pub theta: Memo<Vec<f32>>,
    pub visitor: Memo<Visitor>,
    /// Without friends and with them.
    pub linear: [Memo<(LinUcb, usize)>; 2],
}

impl Person {
    pub fn new(id: Option<UserId>, history: &[Step]) -> Self {
        let mut seen: Vec<(u32, bool)> = history.iter().rev().map(|step| (step.item.0, step.is_like())).collect();
        let mut likes: Vec<u32> = seen.iter().filter(|seen| seen.1).take(RECENT_LIKES).map(|seen| seen.0).collect();
        likes.sort_unstable();
        likes.dedup();
        seen.sort_by_key(|&(item, _)| item);
        seen.dedup_by_key(|&mut (item, _)| item);
        Self {
            id,
            recent: history[history.len().saturating_sub(RECENT_STEPS)..].to_vec(),
            seen,
            likes,
            ..Self::default()
        }
    }
}

/// A user's surroundings, which only some policies need.
#[derive(Default)]
pub(crate) struct Experience {
    /// Oldest first, each with its placement.
    pub trials: Vec<(Trial, Arc<str>)>,
    /// With their starting weights.
    pub friends: Vec<(Arc<Person>, f32)>,
}

impl Experience {
    /// Each item that `person` liked (`true`) or passed over, in or outside a trial.
    pub fn answers(&self, person: &Person) -> Vec<(u32, bool)> {
        let skips = self.trials.iter().filter(|(trial, _)| !trial.clicked).map(|(trial, _)| (trial.item, false));
        let mut answers: Vec<(u32, bool)> = person.likes.iter().map(|&item| (item, true)).chain(skips).collect();
        answers.sort_by_key(|&(item, _)| item);
        answers.dedup_by_key(|&mut (item, _)| item);
        answers
    }
}

/// A user or an anonymous session, by name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Name {
    User(String),
    Session(String),
}

impl Name {
    pub fn new(user: &Option<String>, session: &Option<String>) -> Option<Self> {
        user.clone().map(Self::User).or_else(|| session.clone().map(Self::Session))
    }

    /// A name that the store would refuse must not get into a batch with others' slates.
    pub fn check(&self) -> Result<()> {
        let (field, name) = match self {
            Self::User(name) => ("user", name),
            Self::Session(name) => ("session", name),
        };
        let problem = || Error::invalid(field, format!("must be 1 to {MAX_ID_BYTES} bytes long, not {}", name.len()));
        (1..=MAX_ID_BYTES).contains(&name.len()).then_some(()).ok_or_else(problem)
    }

    pub fn find(&self, store: &Store) -> Result<Option<UserId>> {
        Ok(match self {
            Self::User(name) => store.find_user(name)?,
            Self::Session(name) => store.find_session(name)?,
        })
    }

    pub fn intern(&self, store: &mut Store) -> Result<UserId> {
        Ok(match self {
            Self::User(name) => store.intern_user(name)?,
            Self::Session(name) => store.intern_session(name)?,
        })
    }
}

#[derive(Clone)]
struct Bytes;

impl Weighter<UserId, Arc<Person>> for Bytes {
    fn weight(&self, _: &UserId, person: &Arc<Person>) -> u64 {
        // What policies add later cannot be weighed yet, so each person is charged a usual amount for it.
        const MEMOS: usize = 6 << 10;
        (size_of_val(&*person.recent) + size_of_val(&*person.seen) + size_of_val(&*person.likes) + MEMOS) as u64
    }
}

pub(crate) struct People {
    ids: Cache<Name, UserId>,
    persons: Cache<UserId, Arc<Person>, Bytes>,
}

impl Default for People {
    fn default() -> Self {
        Self { ids: Cache::new(CACHED_NAMES), persons: Cache::with_weighter(CACHED_NAMES / 8, CACHE_BYTES, Bytes) }
    }
}

impl People {
    /// To be called while the store is still locked by the write that changed this user.
    pub fn forget(&self, user: UserId) {
        self.persons.remove(&user);
    }

    pub fn forget_all(&self) {
        self.ids.clear();
        self.persons.clear();
    }
}

impl Engine {
    pub(crate) fn user_id(&self, name: &Name) -> Result<Option<UserId>> {
        if let Some(id) = self.people.ids.get(name) {
            return Ok(Some(id));
        }
        let store = self.store.lock();
        Ok(name.find(&store)?.inspect(|&id| self.people.ids.insert(name.clone(), id)))
    }

    pub(crate) fn person(&self, id: UserId) -> Result<Arc<Person>> {
        if let Some(person) = self.people.persons.get(&id) {
            return Ok(person);
        }
        let store = self.store.lock();
        let person = Arc::new(Person::new(Some(id), &self.history(&store, id)?));
        self.people.persons.insert(id, person.clone());
        Ok(person)
    }

    /// Whom a request is for.
    pub(crate) fn addressee(&self, request: &Request) -> Result<Arc<Person>> {
        let id = Name::new(&request.user, &request.session).map_or(Ok(None), |name| self.user_id(&name))?;
        let mut history = match id {
            Some(id) if request.history.is_empty() => return self.person(id),
            Some(id) => self.history(&self.store.lock(), id)?,
            None => Vec::new(),
        };
        let state = self.state.read();
        history.extend(request.history.iter().filter_map(|name| state.catalogue.find(name)).map(Step::click));
        Ok(Arc::new(Person::new(id, &history)))
    }

    /// A user's weighted history.
    pub(crate) fn history(&self, store: &Store, id: UserId) -> Result<Vec<Step>> {
        let mut steps = store.history(id)?;
        let is_known = {
            let state = self.state.read();
            steps
                .iter()
                .all(|step| step.item.index() < state.catalogue.len() && step.kind.index() < state.weights.len())
        };
        // Another process may have written it.
        if !is_known {
            self.adopt_names(store)?;
        }
        weigh(&self.state.read().weights, &mut steps);
        Ok(steps)
    }

    pub(crate) fn experience(&self, person: &Person) -> Result<Experience> {
        let Some(id) = person.id else { return Ok(Experience::default()) };
        let (slates, edges) = {
            let store = self.store.lock();
            (store.slates_of(id, RECENT_SLATES)?, store.friends_of(id, HEARD_FRIENDS)?)
        };
        let (mut trials, items) = (Vec::new(), self.item_count());
        for (_, slate) in slates {
            let placement: Arc<str> = slate.placement.into();
            let answered = slate.slots.iter().filter(|slot| !is_open(slot));
            trials
                .extend(answered.filter(|slot| slot.item.index() < items).map(|slot| (trial(slot), placement.clone())));
        }
        trials.drain(..trials.len().saturating_sub(RECENT_TRIALS));
        let friend = |(id, weight): (UserId, Option<f32>)| Ok((self.person(id)?, weight.unwrap_or(1.0)));
        Ok(Experience { trials, friends: edges.into_iter().map(friend).collect::<Result<_>>()? })
    }
}
