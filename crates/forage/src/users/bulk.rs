//! Reading the users of a batch.

use std::sync::Arc;

use forage_store::Store;

use super::feedback::StoredFeedback;
use super::{User, UserCache, UserFeedback};
use crate::api::{Result, UserKey};

impl UserCache {
    /// Each key's user. Those who are not cached are read in one transaction, since starting one takes longer than a
    /// user's queries do, and with their feedback if that is wanted. They stay out of the cache, or a batch would push
    /// out the users who are active.
    pub fn get_many(&self, keys: &[UserKey], wants_feedback: bool) -> Result<Vec<(Arc<User>, Option<UserFeedback>)>> {
        let cached = Vec::from_iter(keys.iter().map(|key| self.users.get(&self.cached_id(key)?)));
        let read = |store: &Store, key: &UserKey| {
            let Some(id) = key.find(store)? else { return Ok(None) };
            let feedback = wants_feedback.then(|| StoredFeedback::read(store, id)).transpose()?;
            Ok(Some((id, store.events_of(id)?, feedback)))
        };
        let missing = keys.iter().zip(&cached).filter(|(_, user)| user.is_none());
        let read_all = |store: &Store| missing.map(|(key, _)| read(store, key)).collect::<Result<Vec<_>>>();
        let mut stored = self.storage.read(|store| store.snapshot(|| read_all(store)))?.into_iter();
        let complete = |cached: Option<Arc<User>>| {
            let Some((id, events, feedback)) = cached.is_none().then(|| stored.next()?).flatten() else {
                return Ok((cached.unwrap_or_default(), None));
            };
            let user = self.deeds(&events).into_user(id);
            let feedback = feedback.map(|stored| self.with_acquaintances(&user, self.feedback_from(&user, stored)?));
            Ok((user, feedback.transpose()?))
        };
        cached.into_iter().map(complete).collect()
    }
}
