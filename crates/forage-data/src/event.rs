//! What a user did, and whom they know.

use std::num::NonZeroU16;

use crate::{Fields, Millis};

/// The type of an event that names none.
pub const DEFAULT_KIND: &str = "click";

/// One thing that a user did, with its ids as text.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// Without a user, the event belongs to a stand-in user for its session.
    pub user: Option<String>,
    /// The visit or order.
    pub session: Option<String>,
    /// The item's id.
    pub item: String,
    /// The event's type, such as `click` or `purchase`.
    pub kind: String,
    /// A rating or a quantity.
    pub value: Option<f32>,
    /// The money that a purchase paid or a refund gave back, for all of its quantity.
    pub amount: Option<f64>,
    /// When it happened, if not now.
    pub time: Option<Millis>,
    /// An event sent twice with one id counts once.
    pub id: Option<String>,
    /// The id of the recommendation that it answers.
    pub recommendation: Option<i64>,
    /// Where in the application it happened. It narrows the slates that it may answer.
    pub placement: Option<String>,
    /// For an `impression` or `skip` of the application's own choosing, its position in the row, counted from 1.
    pub position: Option<NonZeroU16>,
    /// The visitor's circumstances, such as their country. It is stored as their latest context.
    pub context: Fields,
    /// False for a low rating or a return: the user has seen the item, but the event is no like.
    pub liked: bool,
}

impl Default for Event {
    fn default() -> Self {
        Self {
            user: None,
            session: None,
            item: String::new(),
            kind: DEFAULT_KIND.to_owned(),
            value: None,
            amount: None,
            time: None,
            id: None,
            recommendation: None,
            placement: None,
            position: None,
            context: Fields::new(),
            liked: true,
        }
    }
}

/// A directed edge: `user` follows or trusts `friend`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Friendship {
    /// Who follows.
    pub user: String,
    /// Who is followed.
    pub friend: String,
    /// How strong the tie is.
    pub weight: Option<f32>,
}
