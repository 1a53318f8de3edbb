//! Listing the users, and what is kept of each.

use forage_data::UserId;

use crate::analytics::LoggedSlate;
use crate::api::{Error, History, PastEvent, RecommendationId, Result, UserKey};
use crate::replica::Replica;

/// One page of the catalogue.
#[derive(Clone, Debug, PartialEq)]
pub struct ItemPage {
    /// In the order in which they arrived.
    pub items: Vec<forage_data::Item>,
    /// How many there are on all pages.
    pub total: usize,
    /// What to pass for the next page. `None` on the last.
    pub cursor: Option<usize>,
}

pub(crate) fn items(replica: &Replica, cursor: usize, limit: usize) -> Result<ItemPage> {
    let (catalog, total) = (&replica.caught_up()?.catalog, replica.catalog.len());
    let end = cursor.saturating_add(limit).min(total);
    let items = (cursor..end).map(|item| catalog.read().entry(forage_data::ItemId(item as u32)).to_item()).collect();
    Ok(ItemPage { items, total, cursor: (end < total).then_some(end) })
}

pub(crate) fn users(replica: &Replica) -> Result<Vec<UserKey>> {
    replica.storage.read(|store| Ok(store.identities()?.into_iter().map(UserKey::from).collect()))
}

pub(crate) fn latest_users(replica: &Replica, limit: usize) -> Result<Vec<UserKey>> {
    replica.storage.read(|store| {
        let newest = (0..store.user_count()? as u32).rev();
        newest
            .filter_map(|user| store.identity(UserId(user)).transpose())
            .take(limit)
            .map(|key| Ok(key?.into()))
            .collect()
    })
}

pub(crate) fn identify(replica: &Replica, id: &str) -> Result<Option<UserKey>> {
    for key in [UserKey::User, UserKey::Session].map(|sort| sort(id.to_owned())) {
        if replica.users.id(&key)?.is_some() {
            return Ok(Some(key));
        }
    }
    Ok(None)
}

pub(crate) fn logged_slate(
    replica: &Replica,
    RecommendationId(token): RecommendationId,
) -> Result<Option<LoggedSlate>> {
    replica.impressions.await_slate(token, replica.settings.clock.now())?;
    replica.report(|store| {
        let Some((_, slate)) = store.find_slate(token)? else { return Ok(None) };
        replica.extend_catalog(store)?;
        LoggedSlate::read(store, &replica.catalog, slate)
    })
}

pub(crate) fn slates_of(replica: &Replica, key: &UserKey, limit: usize) -> Result<Vec<LoggedSlate>> {
    replica.report(|store| {
        let slates = key.find(store)?.map(|user| store.slates_of(user, limit)).transpose()?.unwrap_or_default();
        replica.extend_catalog(store)?;
        slates
            .into_iter()
            .rev()
            .filter_map(|(_, slate)| LoggedSlate::read(store, &replica.catalog, slate).transpose())
            .collect()
    })
}

pub(crate) fn events_of(replica: &Replica, key: &UserKey, cursor: Option<usize>, limit: usize) -> Result<History> {
    let unknown = || Error::Unknown { field: key.field(), what: key.field(), id: key.text().to_owned() };
    let id = replica.caught_up()?.users.id(key)?.ok_or_else(unknown)?;
    let events = replica.storage.read(|store| {
        let events = store.events_of(id)?;
        replica.extend_catalog(store).map(|()| events)
    })?;
    // A cursor names an event by its order of arrival. An offset would shift when a late event lands before it.
    let find = |cursor| events.iter().position(|&(arrival, _)| arrival == cursor).map(|at| at + 1);
    let no_such = || Error::Unknown { field: "cursor", what: "cursor", id: cursor.unwrap_or(0).to_string() };
    let rest = &events[cursor.map_or(Some(0), find).ok_or_else(no_such)?..];
    let page = &rest[..limit.min(rest.len())];
    let (types, items) = (replica.catalog.types(), replica.catalog.read());
    let named = page
        .iter()
        .map(|(_, event)| PastEvent {
            item: items.name(event.step.item),
            kind: types.names()[event.step.kind.index()].clone(),
            value: event.value,
            amount: event.amount,
            time: event.step.time,
            liked: event.step.is_like(),
        })
        .collect();
    let cursor = page.last().filter(|_| page.len() < rest.len()).map(|&(arrival, _)| arrival);
    drop(items);
    let attributes = replica.storage.read(|store| Ok(store.user_attributes(id)?))?;
    Ok(History { attributes, events: named, total: events.len(), cursor })
}
