//! Whose events the model has yet to be tuned on.

use std::collections::BTreeMap;

use forage_data::UserId;

/// Beyond this many users, new events wait for the next full training.
const MOST_USERS: usize = 50_000;

/// How many of each user's latest events are new.
pub(crate) type News = BTreeMap<UserId, usize>;

#[derive(Default)]
pub(crate) struct Unlearned {
    /// New to the model in service.
    pub users: News,
    pub events: usize,
    /// New to the model that is being retrained, if one is.
    pub for_candidate: Option<News>,
}

impl Unlearned {
    pub fn add(&mut self, user: UserId, events: usize) {
        self.events += events;
        for news in std::iter::once(&mut self.users).chain(&mut self.for_candidate) {
            if news.len() < MOST_USERS {
                *news.entry(user).or_default() += events;
            }
        }
    }

    pub fn take(&mut self) -> News {
        self.replace(News::new())
    }

    pub fn replace(&mut self, news: News) -> News {
        self.events = news.values().sum();
        std::mem::replace(&mut self.users, news)
    }
}
