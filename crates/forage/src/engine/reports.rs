//! Reports and experiments.

use forage_data::Millis;
use forage_store::Grouping;

use super::Engine;
use crate::analytics::{Activity, Experiment, GroupReport, Intake, ItemGroup, ItemReport, LoggedSlate, Span, StatsRow};
use crate::api::{Arm, RecommendationId, Result, Status, UserKey};
use crate::serving;

/// Reports.
impl Engine {
    /// Its counts, models and health.
    pub fn status(&self) -> Result<Status> {
        self.scheduler.status()
    }

    /// The `span` of time up to `now`, in at most about `periods` periods. Totals are kept for 31 days.
    pub fn activity(&self, now: Millis, span: Millis, periods: usize) -> Activity {
        self.parts().replica.metrics.activity(now, span, periods)
    }

    /// What is known of one item at the time `now`.
    pub fn item_report(&self, item: &str, now: Millis) -> Option<ItemReport> {
        let replica = &self.parts().replica;
        replica.catalog.find(item).map(|item| replica.metrics.item_report(item, now))
    }

    /// How many items a group has at the time `now`, with the `n` most clicked.
    pub fn group_report(&self, group: ItemGroup, now: Millis, n: usize) -> GroupReport {
        self.parts().replica.metrics.group_report(group, now, n)
    }

    /// The first `n` items whose id or title has this text, whatever its case. Hidden ones are among them.
    pub fn search_items(&self, text: &str, now: Millis, n: usize) -> Vec<ItemReport> {
        self.parts().replica.metrics.search(text, now, n)
    }

    /// What was served and what it earned in the last `span`, in the order of the rows' names.
    pub fn stats(&self, span: Span, by: Grouping) -> Result<Vec<StatsRow>> {
        self.current.with(|parts| parts.replica.stats(span, by, true))
    }

    /// The same with `users` left at 0, in a time that does not grow with their number.
    pub fn totals(&self, span: Span, by: Grouping) -> Result<Vec<StatsRow>> {
        self.current.with(|parts| parts.replica.stats(span, by, false))
    }

    /// The live events that this process has taken in, and what was odd about them.
    pub fn intake(&self) -> Intake {
        self.parts().replica.metrics.intake()
    }

    /// A slate that was served, for as long as the log keeps it.
    pub fn logged_slate(&self, id: RecommendationId) -> Result<Option<LoggedSlate>> {
        self.current.with(|parts| serving::logged_slate(&parts.replica, id))
    }

    /// The last `limit` slates that a user or session was served, newest first.
    pub fn slates_of(&self, user: &UserKey, limit: usize) -> Result<Vec<LoggedSlate>> {
        self.current.with(|parts| serving::slates_of(&parts.replica, user, limit))
    }
}

/// Experiments.
impl Engine {
    /// Shares the users out among two or more arms, at once and on every replica, and returns the experiment's id.
    /// It is refused while another runs.
    pub fn start_experiment(&self, name: &str, arms: &[Arm]) -> Result<i64> {
        self.current.with(|parts| parts.replica.start_experiment(name, arms))
    }

    /// Ends an experiment, and keeps its results. Everybody is served by the engine's own policy again.
    pub fn stop_experiment(&self, id: i64) -> Result<()> {
        self.current.with(|parts| parts.replica.reschedule(|schedule| schedule.stop(id)))
    }

    /// The arms by which users are served now. There are none unless an experiment runs.
    pub fn arms(&self) -> Vec<Arm> {
        self.parts().replica.arms.get().to_vec()
    }

    /// The id and the name of every experiment, newest first.
    pub fn experiments(&self) -> Result<Vec<(i64, String)>> {
        self.current.with(|parts| parts.replica.experiment_names())
    }

    /// How the arms of the experiment with this id have done, or without one those of the latest.
    pub fn experiment(&self, id: Option<i64>) -> Result<Option<Experiment>> {
        self.current.with(|parts| parts.replica.experiment(id))
    }
}
