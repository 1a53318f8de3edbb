//! Several rows in one call.

use std::sync::Arc;

use super::Recommender;
use crate::api::{Recommendation, Request, Result};
use crate::users::User;

impl Recommender {
    pub fn recommend_page(&self, rows: &[Request]) -> Result<Vec<Recommendation>> {
        let users = &self.replica.caught_up()?.users;
        self.page_for(rows.iter().cloned(), |request| users.context(request))
    }

    /// As [`recommend_from_memory`](Self::recommend_from_memory) is to one row.
    pub fn recommend_page_from_memory(&self, rows: &[Request]) -> Result<Vec<Recommendation>> {
        self.page_for(rows.iter().map(super::unlearned), |request| Ok(self.replica.users.remembered(request).into()))
    }

    /// Every row is chosen before any is recorded, so one that is refused leaves no other logged as shown.
    fn page_for(
        &self,
        rows: impl Iterator<Item = Request>,
        find_user: impl Fn(&Request) -> Result<Arc<User>>,
    ) -> Result<Vec<Recommendation>> {
        let (arms, mut slates, mut chosen) = (self.replica.arms.get(), Vec::<Recommendation>::new(), Vec::new());
        for mut row in rows {
            row.exclude.extend(slates.iter().flat_map(|slate| &slate.items).map(|pick| pick.item.clone()));
            self.when_resolved(&row, |request, moment, earlier| {
                let (user, plan) = (find_user(request)?, self.replica.ranker.plan(request, &arms)?);
                let choice = self.choose(request, &user, moment, plan, earlier)?;
                slates.push(self.replica.ranker.answer(&choice, request, &user, plan, None));
                chosen.push((request.clone(), user, choice, plan));
                Ok(())
            })?;
        }
        for (slate, (request, user, choice, plan)) in slates.iter_mut().zip(chosen) {
            slate.id = self.record(&request, &user, &choice, plan);
        }
        Ok(slates)
    }
}
