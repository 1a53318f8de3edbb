//! The facade. Every method hands its work to one of the [`Parts`].

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use forage_data::{Event, Fields, Friendship, Item, ItemId, Millis, Sequences};
use forage_model::Progress;
use forage_store::{Grouping, ImportReport, Location, Selection, Store};

use crate::analytics::{Activity, Experiment, GroupReport, Intake, ItemGroup, ItemReport, LoggedSlate, Span, StatsRow};
use crate::api::{
    Arm, EventBatch, Forgotten, History, Import, Receipt, Recipe, Recommendation, RecommendationId, Request, Result,
    Settings, Status, UserKey,
};
use crate::background::{Background, Scheduler};
use crate::ingest::{self, Edit};
use crate::parts::{Current, Parts};
use crate::registry::Occasion;
use crate::storage::DirLock;
use crate::training::{Retrained, Trained};
use crate::{portable, serving};

/// A recommender. Threads may share it.
///
/// Events and items take effect as they arrive. The sequence model changes with [`train`](Self::train), and on a
/// schedule once [`learn_in_background`](Self::learn_in_background) has been called. Requests never wait for that.
///
/// Dropping it writes the slates that were still buffered.
pub struct Engine {
    settings: Settings,
    scheduler: Arc<Scheduler>,
    current: Arc<Current>,
    /// Last, so that the directory is released only when everything has been written.
    _dir_lock: Option<DirLock>,
}

/// Opening and saving.
impl Engine {
    /// Opens the recommender in `dir`, creating it if need be.
    ///
    /// It takes the directory's lock, and fails with [`Error::Locked`](crate::Error::Locked) while another process,
    /// such as `forage serve`, has that. To read, import or train beside a server, use [`with_store`](Self::with_store).
    pub fn open(dir: impl AsRef<Path>, settings: Settings) -> Result<Self> {
        Self::open_at(&Location::Dir(dir.as_ref().to_owned()), settings)
    }

    /// The same for a directory or a PostgreSQL database. Any number of engines may share a database.
    pub fn open_at(location: &Location, settings: Settings) -> Result<Self> {
        let store = location.open()?;
        let _dir_lock = store.dir().map(DirLock::new).transpose()?;
        Ok(Self { _dir_lock, ..Self::with_store(store, settings)? })
    }

    /// A recommender that keeps nothing on disk.
    pub fn in_memory(settings: Settings) -> Result<Self> {
        Self::with_store(Store::in_memory()?, settings)
    }

    /// The recommender that `store` holds, without taking a directory's lock. While a server runs on that directory,
    /// live events must go to the server, or to an engine [`for_observing`](Self::for_observing).
    pub fn with_store(store: Store, settings: Settings) -> Result<Self> {
        Parts::open(store, settings).map(Self::of)
    }

    /// The same without loading the model, for an engine that is about to be trained or rolled back. It opens even if
    /// the model is damaged.
    pub fn for_training(store: Store, settings: Settings) -> Result<Self> {
        Parts::open_without_model(store, settings).map(Self::of)
    }

    /// An engine only for [`observe`](Self::observe), which loads no model. A server on the same directory or database
    /// takes its events in within moments, as if they had been sent to it.
    pub fn for_observing(store: Store) -> Result<Self> {
        let parts = Parts::open_without_model(store, Settings::default())?;
        parts.replica.storage.become_guest();
        Ok(Self::of(parts))
    }

    /// An independent copy in memory, with other settings.
    pub fn fork(&self, settings: Settings) -> Result<Self> {
        self.parts().fork(settings).map(Self::of)
    }

    /// A copy in memory of its store, with every slate that it has tracked.
    pub fn copy_store(&self) -> Result<Store> {
        let replica = &self.parts().replica;
        let mut writer = replica.writer();
        replica.flush_slates(&mut writer)?;
        Ok(writer.copy_in_memory()?)
    }

    /// Saves the fine-tuned model and what slates have taught. Events need no saving, and training and background
    /// learning save by themselves. If another process has trained meanwhile, its model is left as it is.
    pub fn save(&self) -> Result<()> {
        self.current.with(|parts| parts.registry.publisher().save(Occasion::Tuned).map(drop))
    }

    /// Takes in what other processes have imported, trained or rolled back, and says whether there was any. Background
    /// learning does this by itself.
    pub fn refresh(&self) -> Result<bool> {
        self.current.with(Parts::refresh)
    }

    /// How it serves.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Whether its store is a database that other engines may share.
    pub fn is_shared(&self) -> bool {
        self.parts().replica.storage.is_shared()
    }

    fn of(parts: Parts) -> Self {
        let (settings, current) = (parts.replica.settings.clone(), Arc::new(Current::new(parts)));
        Self { settings, scheduler: Scheduler::new(current.clone()).into(), current, _dir_lock: None }
    }

    fn parts(&self) -> Arc<Parts> {
        self.current.get()
    }
}

/// Recommending.
impl Engine {
    /// Chooses a slate: the best `request.n` items that the request allows, with a share of exploration.
    ///
    /// Unless `request.track` is false, a slate for a user or session is recorded as shown. Send the clicks on it to
    /// [`observe`](Self::observe) or [`feedback`](Self::feedback), and the rest will count as skipped.
    ///
    /// It fails with [`Error::Invalid`](crate::Error::Invalid) for a bad filter or setting, and with
    /// [`Error::Unknown`](crate::Error::Unknown) if `after` names no slate. An unknown user is a newcomer, and
    /// while PostgreSQL cannot be reached so is one who is not in memory.
    pub fn recommend(&self, request: &Request) -> Result<Recommendation> {
        match self.current.with(|parts| parts.recommender.recommend(request)) {
            Err(error) if error.is_passing() => self.parts().recommender.recommend_from_memory(request),
            answer => answer,
        }
    }

    /// The rows of one page, in order, with no item twice. Each is a slate of its own.
    pub fn recommend_page(&self, rows: &[Request]) -> Result<Vec<Recommendation>> {
        match self.current.with(|parts| parts.recommender.recommend_page(rows)) {
            Err(error) if error.is_passing() => self.parts().recommender.recommend_page_from_memory(rows),
            answer => answer,
        }
    }

    /// The `n` users who are likeliest to take an item soon, each with how many of it they are expected to take,
    /// relative to the others. Anonymous sessions are left out. The first call after a training reads the whole log.
    pub fn audience(&self, item: &str, n: usize) -> Result<Vec<(String, f32)>> {
        self.current.with(|parts| parts.recommender.audience(item, n))
    }

    /// Every stored scenario, by name.
    pub fn scenarios(&self) -> Result<std::collections::BTreeMap<String, forage_data::Fields>> {
        self.current.with(|parts| Ok(parts.replica.caught_up()?.catalog.scenarios().stored.clone()))
    }

    /// The request that a scenario stands for. While the database is away, it is as this replica last knew it.
    pub fn scenario(&self, name: &str) -> Result<Option<Request>> {
        match self.current.with(|parts| parts.replica.caught_up().map(drop)) {
            Err(error) if !error.is_passing() => Err(error),
            _ => Ok(self.parts().replica.catalog.scenarios().get(name).cloned()),
        }
    }

    /// Stores any fields of a request, as JSON has them, under a name that requests can give as their `scenario`. The
    /// filter of [`BASE_SCENARIO`](crate::BASE_SCENARIO) holds for every request.
    pub fn put_scenario(&self, name: &str, fields: &forage_data::Fields) -> Result<()> {
        self.current.with(|parts| ingest::set_scenario(&parts.replica, name, Some(fields)))
    }

    /// Removes a scenario, if there is one.
    pub fn delete_scenario(&self, name: &str) -> Result<()> {
        self.current.with(|parts| ingest::set_scenario(&parts.replica, name, None))
    }

    /// What `request` gives each of these users or sessions, on all threads and faster than one by one.
    pub fn recommend_many(&self, users: &[UserKey], request: &Request) -> Result<Vec<Recommendation>> {
        self.current.with(|parts| parts.recommender.recommend_many(users, request))
    }

    /// The items that `request` would give in each of these held-out cases, whose histories are weighted.
    pub fn rank(&self, cases: &[forage_model::Case], request: &Request) -> Result<Vec<Vec<ItemId>>> {
        self.parts().recommender.rank(cases, request)
    }

    /// The items nearest to `item` in the model, each with its cosine, among those that `request` allows. Its user is
    /// not consulted. Until there is a model they are the most liked, each with its share of the likes.
    pub fn similar(&self, item: &str, request: &Request) -> Result<Vec<(String, f32)>> {
        self.current.with(|parts| parts.recommender.similar(item, request))
    }

    /// Whether `request` needs no new filter to be judged and no log to be counted first, which may take seconds.
    /// A server asks this to keep such work off the threads that answer everybody else.
    pub fn is_quick(&self, request: &Request) -> bool {
        self.current.peek().recommender.is_quick(request)
    }

    /// How many items `request` could be given.
    pub fn eligible_count(&self, request: &Request) -> Result<usize> {
        self.current.with(|parts| parts.recommender.eligible_count(request))
    }

    /// The settings, the catalogue and all that was learned, for [`Ranker::new`](crate::Ranker::new). It holds no events.
    pub fn export_model(&self) -> Vec<u8> {
        portable::export_model(&self.parts().replica)
    }

    /// A user's profile, for [`Ranker::recommend`](crate::Ranker::recommend). Export the model afterwards, so that it
    /// has all of their items.
    pub fn export_user(&self, user: &UserKey) -> Result<Vec<u8>> {
        self.current.with(|parts| portable::export_user(&parts.replica, user))
    }
}

/// Events, items and users.
impl Engine {
    /// Stores files as `forage import` does. No event is stored twice, and nothing if a file is refused.
    pub fn import(&self, files: &Import) -> Result<ImportReport> {
        let report = ingest::import(&self.parts().replica, files)?;
        self.current.with(|parts| parts.replica.take_in_imports()).map(|_| report)
    }

    /// Stores all of the events or none, and returns how many were not there already.
    ///
    /// Once it returns they are on disk and shape their users' next slates. One without a time happens now. The
    /// types `impression` (the item was displayed) and `skip` (it was passed over) join no history. An event with
    /// both a user and a session gives the user all that the session did anonymously.
    pub fn observe(&self, events: &[Event]) -> Result<usize> {
        Ok(self.observe_together(&[&EventBatch::new(events.iter().cloned())?])?[0].stored)
    }

    /// Observes several callers' events with one wait for the disk, and returns the receipt of each, which also
    /// says what was odd about them.
    pub fn observe_together(&self, batches: &[&EventBatch]) -> Result<Vec<Receipt>> {
        self.scheduler.note_batch(batches.iter().map(|events| events.len()).sum());
        self.current.with(|parts| ingest::observe(&parts.replica, batches))
    }

    /// Answers a whole recommendation at once: these items were clicked, in this order, and the others skipped.
    pub fn feedback(&self, id: RecommendationId, clicked: &[impl AsRef<str>]) -> Result<()> {
        self.current
            .with(|parts| ingest::feedback(&parts.replica, id, &Vec::from_iter(clicked.iter().map(AsRef::as_ref))))
    }

    /// Adds items, or replaces their fields. A new item can be recommended at once, unless its field `hidden` is true.
    /// The fields of a nested object are stored as `outer.inner`.
    pub fn put_items(&self, items: &[Item]) -> Result<()> {
        self.edit_items(items.iter().cloned().map(Ok), Edit::Replace).map(drop)
    }

    /// Puts or patches items that are made one at a time, so that a large batch is never in memory whole. If any is an
    /// error, none is changed. Returns the ids of the patches whose item is not known.
    pub fn edit_items(&self, items: impl Iterator<Item = Result<Item>> + Clone, edit: Edit) -> Result<Vec<String>> {
        self.current.with(|parts| ingest::edit_items(&parts.replica, items.clone(), edit))
    }

    /// Changes only the fields given, and removes those that are null. Returns the ids that are not known.
    pub fn patch_items(&self, patches: &[Item]) -> Result<Vec<String>> {
        self.edit_items(patches.iter().cloned().map(Ok), Edit::Patch)
    }

    /// Erases an item's fields and hides it, until it is put again. Histories keep it, since it says what users like.
    pub fn delete_item(&self, id: &str) -> Result<()> {
        self.current.with(|parts| ingest::delete_item(&parts.replica, id))
    }

    /// An item and its fields.
    pub fn item(&self, id: &str) -> Option<Item> {
        self.parts().replica.catalog.get(id)
    }

    /// Up to `limit` items from where `cursor` left off, which is 0 for the first page. Hidden ones are included.
    pub fn items(&self, cursor: usize, limit: usize) -> Result<serving::ItemPage> {
        self.current.with(|parts| serving::items(&parts.replica, cursor, limit))
    }

    /// How many items there are, hidden ones included.
    pub fn item_count(&self) -> usize {
        self.parts().replica.catalog.len()
    }

    /// Sets the given attributes of each user, removes those that are null, and keeps the rest.
    ///
    /// Until a user has a history, they get what the users who share their attributes like, and the items whose fields
    /// have one of their values.
    pub fn put_users(&self, users: &[(String, Fields)]) -> Result<()> {
        self.current.with(|parts| ingest::put_users(&parts.replica, users))
    }

    /// Adds directed edges between users, or replaces their weights.
    pub fn put_friends(&self, friendships: &[Friendship]) -> Result<()> {
        self.current.with(|parts| ingest::put_friends(&parts.replica, friendships))
    }

    /// Removes the edge from `user` to `friend`, if there is one.
    pub fn remove_friend(&self, user: &str, friend: &str) -> Result<()> {
        self.current.with(|parts| ingest::remove_friend(&parts.replica, user, friend))
    }

    /// The weight that each of a user's friends has earned, under `isr` if that is the engine's policy and otherwise
    /// under the default. It tells what the user has in common with each, so it is for the operator's eyes only.
    pub fn trust(&self, user: &str) -> Result<Vec<(String, f32)>> {
        self.current.with(|parts| parts.recommender.trust(user))
    }

    /// Every user and anonymous session, in the order in which they were first met.
    pub fn users(&self) -> Result<Vec<UserKey>> {
        self.current.with(|parts| serving::users(&parts.replica))
    }

    /// Whom a mailing is for: the users, and the sessions too if they are asked for or the log has nobody else.
    pub fn recipients(&self, with_sessions: bool) -> Result<Vec<UserKey>> {
        let (mut all, is_user) = (self.users()?, |key: &UserKey| matches!(key, UserKey::User(_)));
        if !with_sessions && all.iter().any(is_user) {
            all.retain(is_user);
        }
        Ok(all)
    }

    /// The last `limit` of those, newest first.
    pub fn latest_users(&self, limit: usize) -> Result<Vec<UserKey>> {
        self.current.with(|parts| serving::latest_users(&parts.replica, limit))
    }

    /// The user with this id, or else the session, since a log may have only those.
    pub fn identify(&self, id: &str) -> Result<Option<UserKey>> {
        self.current.with(|parts| serving::identify(&parts.replica, id))
    }

    /// Up to `limit` of the events of a user or session, from where `cursor` left off.
    pub fn events_of(&self, user: &UserKey, cursor: Option<usize>, limit: usize) -> Result<History> {
        self.current.with(|parts| serving::events_of(&parts.replica, user, cursor, limit))
    }

    /// Erases the events, impressions, attributes and edges of a user or session from the store and its files. They leave the
    /// weights with the next training, which also removes every earlier model.
    pub fn delete_user(&self, user: &UserKey) -> Result<()> {
        self.current.with(|parts| ingest::delete_user(&parts.replica, user))
    }

    /// Takes back events that should never have been sent, such as a bot's or a test's, with the recommendations and
    /// clicks that go with them. The selection needs at least one condition.
    ///
    /// By the time that it returns they have left the histories, the counts and the click rates. They leave the sequence
    /// model with the next training, which background learning starts at once.
    pub fn forget(&self, selection: &Selection) -> Result<Forgotten> {
        let forgotten = self.current.with(|parts| ingest::forget(&parts.replica, selection))?;
        self.current.with(|parts| parts.replica.take_in_imports())?;
        if forgotten != Forgotten::default() {
            self.request_training()?;
        }
        Ok(forgotten)
    }

    /// What [`forget`](Self::forget) would take out. It changes nothing.
    pub fn preview_forget(&self, selection: &Selection) -> Result<Forgotten> {
        self.current.with(|parts| ingest::preview_forget(&parts.replica, selection))
    }
}

/// Learning.
impl Engine {
    /// How it was last trained, or is to be.
    pub fn recipe(&self) -> Recipe {
        self.parts().replica.catalog.recipe()
    }

    /// Sets how [`train`](Self::train) trains, and what [`learn`](Self::learn) starts from if there is no model.
    pub fn set_recipe(&self, recipe: Recipe) -> Result<()> {
        self.parts().replica.set_recipe(recipe)
    }

    /// Trains a new model on everything stored, by the engine's [`Recipe`], then serves and saves it.
    ///
    /// If it fails or `progress` interrupts it, the previous model stays.
    pub fn train(&self, progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>) -> Result<Trained> {
        self.parts().trainer.train(progress)
    }

    /// Trains on these weighted histories of the catalogue's items instead of on the store, and saves nothing.
    /// With [`rank`](Self::rank), that lets an evaluation hold events out without copying a log.
    pub fn train_on(
        &self,
        histories: &Sequences,
        progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Trained> {
        self.parts().trainer.train_on(histories, progress)
    }

    /// Keeps the engine learning as `forage serve` does, until the result is dropped: unanswered impressions become
    /// skips, the model is fine-tuned and retrained as events arrive, and all of it is saved. A training uses up to
    /// `threads` threads, at low priority.
    pub fn learn_in_background(&self, threads: usize) -> Result<Background> {
        Background::start(self.scheduler.clone(), threads)
    }

    /// Does on this thread whatever background learning would have due by now. It is for a program that wants no
    /// threads, or runs on a simulated [`Clock`](crate::Clock), and calls it every second or so.
    pub fn maintain(&self) -> Result<()> {
        self.scheduler.run_due()
    }

    /// Asks background learning for a training as soon as it can, on whichever replica leads.
    pub fn request_training(&self) -> Result<()> {
        self.scheduler.request_training()
    }

    /// One step of background learning: writes the tracked slates, turns those that have gone unanswered for too long
    /// at the time `now` into skips, learns from them, and removes those too old to keep.
    pub fn settle(&self, now: Millis) -> Result<()> {
        self.current.with(|parts| parts.replica.close_expired_slates(now, Some(now)))
    }

    /// One step of background learning: fine-tunes on the events and answers since the last call, and serves the
    /// result. It starts a model from nothing if there is none. A trained model is left as it was if the result
    /// validates worse. [`save`](Self::save) keeps what it learned.
    pub fn learn(&self) -> Result<()> {
        self.parts().trainer.learn()
    }

    /// One step of background learning: trains a new model, and serves and saves it unless it validates worse than
    /// the one in service.
    ///
    /// The two are compared on likes that have arrived since the last [`learn`](Self::learn), which are kept from the
    /// new model too. After a user was deleted the new model is always published, since the old one holds their data.
    pub fn retrain(&self, progress: &mut dyn FnMut(&Progress) -> ControlFlow<()>) -> Result<Retrained> {
        self.parts().trainer.retrain(progress)
    }

    /// One step of background learning: says whether this is the engine, of those that share a database, that is to
    /// fine-tune, train and save. It becomes that if no other is.
    pub fn leads(&self) -> Result<bool> {
        self.scheduler.elect()
    }

    /// Serves a kept version as it was trained, and returns its number. By default it is the one before the version
    /// in service. Events, and what slates have taught, stay.
    pub fn roll_back(&self, to: Option<u64>) -> Result<u64> {
        self.current.with(|parts| parts.registry.publisher().roll_back(to))
    }
}

/// Reports.
impl Engine {
    /// Its counts, models and health.
    pub fn status(&self) -> Result<Status> {
        self.scheduler.status()
    }

    /// The `span` of time up to `now`, in at most about `periods` periods. Totals are kept for 31 days.
    pub fn activity(&self, now: Millis, span: Millis, periods: usize) -> Activity {
        self.parts().replica.metrics.activity(now, span, periods)
    }

    /// What is known of one item at the time `now`.
    pub fn item_report(&self, item: &str, now: Millis) -> Option<ItemReport> {
        let replica = &self.parts().replica;
        replica.catalog.find(item).map(|item| replica.metrics.item_report(item, now))
    }

    /// How many items a group has at the time `now`, with the `n` most clicked.
    pub fn group_report(&self, group: ItemGroup, now: Millis, n: usize) -> GroupReport {
        self.parts().replica.metrics.group_report(group, now, n)
    }

    /// The first `n` items whose id or title has this text, whatever its case. Hidden ones are among them.
    pub fn search_items(&self, text: &str, now: Millis, n: usize) -> Vec<ItemReport> {
        self.parts().replica.metrics.search(text, now, n)
    }

    /// What was served and what it earned in the last `span`, in the order of the rows' names.
    pub fn stats(&self, span: Span, by: Grouping) -> Result<Vec<StatsRow>> {
        self.current.with(|parts| parts.replica.stats(span, by, true))
    }

    /// The same with `users` left at 0, in a time that does not grow with their number.
    pub fn totals(&self, span: Span, by: Grouping) -> Result<Vec<StatsRow>> {
        self.current.with(|parts| parts.replica.stats(span, by, false))
    }

    /// The live events that this process has taken in, and what was odd about them.
    pub fn intake(&self) -> Intake {
        self.parts().replica.metrics.intake()
    }

    /// A slate that was served, for as long as the log keeps it.
    pub fn logged_slate(&self, id: RecommendationId) -> Result<Option<LoggedSlate>> {
        self.current.with(|parts| serving::logged_slate(&parts.replica, id))
    }

    /// The last `limit` slates that a user or session was served, newest first.
    pub fn slates_of(&self, user: &UserKey, limit: usize) -> Result<Vec<LoggedSlate>> {
        self.current.with(|parts| serving::slates_of(&parts.replica, user, limit))
    }
}

/// Experiments.
impl Engine {
    /// Shares the users out among two or more arms, at once and on every replica, and returns the experiment's id.
    /// It is refused while another runs.
    pub fn start_experiment(&self, name: &str, arms: &[Arm]) -> Result<i64> {
        self.current.with(|parts| parts.replica.start_experiment(name, arms))
    }

    /// Ends an experiment, and keeps its results. Everybody is served by the engine's own policy again.
    pub fn stop_experiment(&self, id: i64) -> Result<()> {
        self.current.with(|parts| parts.replica.reschedule(|schedule| schedule.stop(id)))
    }

    /// The arms by which users are served now. There are none unless an experiment runs.
    pub fn arms(&self) -> Vec<Arm> {
        self.parts().replica.arms.get().to_vec()
    }

    /// The id and the name of every experiment, newest first.
    pub fn experiments(&self) -> Result<Vec<(i64, String)>> {
        self.current.with(|parts| parts.replica.experiment_names())
    }

    /// How the arms of the experiment with this id have done, or without one those of the latest.
    pub fn experiment(&self, id: Option<i64>) -> Result<Option<Experiment>> {
        self.current.with(|parts| parts.replica.experiment(id))
    }
}
