//! What forgetting takes out.

use serde::Serialize;

/// What [`Engine::forget`](crate::Engine::forget) took out, or would.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Forgotten {
    /// How many events.
    pub events: usize,
    /// How many users and sessions those events were of.
    pub users: usize,
    /// How many recommendations, with all their impressions.
    pub recommendations: usize,
    /// How many clicks on other recommendations, which stay with a skip in their place.
    pub clicks: usize,
}

impl From<&forage_store::Forgotten> for Forgotten {
    fn from(forage_store::Forgotten { events, slates, clicks }: &forage_store::Forgotten) -> Self {
        let users = events.chunk_by(|a, b| a.user == b.user).count();
        Self { events: events.len(), users, recommendations: slates.len(), clicks: clicks.len() }
    }
}
