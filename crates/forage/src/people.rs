//! What is known of each user, as a bounded cache over the store.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use forage_data::{ItemId, MAX_ID_BYTES, Step, UserId};
use forage_model::RecurrentState;
use forage_policy::click::{Trial, UserPosterior};
use forage_policy::papers::LinUcb;
use forage_store::Store;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::impressions::{is_open, trial};
use crate::portable::Surroundings;
use crate::recipe::weigh;
use crate::snapshot::Outlook;
use crate::{Engine, Error, Request, Result};

const CACHE_BYTES: u64 = 128 << 20;
const CACHED_NAMES: usize = 50_000;
const CARRIES: usize = 8192;
const SHOWN_BYTES: u64 = 16 << 20;
/// Users share this many counts of changes.
const STRIPES: usize = 1024;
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
    pub outlook: Memo<Outlook>,
    pub visitor: Memo<UserPosterior>,
    /// Without friends and with them.
    pub linear: [Memo<(LinUcb, usize)>; 2],
    /// How many more impressions may time out before the memos are made again.
    pub slack: AtomicUsize,
    /// Only for one who was made from a profile, where there is no store to ask.
    pub surroundings: Option<Box<Surroundings>>,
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

    /// The same user after some more steps, without reading their history again.
    fn followed_by(&self, steps: &[Step]) -> Self {
        let mut joined = Self::new(self.id, &[&self.recent, steps].concat());
        // The sort is stable, so what is newer stands.
        joined.seen.extend(&self.seen);
        joined.seen.sort_by_key(|&(item, _)| item);
        joined.seen.dedup_by_key(|&mut (item, _)| item);
        joined.likes.extend(&self.likes);
        joined.likes.sort();
        joined.likes.dedup();
        joined
    }
}

/// A user's surroundings, which only some policies need.
#[derive(Clone, Default)]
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
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    User(String),
    Session(String),
}

impl From<(String, bool)> for Name {
    /// From a name and whether it is a session's.
    fn from((name, is_session): (String, bool)) -> Self {
        if is_session { Self::Session(name) } else { Self::User(name) }
    }
}

impl Name {
    pub fn text(&self) -> &str {
        let (Self::User(name) | Self::Session(name)) = self;
        name
    }

    pub(crate) fn field(&self) -> &'static str {
        if matches!(self, Self::User(_)) { "user" } else { "session" }
    }

    pub(crate) fn new(user: &Option<String>, session: &Option<String>) -> Option<Self> {
        user.clone().map(Self::User).or_else(|| session.clone().map(Self::Session))
    }

    /// A name that the store would refuse must not get into a batch with others' slates.
    pub(crate) fn check(&self) -> Result<()> {
        let (field, name) = (self.field(), self.text());
        let problem = || Error::invalid(field, format!("must be 1 to {MAX_ID_BYTES} bytes long, not {}", name.len()));
        (1..=MAX_ID_BYTES).contains(&name.len()).then_some(()).ok_or_else(problem)
    }

    pub(crate) fn find(&self, store: &Store) -> Result<Option<UserId>> {
        Ok(match self {
            Self::User(name) => store.find_user(name)?,
            Self::Session(name) => store.find_session(name)?,
        })
    }

    pub(crate) fn intern(&self, store: &forage_store::Transaction) -> Result<UserId> {
        Ok(match self {
            Self::User(name) => store.intern_user(name)?,
            Self::Session(name) => store.intern_session(name)?,
        })
    }
}

#[derive(Clone)]
pub(crate) struct Bytes;

impl Weighter<UserId, Arc<Person>> for Bytes {
    fn weight(&self, _: &UserId, person: &Arc<Person>) -> u64 {
        // What policies add later cannot be weighed yet, so each person is charged a usual amount for it.
        const MEMOS: usize = 6 << 10;
        (size_of_val(&*person.recent) + size_of_val(&*person.seen) + size_of_val(&*person.likes) + MEMOS) as u64
    }
}

impl Weighter<UserId, Arc<[ItemId]>> for Bytes {
    fn weight(&self, _: &UserId, items: &Arc<[ItemId]>) -> u64 {
        const OVERHEAD: usize = 256;
        (size_of_val(&**items) + OVERHEAD) as u64
    }
}

/// A count of writes. Reads do not lock the store, so one that a write overtook must not put its result in a cache.
#[derive(Default)]
struct Changes(Mutex<u64>);

impl Changes {
    fn load<T>(&self, read: impl FnOnce() -> Result<T>, keep: impl FnOnce(&T)) -> Result<T> {
        let before = *self.0.lock();
        let value = read()?;
        if let Some(_unchanged) = Some(self.0.lock()).filter(|now| **now == before) {
            keep(&value);
        }
        Ok(value)
    }

    fn make(&self, change: impl FnOnce()) {
        let mut count = self.0.lock();
        *count += 1;
        change();
    }
}

/// What changes these is called after its write has committed, and before the next is applied.
pub(crate) struct People {
    ids: Cache<Name, UserId>,
    renamings: Changes,
    persons: Cache<UserId, Arc<Person>, Bytes>,
    changes: Vec<Changes>,
    /// Where the model of some epoch stopped reading each user, so that their next event costs one step.
    pub carries: Cache<UserId, (u64, Arc<RecurrentState>)>,
    /// The items of each user's latest slates, so that most events need not search those. Only writes use it.
    pub shown: Cache<UserId, Arc<[ItemId]>, Bytes>,
}

impl Default for People {
    fn default() -> Self {
        Self {
            ids: Cache::new(CACHED_NAMES),
            renamings: Changes::default(),
            persons: Cache::with_weighter(CACHED_NAMES / 4, CACHE_BYTES, Bytes),
            changes: std::iter::repeat_with(Changes::default).take(STRIPES).collect(),
            carries: Cache::new(CARRIES),
            shown: Cache::with_weighter(CACHED_NAMES / 4, SHOWN_BYTES, Bytes),
        }
    }
}

impl People {
    pub fn id(&self, name: &Name) -> Option<UserId> {
        self.ids.get(name)
    }

    pub fn name(&self, name: Name, id: UserId) {
        self.ids.insert(name, id);
    }

    pub fn forget_name(&self, name: &Name) {
        self.renamings.make(|| drop(self.ids.remove(name)));
    }

    pub fn forget_names(&self) {
        self.renamings.make(|| self.ids.clear());
    }

    pub fn forget(&self, user: UserId) {
        self.changes[user.index() % STRIPES].make(|| drop(self.persons.remove(&user)));
    }

    /// For a change to a user's trials or friends. Their history and its encoding, which costs the most, are kept.
    pub fn forget_answers(&self, user: UserId) {
        self.changes[user.index() % STRIPES].make(|| {
            if let Some(old) = self.persons.peek(&user) {
                let (recent, seen, likes) = (old.recent.clone(), old.seen.clone(), old.likes.clone());
                let outlook = Memo(Mutex::new(old.outlook.0.lock().clone()));
                self.persons
                    .insert(user, Arc::new(Person { id: old.id, recent, seen, likes, outlook, ..Person::default() }));
            }
        });
    }

    /// Impressions that timed out are old news, so a user with many trials hears of them several at a time.
    pub fn note_skips(&self, user: UserId, skips: usize) {
        let has_slack =
            |person: Arc<Person>| person.slack.fetch_update(Relaxed, Relaxed, |slack| slack.checked_sub(skips)).is_ok();
        if !self.persons.peek(&user).is_some_and(has_slack) {
            self.forget_answers(user);
        }
    }

    pub fn forget_all(&self) {
        self.changes.iter().for_each(|changes| changes.make(|| ()));
        self.forget_names();
        self.persons.clear();
        self.shown.clear();
    }
}

impl Engine {
    pub(crate) fn user_id(&self, name: &Name) -> Result<Option<UserId>> {
        if let Some(id) = self.people.id(name) {
            return Ok(Some(id));
        }
        let keep = |id: &Option<UserId>| id.iter().for_each(|&id| self.people.name(name.clone(), id));
        self.people.renamings.load(|| self.read(|store| name.find(store)), keep)
    }

    pub(crate) fn person(&self, id: UserId) -> Result<Arc<Person>> {
        if let Some(person) = self.people.persons.get(&id) {
            return Ok(person);
        }
        let read = || Ok(Arc::new(Person::new(Some(id), &self.read(|store| self.history(store, id))?)));
        self.people.changes[id.index() % STRIPES].load(read, |person| self.people.persons.insert(id, person.clone()))
    }

    /// Whom a request is for: its user and its session together, followed by its own history.
    pub(crate) fn addressee(&self, request: &Request) -> Result<Arc<Person>> {
        let names = [request.user.clone().map(Name::User), request.session.clone().map(Name::Session)];
        self.person_of(&Vec::from_iter(names.into_iter().flatten()), &request.history)
    }

    pub(crate) fn person_of(&self, names: &[Name], history: &[String]) -> Result<Arc<Person>> {
        let mut ids = names.iter().filter_map(|name| self.user_id(name).transpose());
        let first = ids.next().map(|id| self.person(id?)).transpose()?;
        let mut later =
            ids.next().map(|id| id.and_then(|id| self.read(|store| self.history(store, id)))).transpose()?;
        if !history.is_empty() {
            let catalogue = &self.state.read().catalogue;
            later
                .get_or_insert_default()
                .extend(history.iter().filter_map(|name| catalogue.find(name)).map(Step::click));
        }
        Ok(match (first, later) {
            (Some(first), Some(later)) => Arc::new(first.followed_by(&later)),
            (first, later) => first.unwrap_or_else(|| Arc::new(Person::new(None, &later.unwrap_or_default()))),
        })
    }

    /// A user's weighted history.
    pub(crate) fn history(&self, store: &Store, id: UserId) -> Result<Vec<Step>> {
        let mut steps = store.history(id)?;
        if !self.state.read().knows(&steps) {
            self.adopt_names(store)?;
        }
        weigh(&self.state.read().weights, &mut steps);
        Ok(steps)
    }

    pub(crate) fn experience(&self, person: &Person) -> Result<Experience> {
        let given = || person.surroundings.as_ref().map(|given| given.experience.clone());
        let Some(id) = person.id else { return Ok(given().unwrap_or_default()) };
        let (slates, edges) =
            self.read(|store| Ok((store.slates_of(id, RECENT_SLATES)?, store.friends_of(id, HEARD_FRIENDS)?)))?;
        let (mut trials, items) = (Vec::new(), self.item_count());
        for (_, slate) in slates {
            let placement: Arc<str> = slate.placement.into();
            let answered = slate.slots.iter().filter(|slot| !is_open(slot));
            trials
                .extend(answered.filter(|slot| slot.item.index() < items).map(|slot| (trial(slot), placement.clone())));
        }
        trials.drain(..trials.len().saturating_sub(RECENT_TRIALS));
        person.slack.store(trials.len() / 8, Relaxed);
        let friend = |(id, weight): (UserId, Option<f32>)| Ok((self.person(id)?, weight.unwrap_or(1.0)));
        Ok(Experience { trials, friends: edges.into_iter().map(friend).collect::<Result<_>>()? })
    }
}
