//! Telling the likes that vouch for an item from those that anybody could send in any number.
//!
//! An item's backers are the different users who liked it and some other item too. A bot without cookies makes a new
//! visitor of every click, and a monitor repeats one click all day. Neither adds more than one backer.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use forage_data::{ItemId, UserId};

/// How many of the newest users are followed live. Older ones are presumed to have liked something.
const FOLLOWED_USERS: usize = 1 << 20;
/// The size of the table of recent likes. A repeat counts again once about this many other likes have come between.
const RECENT_LIKES: usize = 1 << 16;

#[derive(Clone, Copy, Default, PartialEq)]
enum Liked {
    #[default]
    Nothing,
    Only(ItemId),
    Several,
}

/// Follows a stream of likes in bounded memory, without reading anybody's history.
#[derive(Clone, Default)]
pub(crate) struct Backers {
    /// What each user from `first` on has liked.
    users: VecDeque<Liked>,
    first: usize,
    /// Whether the stream is a whole log, in which users come in any order and none may be presumed.
    is_whole: bool,
    /// A direct-mapped set of the hashes of users with the items that they liked.
    recent: Vec<u32>,
}

impl Backers {
    pub fn of_whole_log() -> Self {
        Self { is_whole: true, ..Self::default() }
    }

    /// Presumes that the first `users` have liked something, as after their events were counted from the store.
    pub fn presume(&mut self, users: usize) {
        let passed = users.saturating_sub(self.first);
        self.users.drain(..passed.min(self.users.len()));
        self.first += passed;
    }

    /// The items that gain a backer by this like. A user's first item gains one when they like a second.
    pub fn like(&mut self, user: UserId, item: ItemId) -> impl Iterator<Item = ItemId> + use<> {
        if !self.is_whole {
            self.presume((user.index() + 1).saturating_sub(FOLLOWED_USERS));
        }
        let is_new = self.note(user, item);
        let mut presumed = Liked::Several;
        let liked = user.index().checked_sub(self.first).map_or(&mut presumed, |at| {
            self.users.resize(self.users.len().max(at + 1), Liked::Nothing);
            &mut self.users[at]
        });
        let (gained, now) = match *liked {
            Liked::Nothing => ([None, None], Liked::Only(item)),
            Liked::Only(first) if first == item => ([None, None], *liked),
            Liked::Only(first) => ([Some(first), Some(item)], Liked::Several),
            Liked::Several => ([is_new.then_some(item), None], *liked),
        };
        *liked = now;
        gained.into_iter().flatten()
    }

    /// Remembers a like, and says whether it is not a repeat of a recent one.
    fn note(&mut self, user: UserId, item: ItemId) -> bool {
        self.recent.resize(RECENT_LIKES, 0);
        let hash = FixedState::default().hash_one((user, item));
        let tag = (hash >> 32) as u32 | 1;
        std::mem::replace(&mut self.recent[hash as usize % RECENT_LIKES], tag) != tag
    }
}
