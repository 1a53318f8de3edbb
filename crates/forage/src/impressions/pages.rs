//! The latest slates, tracked or not, so that a request for the next page can leave their items out.

use std::collections::VecDeque;

use forage_data::ItemId;
use forage_store::Store;

use crate::api::{Error, Result, UserKey};

/// How many items of recent slates are remembered, each slate counting for `OVERHEAD` more.
const REMEMBERED: usize = 1 << 20;
const OVERHEAD: usize = 30;

/// What paging needs of a slate.
#[derive(Clone)]
pub(super) struct Page {
    pub token: i64,
    /// The token of the page before it.
    pub after: Option<i64>,
    pub user: Option<UserKey>,
    pub items: Box<[ItemId]>,
}

impl Page {
    /// For a slate that is no longer in memory, or is another replica's.
    pub fn read(store: &Store, token: i64) -> Result<Self> {
        let unknown = || Error::Unknown { field: "after", what: "recommendation", id: token.to_string() };
        let (_, slate) = store.find_slate(token)?.ok_or_else(unknown)?;
        let user = slate.user.map(|user| store.identity(user)).transpose()?.flatten().map(UserKey::from);
        Ok(Self { token, after: slate.after, user, items: slate.slots.iter().map(|slot| slot.item).collect() })
    }
}

#[derive(Default)]
pub(super) struct RecentPages {
    /// By rising token.
    pages: VecDeque<Page>,
    size: usize,
}

impl RecentPages {
    pub fn push(&mut self, page: Page) {
        self.size += OVERHEAD + page.items.len();
        self.pages.push_back(page);
        while self.size > REMEMBERED
            && let Some(oldest) = self.pages.pop_front()
        {
            self.size -= OVERHEAD + oldest.items.len();
        }
    }

    pub fn get(&self, token: i64) -> Option<Page> {
        self.pages.binary_search_by_key(&token, |page| page.token).ok().map(|at| self.pages[at].clone())
    }

    /// Takes the names of erased users off their pages.
    pub fn anonymise(&mut self, is_erased: impl Fn(&UserKey) -> bool) {
        self.pages.iter_mut().for_each(|page| _ = page.user.take_if(|user| is_erased(user)));
    }
}
