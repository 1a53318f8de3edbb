//! A real log, reduced to what worlds are built from.

use foldhash::{HashMap, HashSet};
use forage_data::{Fields, ItemId, Millis, Outcome, Slate, UserId};
use forage_store::Store;
use rand::seq::SliceRandom;

use super::Result;
use super::worlds::Random;

/// Who likes what, who follows whom, and what was shown. Users and items are indices.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// Each item's metadata.
    pub(super) items: Vec<Fields>,
    /// Each user's liked items, once each, in the order of first liking.
    pub(super) likes: Vec<Vec<u32>>,
    /// The other items that each user has an event with: those that they rated low or returned.
    pub(super) dislikes: Vec<Vec<u32>>,
    /// Every like that has a time, repeats included, oldest first.
    pub(super) timeline: Vec<TimedLike>,
    /// Each user's friends, with any starting weights.
    pub(super) friends: Vec<Vec<(u32, Option<f32>)>>,
    /// Oldest first.
    pub(super) lists: Vec<ImpressionList>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct TimedLike {
    pub user: u32,
    pub item: u32,
    pub time: Millis,
}

/// Items that a known user was shown together, at least one of which they clicked.
#[derive(Clone, Debug)]
pub(super) struct ImpressionList {
    pub user: u32,
    pub time: Millis,
    pub shown: Vec<u32>,
    pub clicked: Vec<u32>,
}

impl Log {
    /// All that `store` holds. Low ratings and returns are not likes.
    pub fn read(store: &Store) -> Result<Self> {
        let (mut likes, mut dislikes, mut timeline) = (Vec::new(), Vec::new(), Vec::new());
        for (user, history) in (0..).zip(store.sequences()?.iter()) {
            let liked = || history.iter().filter(|step| step.is_like());
            let own = distinct(liked().map(|step| step.item.0));
            let met = distinct(own.iter().copied().chain(history.iter().map(|step| step.item.0)));
            dislikes.push(met[own.len()..].to_vec());
            likes.push(own);
            let timed = liked().filter(|step| step.time != 0);
            timeline.extend(timed.map(|step| TimedLike { user, item: step.item.0, time: step.time }));
        }
        timeline.sort_by_key(|like| like.time);
        let mut friends = Vec::with_capacity(likes.len());
        for user in 0..likes.len() as u32 {
            let edges = store.friends_of(UserId(user), usize::MAX)?;
            friends.push(edges.into_iter().map(|(friend, weight)| (friend.0, weight)).collect());
        }
        let lists = impression_lists(store)?;
        let items = store.items_from(ItemId(0))?.into_iter().map(|item| item.fields).collect();
        Ok(Self { items, likes, dislikes, timeline, friends, lists })
    }

    /// The log with only the items that have `least_likes`, and with users, items and each list in a random order.
    ///
    /// Ids are given out in order of first appearance, so a policy that broke ties by id would favour the popular.
    pub(super) fn shuffled(&self, least_likes: usize, random: &mut Random) -> Self {
        let mut counts = vec![0; self.items.len()];
        self.likes.iter().flatten().for_each(|&item| counts[item as usize] += 1);
        let (items, new_item) = permutation(self.items.len(), |item| counts[item] >= least_likes, random);
        let (users, new_user) = permutation(self.likes.len(), |_| true, random);
        let renumber = |items: &[u32]| items.iter().filter_map(|&item| new_item[item as usize]).collect::<Vec<_>>();
        let edge = |&(friend, weight): &(u32, Option<f32>)| Some((new_user[friend as usize]?, weight));
        let list = |list: &ImpressionList| {
            let mut shown = renumber(&list.shown);
            shown.shuffle(random);
            Some(ImpressionList {
                user: new_user[list.user as usize]?,
                shown,
                clicked: renumber(&list.clicked),
                ..*list
            })
        };
        let timed = |like: &TimedLike| {
            Some(TimedLike { user: new_user[like.user as usize]?, item: new_item[like.item as usize]?, ..*like })
        };
        let dislikes = |user: usize| self.dislikes.get(user).map(|items| renumber(items)).unwrap_or_default();
        Self {
            dislikes: users.iter().map(|&user| dislikes(user)).collect(),
            timeline: self.timeline.iter().filter_map(timed).collect(),
            items: items.iter().map(|&item| self.items[item].clone()).collect(),
            likes: users.iter().map(|&user| renumber(&self.likes[user])).collect(),
            friends: users.iter().map(|&user| self.friends[user].iter().filter_map(edge).collect()).collect(),
            lists: self.lists.iter().filter_map(list).collect(),
        }
    }
}

/// The lists that offered a choice and had a click. Rows of one item each are a list if they share a user and a time.
fn impression_lists(store: &Store) -> Result<Vec<ImpressionList>> {
    let (mut lists, mut places) = (Vec::new(), HashMap::default());
    for (_, Slate { user, time, slots, .. }) in store.slates_after(None, usize::MAX)? {
        let Some(UserId(user)) = user else { continue };
        let is_row = slots.len() == 1 && time != 0;
        let at = if is_row { *places.entry((user, time)).or_insert(lists.len()) } else { lists.len() };
        if at == lists.len() {
            lists.push(ImpressionList { user, time, shown: Vec::new(), clicked: Vec::new() });
        }
        lists[at].shown.extend(slots.iter().map(|slot| slot.item.0));
        lists[at].clicked.extend(slots.iter().filter(|slot| slot.outcome == Outcome::Clicked).map(|slot| slot.item.0));
    }
    for ImpressionList { shown, clicked, .. } in &mut lists {
        (*shown, *clicked) = (distinct(shown.drain(..)), distinct(clicked.drain(..)));
    }
    lists.retain(|list| list.shown.len() > 1 && !list.clicked.is_empty());
    lists.sort_by_key(|list| list.time);
    Ok(lists)
}

fn distinct(items: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut seen = HashSet::default();
    items.filter(|&item| seen.insert(item)).collect()
}

/// The kept indices in a random order, and the place of each index in that order.
fn permutation(count: usize, keep: impl Fn(usize) -> bool, random: &mut Random) -> (Vec<usize>, Vec<Option<u32>>) {
    let mut order: Vec<usize> = (0..count).filter(|&index| keep(index)).collect();
    order.shuffle(random);
    let mut places = vec![None; count];
    (0..).zip(&order).for_each(|(place, &index)| places[index] = Some(place));
    (order, places)
}

#[cfg(test)]
mod tests {
    use forage_data::Slot;

    use super::*;

    #[test]
    fn rows_of_one_moment_are_one_list_and_a_lone_row_is_none() {
        let row = |(time, item, outcome)| {
            let slots = vec![Slot { item: ItemId(item), outcome, ..Slot::default() }];
            Slate { user: Some(UserId(0)), time, slots, ..Slate::default() }
        };
        let mut store = Store::in_memory().unwrap();
        store
            .transaction(|tx| {
                tx.add_slates(&[(1, 7, Outcome::Skipped), (2, 8, Outcome::Clicked), (1, 9, Outcome::Clicked)].map(row))
            })
            .unwrap();
        let lists = impression_lists(&store).unwrap();
        assert_eq!(Vec::from_iter(lists.into_iter().map(|list| (list.shown, list.clicked))), [(vec![7, 9], vec![9])]);
    }
}
