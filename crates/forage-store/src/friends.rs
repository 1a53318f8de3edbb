//! The directed graph of friends.

use forage_data::{Friendship, UserId};

use crate::db::sql_limit;
use crate::names::Names;
use crate::{Result, Store, Transaction};

impl Store {
    /// Up to `limit` of a user's friends, highest weight first. An edge with no weight ranks as one of weight 1.
    pub fn friends_of(&self, user: UserId, limit: usize) -> Result<Vec<(UserId, Option<f32>)>> {
        let sql = "SELECT friend_id, weight FROM friends WHERE user_id = ?1
                   ORDER BY coalesce(weight, 1) DESC, friend_id LIMIT ?2 + 0";
        self.collect(sql, (user.0, sql_limit(limit)), |row| Ok((UserId(row.get(0)?), row.get(1)?)))
    }
}

impl Transaction<'_> {
    /// Adds edges, or replaces their weights. Unknown people become users, and self-loops are dropped. Returns
    /// each edge's user.
    pub fn put_friends(&self, friendships: &[Friendship]) -> Result<Vec<UserId>> {
        let mut users = Vec::new();
        for edge in friendships.iter().filter(|edge| edge.user != edge.friend) {
            let (user, friend) = (self.intern(Names::Users, &edge.user)?, self.intern(Names::Users, &edge.friend)?);
            let sql =
                "INSERT INTO friends VALUES (?1, ?2, ?3) ON CONFLICT (user_id, friend_id) DO UPDATE SET weight = ?3";
            self.execute(sql, (user, friend, edge.weight))?;
            users.push(UserId(user));
        }
        Ok(users)
    }

    /// Removes one direction of a friendship, if it is there.
    pub fn remove_friend(&self, user: UserId, friend: UserId) -> Result<()> {
        self.execute("DELETE FROM friends WHERE user_id = ?1 AND friend_id = ?2", (user.0, friend.0))?;
        Ok(())
    }
}
