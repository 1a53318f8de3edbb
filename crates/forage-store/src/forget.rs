//! Taking back events that should never have been sent, such as a bot's or a test's.

use std::collections::BTreeSet;

use forage_data::{ATTRIBUTION_WINDOW, ItemId, KindId, MINUTE, Millis, Outcome, Slate, Step, UserId};

use crate::db::Cell;
use crate::packed::{Record, unpack};
use crate::slates::read_slate;
use crate::{Result, SlateId, Store, Stored, Transaction, session_number};

/// Which events to forget: those that meet every condition given. With none, that is all of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// Events of this time or later. An event without a time is in no span.
    pub since: Option<Millis>,
    /// Events before this time.
    pub until: Option<Millis>,
    /// Events of this type. The types `impression` and `skip` select slates, and no events.
    pub kind: Option<String>,
    /// Events on this item.
    pub item: Option<String>,
    /// Events of this user.
    pub user: Option<String>,
    /// Events in this session, whether or not it has been merged into a user.
    pub session: Option<String>,
}

/// What a [`Selection`] takes out of the store.
#[derive(Debug, Default)]
pub struct Forgotten {
    /// By user, and then in order of arrival.
    pub events: Vec<Stored>,
    /// The slates that go whole. Only a selection that names no item, and no type of event, has any.
    pub slates: Vec<(SlateId, Slate)>,
    /// The clicks on slates that stay, which no remaining like accounts for. Each becomes a skip.
    pub clicks: Vec<UndoneClick>,
}

/// An impression whose click is forgotten.
#[derive(Debug)]
pub struct UndoneClick {
    /// The slate's id.
    pub id: SlateId,
    /// The slate as it was.
    pub slate: Slate,
    /// The impression's index in it.
    pub slot: usize,
}

/// A selection with its names looked up. `Some(None)` is a name that the store does not have, and matches nothing.
struct Filter<'a> {
    selection: &'a Selection,
    kind: Option<Option<KindId>>,
    item: Option<Option<ItemId>>,
    user: Option<Option<UserId>>,
    session: Option<u32>,
    /// The session's stand-in user, while it has not been merged.
    stand_in: Option<Option<UserId>>,
    takes_slates: bool,
}

impl<'a> Filter<'a> {
    fn new(store: &Store, selection: &'a Selection) -> Result<Self> {
        let Selection { kind, item, user, session, .. } = selection;
        let (kind, rules) = (kind.as_deref().map(str::to_lowercase), store.event_rules()?);
        Ok(Self {
            selection,
            kind: kind.as_deref().map(|name| store.find_kind(name)).transpose()?,
            item: item.as_deref().map(|name| store.find_item(name)).transpose()?,
            user: user.as_deref().map(|name| store.find_user(name)).transpose()?,
            session: session.as_deref().map(|name| session_number(Some(name))),
            stand_in: session.as_deref().map(|name| store.find_session(name)).transpose()?,
            takes_slates: item.is_none() && kind.is_none_or(|kind| rules.meaning(&kind).shown_as().is_some()),
        })
    }

    fn is_in_span(&self, time: Millis) -> bool {
        let Selection { since, until, .. } = *self.selection;
        since.is_none_or(|since| time != 0 && time >= since) && until.is_none_or(|until| time != 0 && time < until)
    }

    fn takes_event(&self, user: UserId, step: &Step) -> bool {
        self.is_in_span(step.time)
            && self.kind.is_none_or(|kind| kind == Some(step.kind))
            && self.item.is_none_or(|item| item == Some(step.item))
            && self.user.is_none_or(|wanted| wanted == Some(user))
            && self.session.is_none_or(|session| session == step.session)
    }

    /// A slate does not say in which session it was shown, so those of a merged session stay.
    fn takes_slate(&self, slate: &Slate) -> bool {
        let is_theirs =
            |owner: Option<Option<UserId>>| owner.is_none_or(|owner| owner.is_some() && owner == slate.user);
        self.takes_slates && self.is_in_span(slate.time) && is_theirs(self.user) && is_theirs(self.stand_in)
    }
}

impl Store {
    /// What [`Transaction::forget`] would take out. Unless the selection names a user, it scans every event.
    pub fn select(&self, selection: &Selection) -> Result<Forgotten> {
        self.snapshot(|| self.select_with(&Filter::new(self, selection)?))
    }

    fn select_with(&self, filter: &Filter) -> Result<Forgotten> {
        let mut users = BTreeSet::from_iter(filter.user.flatten());
        if filter.user.is_none() {
            self.for_each_run(|row| {
                let user = UserId(row.get(0)?);
                if unpack::<Record>(row, 1)?.any(|record| filter.takes_event(user, &record.step)) {
                    users.insert(user);
                }
                Ok(())
            })?;
        }
        let mut forgotten = Forgotten::default();
        for user in users {
            let (gone, kept): (Vec<_>, Vec<_>) =
                self.arrivals(user)?.into_iter().partition(|event| filter.takes_event(user, &event.step));
            let (gone_likes, kept_likes) = (Likes::among(&gone), Likes::among(&kept));
            for (id, slate) in self.slates_of(user, usize::MAX)?.iter().filter(|(_, slate)| !filter.takes_slate(slate))
            {
                for (index, slot) in slate.slots.iter().enumerate().filter(|(_, slot)| slot.outcome == Outcome::Clicked)
                {
                    if gone_likes.answer(slot.item, slate.time) && !kept_likes.answer(slot.item, slate.time) {
                        forgotten.clicks.push(UndoneClick { id: *id, slate: slate.clone(), slot: index });
                    }
                }
            }
            forgotten.events.extend(gone);
        }
        match filter.user.or(filter.stand_in) {
            _ if !filter.takes_slates => {}
            Some(None) => {}
            Some(Some(user)) => forgotten.slates = self.slates_of(user, usize::MAX)?,
            None => self.scan("SELECT * FROM slates ORDER BY id", |row| {
                forgotten.slates.extend(Some(read_slate(row)?).filter(|(_, slate)| filter.takes_slate(slate)));
                Ok(())
            })?,
        }
        forgotten.slates.retain(|(_, slate)| filter.takes_slate(slate));
        Ok(forgotten)
    }
}

/// Some of one user's likes, by item and time.
struct Likes(BTreeSet<(ItemId, Millis)>);

impl Likes {
    fn among(events: &[Stored]) -> Self {
        Self(
            events
                .iter()
                .filter(|event| event.step.is_like())
                .map(|event| (event.step.item, event.step.time))
                .collect(),
        )
    }

    /// Whether one of them could be the click on an item that was `shown` at this time. Clocks may differ a little.
    fn answer(&self, item: ItemId, shown: Millis) -> bool {
        let window = (item, shown.saturating_sub(MINUTE))..=(item, shown.saturating_add(ATTRIBUTION_WINDOW));
        self.0.range(window).next().is_some()
    }
}

impl Transaction<'_> {
    /// Removes the selected events with their ids, so that they can be sent again as they should have been, and the
    /// slates and clicks that go with them. It counts as an erasure. Users and items keep their names.
    pub fn forget(&self, selection: &Selection) -> Result<Forgotten> {
        let filter = Filter::new(self, selection)?;
        let forgotten = self.select_with(&filter)?;
        let mut emptied = Vec::new();
        for events in forgotten.events.chunk_by(|a, b| a.user == b.user) {
            let user = events[0].user;
            let mut kept = self.records(user)?;
            kept.retain(|record| !filter.takes_event(user, &record.step));
            self.replace_records(user, &kept)?;
            emptied.extend(kept.is_empty().then_some(user));
        }
        self.count_events(-(forgotten.events.len() as i64))?;
        self.remove_keys(&forgotten.events, &emptied)?;
        self.note_removal(&forgotten.events)?;

        let ids: Vec<Cell> = forgotten.slates.iter().map(|(id, _)| Cell::Integer(id.0)).collect();
        self.execute_in("DELETE FROM slates WHERE id IN (", &ids)?;
        for clicks in forgotten.clicks.chunk_by(|a, b| a.id == b.id) {
            let mut slate = clicks[0].slate.clone();
            clicks.iter().for_each(|click| slate.slots[click.slot].outcome = Outcome::Skipped);
            self.update_slate(clicks[0].id, &slate)?;
        }
        self.forget_totals(&forgotten)?;
        Ok(forgotten)
    }
}
