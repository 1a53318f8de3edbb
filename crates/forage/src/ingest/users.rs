//! Writing friends and attributes, and erasing a user.

use std::time::Duration;

use forage_data::{Fields, Friendship};
use forage_store::Error as StoreError;

use crate::api::{Result, UserKey, usual_spelling};
use crate::replica::Replica;
use crate::storage::{Change, Erasure};

/// SQLite's write-ahead log cannot be emptied during a long read. That is waited out for half a minute, with writes
/// going on in the pauses.
const LOG_ATTEMPTS: usize = 60;
const LOG_PAUSE: Duration = Duration::from_millis(400);

pub(crate) fn put_friends(replica: &Replica, friendships: &[Friendship]) -> Result<()> {
    let respelled = |Friendship { user, friend, weight }: &Friendship| Friendship {
        user: usual_spelling(user),
        friend: usual_spelling(friend),
        weight: *weight,
    };
    let friendships = Vec::from_iter(friendships.iter().map(respelled));
    replica.commit(|tx| Ok(((), Change::Friends(tx.put_friends(&friendships)?))))
}

pub(crate) fn put_users(replica: &Replica, users: &[(String, Fields)]) -> Result<()> {
    replica.commit(|tx| {
        let keys = Vec::from_iter(users.iter().map(|(name, _)| UserKey::User(usual_spelling(name))));
        keys.iter().try_for_each(UserKey::check)?;
        let owners = Vec::from_iter(keys.iter().map(UserKey::owner));
        let present = owners.iter().zip(users).zip(tx.are_gone(&owners)?).filter(|(_, is_gone)| !is_gone);
        let (owners, attributes): (Vec<_>, Vec<_>) = present.map(|((&owner, user), _)| (owner, user.1.clone())).unzip();
        let updates = Vec::from_iter(tx.intern_owners(&owners)?.into_iter().zip(attributes));
        Ok(((), Change::Attributes(tx.put_user_attributes(&updates)?)))
    })
}

pub(crate) fn remove_friend(replica: &Replica, user: &str, friend: &str) -> Result<()> {
    replica.commit(|tx| {
        let edge = tx.find_user(user)?.zip(tx.find_user(friend)?);
        edge.map(|(user, friend)| tx.remove_friend(user, friend)).transpose()?;
        Ok(((), Change::Friends(Vec::from_iter(edge.map(|(user, _)| user)))))
    })
}

pub(crate) fn delete_user(replica: &Replica, key: &UserKey) -> Result<()> {
    let mut writer = replica.writer();
    replica.flush_slates(&mut writer)?;
    replica.impressions.anonymise(key);
    writer.commit(|tx| {
        let erasure = match key.find(tx)? {
            Some(user) => Erasure::new(user, tx.erase_user(user)?),
            None => tx.erase_stranger(key.owner()).map(|()| Erasure::default())?,
        };
        Ok(((), Change::Erased(erasure)))
    })?;
    // This is done for a name that is already gone too, so that a call that failed here can be repeated.
    for _ in 0..LOG_ATTEMPTS {
        match writer.empty_log() {
            Err(StoreError::Busy) => writer.give_way(LOG_PAUSE),
            emptied => return Ok(emptied?),
        }
    }
    Err(StoreError::Busy.into())
}
