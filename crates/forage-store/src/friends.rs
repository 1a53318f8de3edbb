//! The directed graph of friends.

use std::collections::BTreeMap;

use forage_data::{Friendship, UserId};

use crate::db::{Cell, ToCell, sql_limit};
use crate::{Owner, Result, Store, Transaction};

/// That `user` follows `friend`.
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub user: UserId,
    pub friend: UserId,
    pub weight: Option<f32>,
}

impl Store {
    /// Up to `limit` of a user's friends, highest weight first. An edge with no weight ranks as one of weight 1.
    pub fn friends_of(&self, user: UserId, limit: usize) -> Result<Vec<(UserId, Option<f32>)>> {
        let sql = "SELECT friend_id, weight FROM friends WHERE user_id = ?1
                   ORDER BY coalesce(weight, 1) DESC, friend_id LIMIT ?2 + 0";
        self.collect(sql, (user.0, sql_limit(limit)), |row| Ok((UserId(row.get(0)?), row.get(1)?)))
    }
}

impl Transaction<'_> {
    /// Adds edges, or replaces their weights, and returns each edge's user. Unknown people become users, unless they
    /// were deleted and have sent no event since. Their edges are dropped, as self-loops are.
    pub fn put_friends(&self, friendships: &[Friendship]) -> Result<Vec<UserId>> {
        let ends = Vec::from_iter(friendships.iter().map(|edge| [Owner::User(&edge.user), Owner::User(&edge.friend)]));
        let are_gone = self.are_gone(ends.as_flattened())?;
        let all = ends.into_iter().zip(friendships).zip(are_gone.chunks(2));
        let kept = all.filter(|((ends, _), are_gone)| ends[0] != ends[1] && *are_gone == [false; 2]);
        let (ends, weights): (Vec<_>, Vec<_>) = kept.map(|((ends, edge), _)| (ends, edge.weight)).unzip();
        let ids = self.intern_owners(ends.as_flattened())?;
        // The last of equal edges stands.
        let edges = BTreeMap::from_iter(ids.as_chunks().0.iter().zip(weights));
        self.put_edges(&Vec::from_iter(edges.into_iter().map(|(&[user, friend], weight)| Edge {
            user,
            friend,
            weight,
        })))?;
        Ok(ids.into_iter().step_by(2).collect())
    }

    /// Adds or reweighs edges, no two of which have the same ends. Returns how many were not stored just so already.
    pub(crate) fn put_edges(&self, edges: &[Edge]) -> Result<usize> {
        let cells: Vec<Cell> =
            edges.iter().flat_map(|edge| [edge.user.0.cell(), edge.friend.0.cell(), edge.weight.cell()]).collect();
        let clause = "ON CONFLICT (user_id, friend_id) DO UPDATE SET weight = excluded.weight
                      WHERE friends.weight IS DISTINCT FROM excluded.weight";
        self.count_upserted("friends", clause, 3, &cells)
    }

    /// Removes one direction of a friendship, if it is there.
    pub fn remove_friend(&self, user: UserId, friend: UserId) -> Result<()> {
        self.execute("DELETE FROM friends WHERE user_id = ?1 AND friend_id = ?2", (user.0, friend.0))?;
        Ok(())
    }
}
