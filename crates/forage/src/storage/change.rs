//! What a write changed, as plain data. Memory is brought up to date from this alone, here and on other replicas.

use foldhash::{HashMap, HashSet};
use forage_data::{ItemId, Millis, Outcome, Slate, Slot, Step, UserId};
use forage_store::{Erased, Forgotten, ItemRecord, SlateId};
use serde::{Deserialize, Serialize};

use crate::api::UserKey;

#[derive(Serialize, Deserialize)]
pub(crate) enum Change {
    /// Events or slates were stored.
    Activity(Activity),
    /// These items were added, or their fields replaced.
    Items(Vec<(ItemId, ItemRecord)>),
    /// These users' friends changed.
    Friends(Vec<UserId>),
    /// This many impressions of each of these users went unanswered for too long. Every replica works this out for
    /// itself, so it is never in the feed.
    TimedOut(Vec<(UserId, usize)>),
    Erased(Erasure),
    /// Events were forgotten. There may be very many, so they are not listed, and the likes are counted afresh.
    Retracted(Retraction),
    /// The stored scenarios changed.
    Scenarios,
    /// Anything about any user may have changed, as after an import or a gap in the feed.
    Everything,
    /// These users' attributes changed.
    Attributes(Vec<UserId>),
    /// An experiment was started or ended.
    Experiments,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Activity {
    /// The new events. Their weights are the store's: 1 for a like, and 0 otherwise.
    pub events: Vec<(UserId, Step)>,
    /// The keys that the write looked up, to be cached. A session that is not there, or is no longer, has `None`.
    /// They stay out of the feed, which would otherwise hold the names of users who are later deleted.
    #[serde(skip)]
    pub keys: HashMap<UserKey, Option<UserId>>,
    /// Whether the store holds no later write, as when a directory's own change is applied right after its commit.
    #[serde(skip)]
    pub is_latest: bool,
    pub logins: Vec<Login>,
    /// The users who have new slates.
    pub shown: HashSet<UserId>,
    /// The users whose impressions were answered.
    pub answered: Vec<UserId>,
    pub conversions: Vec<Conversion>,
}

/// An anonymous session was merged into a user.
#[derive(Serialize, Deserialize)]
pub(crate) struct Login {
    /// The session's name, which stays out of the feed as [`Activity::keys`] do.
    #[serde(skip)]
    pub name: Option<String>,
    pub session: UserId,
    pub user: UserId,
    /// How many events moved to the user.
    pub events: usize,
}

/// A like, such as a click or a purchase, that was attributed to an impression.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Conversion {
    pub slate: SlateId,
    pub served: Served,
    pub placement: String,
    /// The impression as it was before this like.
    pub slot: Slot,
    /// The weight of the event's type.
    pub reward: f32,
}

impl Conversion {
    /// Whether it is the impression's first like. A later one earns reward, but is no second click.
    pub fn is_click(&self) -> bool {
        self.slot.outcome != Outcome::Clicked
    }
}

/// When and to whom a slate was served.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Served {
    /// `None` for a slate that was imported or is the application's own, which the serving metrics leave out.
    pub time: Option<Millis>,
    pub user: UserId,
}

impl Served {
    pub fn of(slate: &Slate, now: Millis) -> Self {
        // Periods in the future, from a wrong clock, would push the real ones out of the time series.
        let is_ours = slate.token.is_some() && !slate.is_external();
        let time = is_ours.then(|| slate.time.min(now));
        Self { time, user: slate.user.unwrap_or_default() }
    }
}

/// What must be taken out of the counts when a user is erased. It has neither their name nor any time, since the feed
/// keeps it for a while.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Erasure {
    /// `None` if there was no such user.
    pub user: Option<UserId>,
    pub events: Vec<Step>,
    pub impressions: Vec<ErasedImpression>,
    /// Those who had the user as a friend.
    pub followers: Vec<UserId>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ErasedImpression {
    pub slate: SlateId,
    pub item: ItemId,
    pub was_clicked: bool,
}

impl ErasedImpression {
    fn new(slate: SlateId, slot: &Slot) -> Self {
        Self { slate, item: slot.item, was_clicked: slot.outcome == Outcome::Clicked }
    }

    fn all_of(slates: &[(SlateId, Slate)]) -> Vec<Self> {
        slates.iter().flat_map(|(id, slate)| slate.slots.iter().map(|slot| Self::new(*id, slot))).collect()
    }
}

/// What must be taken out of the counts of impressions when events are forgotten.
#[derive(Serialize, Deserialize)]
pub(crate) struct Retraction {
    /// Those of the slates that were removed.
    pub impressions: Vec<ErasedImpression>,
    /// Those that stay, but have lost their click.
    pub clicks: Vec<ErasedImpression>,
}

impl Retraction {
    pub fn new(Forgotten { slates, clicks, .. }: &Forgotten) -> Self {
        let clicks = clicks.iter().map(|click| ErasedImpression::new(click.id, &click.slate.slots[click.slot]));
        Self { impressions: ErasedImpression::all_of(slates), clicks: clicks.collect() }
    }
}

impl Erasure {
    pub fn new(user: UserId, Erased { events, slates, followers }: Erased) -> Self {
        let mut events: Vec<Step> = events.iter().map(|event| Step { time: 0, session: 0, ..event.step }).collect();
        events.sort_by_key(|step| step.item);
        Self { user: Some(user), events, impressions: ErasedImpression::all_of(&slates), followers }
    }
}
