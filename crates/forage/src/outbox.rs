//! Slates just served: those that wait to be written, and those whose next page may be asked for.

use std::collections::VecDeque;
use std::time::Duration;

use forage_data::{ItemId, LoggedCandidate, Millis, Outcome, Slate, Slot, UserId};
use forage_policy::click::{Candidate, Choice, Pick};
use forage_store::Store;

use crate::effects::Effects;
use crate::impressions::now;
use crate::updates::Update;
use crate::{Engine, Error, Name, RecommendationId, Request, Result, StoreError};

/// With this many impressions waiting, a request writes them if the store is free...
const WAITING: usize = 1 << 15;
/// ...and with this many, the store is stuck and no more are kept.
const MOST_WAITING: usize = 1 << 20;
/// How many items of recent slates are remembered, each slate counting for `PAGE_OVERHEAD` more.
const REMEMBERED: usize = 1 << 20;
const PAGE_OVERHEAD: usize = 30;
/// The most items that the pages before a slate may hold.
const MAX_PAGED_ITEMS: usize = 10_000;
/// A token's lowest digits, in this base, tell which replica gave it out.
const REPLICAS: i64 = 1 << 10;
/// Another replica's slate is waited for until it is this old, since each writes them several times a second.
const IN_FLIGHT: Millis = 500;

/// What paging needs of a slate.
#[derive(Clone)]
struct Page {
    token: i64,
    after: Option<i64>,
    name: Option<Name>,
    items: Box<[u32]>,
}

/// Losing these in a crash loses no event.
#[derive(Default)]
pub(crate) struct Outbox {
    slates: Vec<(Name, Slate)>,
    waiting: usize,
    /// How many of the waiting impressions the store has been too busy for.
    refused: usize,
    /// By rising token.
    pages: VecDeque<Page>,
    remembered: usize,
    last_token: i64,
    replica: i64,
    draws: u64,
    /// How many slates have been tracked, and how many of those could not be written.
    pub tracked: u64,
    pub lost: u64,
}

/// The lowest token that is given out at this time.
pub(crate) fn first_token(time: Millis) -> i64 {
    time.max(0).saturating_mul(1 << 20)
}

impl Outbox {
    pub fn new(replica: i64) -> Self {
        Self { replica: replica % REPLICAS, ..Self::default() }
    }

    /// Something to seed a slate's draw with, that no other slate has.
    pub fn next_draw(&mut self) -> (i64, u64) {
        self.draws += 1;
        (self.replica, self.draws)
    }

    /// Tokens rise with the clock, so they stay unique over restarts and their index only grows at its end.
    pub fn next_token(&mut self) -> i64 {
        self.last_token = (self.last_token + REPLICAS).max(first_token(now()) + self.replica);
        self.last_token
    }

    pub fn take(&mut self) -> Vec<(Name, Slate)> {
        (self.waiting, self.refused) = (0, 0);
        std::mem::take(&mut self.slates)
    }

    /// Takes back slates that could not be written because another process, such as an import, holds the store.
    pub fn put_back(&mut self, slates: Vec<(Name, Slate)>) {
        let impressions: usize = slates.iter().map(|(_, slate)| slate.slots.len()).sum();
        (self.waiting, self.refused) = (self.waiting + impressions, self.refused + impressions);
        self.slates.splice(..0, slates);
    }

    pub fn forget(&mut self, is_gone: impl Fn(&Name) -> bool) {
        self.pages.iter_mut().for_each(|page| _ = page.name.take_if(|name| is_gone(name)));
    }

    fn remember(&mut self, page: Page) {
        self.remembered += PAGE_OVERHEAD + page.items.len();
        self.pages.push_back(page);
        while self.remembered > REMEMBERED
            && let Some(oldest) = self.pages.pop_front()
        {
            self.remembered -= PAGE_OVERHEAD + oldest.items.len();
        }
    }

    fn page(&self, token: i64) -> Option<Page> {
        self.pages.binary_search_by_key(&token, |page| page.token).ok().map(|at| self.pages[at].clone())
    }
}

impl Engine {
    /// Gives a slate its id and records it as shown, as far as the request wants either.
    pub(crate) fn track(
        &self,
        request: &Request,
        name: Option<Name>,
        choice: &Choice,
        arm: Option<&str>,
    ) -> Option<RecommendationId> {
        let Choice { picks, cost, candidates } = choice;
        let viewer = name.clone().filter(|_| request.track && !picks.is_empty());
        if viewer.is_none() && !request.pageable {
            return None;
        }
        let slot = |(position, pick): (u16, &Pick)| Slot {
            item: ItemId(pick.item),
            position,
            outcome: Outcome::Pending,
            propensity: pick.propensity,
            features: pick.features.into(),
            position_bias: candidates.position_bias.get(usize::from(position)).copied().unwrap_or(0.0),
            explored: pick.explored,
        };
        let logged = |&Candidate { item, logit, user_sd, ucb_bonus }: &Candidate| LoggedCandidate {
            item: ItemId(item),
            logit,
            user_sd,
            ucb_bonus,
        };
        let (after, items) = (request.after.map(|id| id.0), picks.iter().map(|pick| pick.item).collect());
        let slate = viewer.as_ref().map(|viewer| Slate {
            user: self.people.id(viewer),
            time: request.time.unwrap_or_else(now),
            placement: request.placement.clone(),
            arm: arm.unwrap_or_default().to_owned(),
            cost: *cost,
            slots: (0..=u16::MAX).zip(picks).map(slot).collect(),
            candidates: candidates.items.iter().map(logged).collect(),
            after,
            ..Slate::default()
        });
        let mut outbox = self.outbox.lock();
        let token = outbox.next_token();
        outbox.remember(Page { token, after, name, items });
        if let Some((viewer, slate)) = viewer.zip(slate) {
            outbox.tracked += 1;
            if outbox.waiting < MOST_WAITING {
                outbox.slates.push((viewer, Slate { token: Some(token), ..slate }));
                outbox.waiting += picks.len();
            } else {
                outbox.lost += 1;
            }
        }
        let is_due = outbox.waiting - outbox.refused >= WAITING && !self.settings.settles_often;
        drop(outbox);
        if is_due && let Some(mut store) = self.store.try_lock() {
            // The slate is good whether or not the log can be written, and what is lost is counted.
            let _ = self.flush_impressions(&mut store);
        }
        Some(RecommendationId(token))
    }

    /// Returns their users.
    pub(crate) fn add_slates(
        &self,
        store: &forage_store::Transaction,
        slates: &mut [(Name, Slate)],
    ) -> Result<Vec<UserId>> {
        let mut users = Vec::with_capacity(slates.len());
        for (name, slate) in &mut *slates {
            slate.user = match self.people.id(name) {
                None if slate.user.is_none() => Some(name.intern(store)?),
                // Another replica may have erased them since, and their slate must not bring them back.
                None => name.find(store)?,
                known => known,
            };
            users.extend(slate.user.inspect(|user| drop(self.people.shown.remove(user))));
        }
        if !users.is_empty() {
            store.add_slates(slates.iter().map(|(_, slate)| slate).filter(|slate| slate.user.is_some()))?;
        }
        Ok(users)
    }

    /// Waits a moment for a slate that another replica has served and may not yet have written, for a
    /// request that was `asked` at that time.
    pub(crate) fn await_slate(&self, token: i64, asked: Millis) -> Result<()> {
        let is_theirs = self.is_shared() && token % REPLICAS != self.outbox.lock().replica;
        // Their clock may be ahead of ours.
        let is_recent = || now() - asked.min(token >> 20) < IN_FLIGHT;
        while is_theirs && is_recent() && self.read(|store| Ok(store.find_slate(token)?))?.is_none() {
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    /// Adds slates in a transaction of their own. If that fails for good they are dropped.
    pub(crate) fn write_slates(&self, store: &mut Store, mut slates: Vec<(Name, Slate)>) -> Result<()> {
        if slates.is_empty() {
            return Ok(());
        }
        let written = self.write(store, |store| {
            Ok(((), Update::Observed(Effects { shown: self.add_slates(store, &mut slates)?, ..Effects::default() })))
        });
        written.inspect_err(|error| match error {
            Error::Store(StoreError::Busy) => self.outbox.lock().put_back(slates),
            _ => self.outbox.lock().lost += slates.len() as u64,
        })
    }

    /// Whom a slate was for, and the items of it and of the pages before it.
    pub(crate) fn pages_up_to(&self, last: RecommendationId) -> Result<(Option<Name>, Vec<u32>)> {
        let (mut name, mut items, mut next) = (None, Vec::new(), Some(last.0));
        let asked = now();
        for _ in 0..MAX_PAGED_ITEMS {
            let Some(token) = next else { return Ok((name, items)) };
            self.await_slate(token, asked)?;
            let remembered = self.outbox.lock().page(token);
            let page = remembered.map_or_else(|| self.read(|store| logged_page(store, token)), Ok)?;
            items.extend(page.items);
            (name, next) = (name.or(page.name), page.after);
            if items.len() > MAX_PAGED_ITEMS {
                break;
            }
        }
        Err(Error::invalid("after", format!("goes past the {MAX_PAGED_ITEMS} items that can be paged through")))
    }
}

fn logged_page(store: &Store, token: i64) -> Result<Page> {
    let unknown = || Error::Unknown { field: "after", what: "recommendation", id: token.to_string() };
    let (_, slate) = store.find_slate(token)?.ok_or_else(unknown)?;
    let name = slate.user.map(|user| store.identity(user)).transpose()?.flatten().map(Name::from);
    Ok(Page { token, after: slate.after, name, items: slate.slots.iter().map(|slot| slot.item.0).collect() })
}
