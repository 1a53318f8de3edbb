//! Experiments and reports, which live in the store.

use forage_data::{DAY, Millis};
use forage_store::{Grouping, Store};

use super::Replica;
use crate::analytics::{self, Experiment, Schedule, Span, StatsRow};
use crate::api::{Arm, Error, Result};
use crate::storage::{Change, Writer};

impl Replica {
    /// Changes which experiments there are, here and on every other replica.
    pub fn reschedule<T>(&self, change: impl FnOnce(&mut Schedule) -> Result<T>) -> Result<T> {
        let mut writer = self.writer();
        self.write_slates(&mut writer, self.impressions.take())?;
        writer.commit(|tx| {
            let mut schedule = Schedule { experiments: tx.experiments()?, now: self.settings.clock.now() };
            let result = change(&mut schedule)?;
            tx.set_experiments(&schedule.experiments)?;
            Ok((result, Change::Experiments))
        })
    }

    pub fn start_experiment(&self, name: &str, arms: &[Arm]) -> Result<i64> {
        let catalog = &self.caught_up()?.catalog;
        let mut scenarios = arms.iter().filter_map(|arm| arm.scenario.as_ref());
        if let Some(unknown) = scenarios.find(|name| !catalog.scenarios().stored.contains_key(*name)) {
            return Err(Error::invalid("arms", format!("name the scenario {unknown:?}, which is not stored")));
        }
        self.reschedule(|schedule| schedule.start(name, arms))
    }

    /// Makes the experiments agree with the arms in the settings. It writes only if they do not yet.
    pub fn follow_arms(&self) -> Result<()> {
        let stored = self.storage.read(|store| Ok(store.experiments()?))?;
        let mut schedule = Schedule { experiments: stored.clone(), now: self.settings.clock.now() };
        schedule.follow(&self.settings.arms);
        if schedule.experiments == stored {
            return Ok(());
        }
        self.reschedule(|schedule| {
            schedule.follow(&self.settings.arms);
            Ok(())
        })
    }

    /// Reads the store once the slates that wait here are in it.
    pub fn report<T>(&self, read: impl FnOnce(&Store) -> Result<T>) -> Result<T> {
        if self.impressions.has_unwritten() {
            self.flush_slates(&mut self.writer())?;
        }
        self.storage.read(read)
    }

    pub fn stats(&self, span: Span, by: Grouping, counts_users: bool) -> Result<Vec<StatsRow>> {
        self.report(|store| analytics::stats(store, span, by, self.settings.clock.now(), counts_users))
    }

    /// The ids and names of all experiments, newest first.
    pub fn experiment_names(&self) -> Result<Vec<(i64, String)>> {
        let stored = self.storage.read(|store| Ok(store.experiments()?))?.into_iter().rev();
        let former = self.metrics.former_experiment().map(|former| (former.id, former.name));
        Ok(stored.map(|experiment| (experiment.id, experiment.name)).chain(former).collect())
    }

    /// The experiment with this id, or the latest.
    pub fn experiment(&self, id: Option<i64>) -> Result<Option<Experiment>> {
        let is_meant = |other: i64| id.is_none_or(|id| id == other);
        let found = self.report(|store| {
            let stored = store.experiments()?.into_iter().rfind(|experiment| is_meant(experiment.id));
            stored.map(|experiment| analytics::results(store, &experiment)).transpose()
        })?;
        Ok(found.or_else(|| self.metrics.former_experiment().filter(|former| is_meant(former.id))))
    }

    /// Removes the totals that are too old at this time, once a day.
    pub(super) fn prune_totals(&self, writer: &mut Writer, time: Millis) -> Result<()> {
        if self.metrics.is_new_day(time / DAY) { writer.transaction(|tx| Ok(tx.prune_totals(time)?)) } else { Ok(()) }
    }
}
