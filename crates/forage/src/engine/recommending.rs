//! Choosing slates.

use forage_data::ItemId;

use super::Engine;
use crate::api::{Recommendation, Request, Result, UserKey};
use crate::ingest;
use crate::portable;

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
