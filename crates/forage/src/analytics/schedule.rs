//! Starting and stopping experiments. The store keeps them, and memory only the arms that are serving.

use std::sync::Arc;

use forage_data::Millis;
use forage_store::{Store, StoredArm, StoredExperiment};
use parking_lot::RwLock;

use super::experiment::Experiment;
use crate::api::{Arm, Error, Result, Settings};

/// The arms by which users are served now.
#[derive(Default)]
pub(crate) struct RunningArms(RwLock<Arc<[Arm]>>);

impl RunningArms {
    pub fn get(&self) -> Arc<[Arm]> {
        self.0.read().clone()
    }

    /// An experiment that a server's settings started is not for a program that opens its store without any.
    pub fn reload(&self, store: &Store, settings: &Settings) -> Result<()> {
        let is_ours = |latest: &StoredExperiment| !latest.follows_settings || !settings.arms.is_empty();
        let running = store.experiments()?.pop().filter(|latest| latest.ended.is_none() && is_ours(latest));
        *self.0.write() = running.as_ref().map(arms_of).transpose()?.unwrap_or_default().into();
        Ok(())
    }
}

fn arms_of(stored: &StoredExperiment) -> Result<Vec<Arm>> {
    stored.arms.iter().map(|arm| serde_json::from_str(&arm.definition).map_err(|_| Error::Damaged)).collect()
}

fn stored(arms: &[Arm]) -> Vec<StoredArm> {
    let definition = |arm| serde_json::to_string(arm).expect("it is plain data");
    arms.iter().map(|arm| StoredArm { name: arm.name.clone(), definition: definition(arm) }).collect()
}

/// One experiment's results.
pub(crate) fn results(store: &Store, experiment: &StoredExperiment) -> Result<Experiment> {
    let sums = store.arm_sums(experiment.id)?;
    let with_sums = |arm: Arm| {
        let own = sums.get(&arm.name).cloned().unwrap_or_default();
        (arm, own)
    };
    Ok(Experiment::judge(experiment, arms_of(experiment)?.into_iter().map(with_sums).collect()))
}

/// Every experiment, oldest first, as it is being changed.
pub(crate) struct Schedule {
    pub experiments: Vec<StoredExperiment>,
    pub now: Millis,
}

impl Schedule {
    /// Returns its id. Another must not be running, since ending that by accident could not be undone.
    pub fn start(&mut self, name: &str, arms: &[Arm]) -> Result<i64> {
        const LONGEST_NAME: usize = 200;
        Arm::check_all(arms).map_err(|error| match error {
            Error::Invalid { problem, .. } => Error::invalid("arms", format!("are wrong: an arm {problem}")),
            other => other,
        })?;
        if arms.len() < 2 {
            return Err(Error::invalid("arms", "must be two or more"));
        } else if name.len() > LONGEST_NAME {
            return Err(Error::invalid("name", format!("may have {LONGEST_NAME} bytes")));
        } else if let Some(running) = self.running() {
            return Err(Error::invalid(
                "arms",
                format!("cannot start while experiment {} runs; stop it first", running.id),
            ));
        }
        Ok(self.push(name, arms, false))
    }

    /// Ends an experiment for good. One that has ended stays as it is.
    pub fn stop(&mut self, id: i64) -> Result<()> {
        let unknown = || Error::Unknown { field: "id", what: "experiment", id: id.to_string() };
        let experiment = self.experiments.iter_mut().find(|experiment| experiment.id == id).ok_or_else(unknown)?;
        experiment.ended.get_or_insert(self.now);
        experiment.was_stopped = true;
        Ok(())
    }

    /// Takes in the arms of an engine's settings. The same arms as last time carry on, and a restart never undoes what
    /// an operator has done since. No arms end the experiment that settings began.
    pub fn follow(&mut self, arms: &[Arm]) {
        let (now, count) = (self.now, self.experiments.len() as i64);
        match self.experiments.iter_mut().rfind(|experiment| experiment.follows_settings) {
            Some(last) if arms.is_empty() => _ = last.ended.get_or_insert(now),
            None if arms.is_empty() => {}
            Some(last) if last.arms == stored(arms) => {
                last.ended = last.ended.filter(|_| last.was_stopped || last.id < count)
            }
            _ => {
                if let Some(running) = self.running() {
                    running.ended = Some(now);
                }
                self.push("", arms, true);
            }
        }
    }

    fn running(&mut self) -> Option<&mut StoredExperiment> {
        self.experiments.last_mut().filter(|latest| latest.ended.is_none())
    }

    fn push(&mut self, name: &str, arms: &[Arm], follows_settings: bool) -> i64 {
        let id = self.experiments.len() as i64 + 1;
        let name = if name.is_empty() {
            Vec::from_iter(arms.iter().map(|arm| &*arm.name)).join(" against ")
        } else {
            name.into()
        };
        let (started, arms) = (self.now, stored(arms));
        self.experiments.push(StoredExperiment {
            id,
            name,
            started,
            ended: None,
            follows_settings,
            was_stopped: false,
            arms,
        });
        id
    }
}
