//! Running totals of what was served and what it earned.
//!
//! They change in the transaction that stores a slate, a click or a purchase. So they are the same on every replica
//! and after a kill or a restore, and no report has to read the log, which may have been pruned.

mod arms;
mod experiments;
mod removal;
mod reports;
mod sales;

use std::collections::BTreeMap;
use std::ops::AddAssign;

use arms::Totals;
pub use arms::{ArmSums, Sums};
pub use experiments::{StoredArm, StoredExperiment};
use forage_data::{DAY, HOUR, MINUTE, Millis, Outcome, Slate, UserId};
pub use reports::Grouping;
pub use sales::CREDIT_WINDOW;
pub(crate) use sales::StoredSale;
use serde::{Deserialize, Serialize};

use crate::db::{Cell, Row, ToCell};
use crate::{Result, Transaction};

/// What some slates and purchases came to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// Slates that were asked for.
    pub recommendations: i64,
    /// Their items.
    pub impressions: i64,
    /// Those that were clicked.
    pub clicks: i64,
    /// Purchase events.
    pub orders: i64,
    /// Their amounts, less refunds.
    pub revenue: f64,
}

impl Figures {
    fn of(slate: &Slate) -> Self {
        let clicks = slate.slots.iter().filter(|slot| slot.outcome == Outcome::Clicked).count() as i64;
        let (recommendations, impressions) = ((!slate.is_external()).into(), slate.slots.len() as i64);
        Self { recommendations, impressions, clicks, ..Self::default() }
    }

    fn negated(self) -> Self {
        let [recommendations, impressions, clicks, orders] = self.counts().map(|count| -count);
        Self { recommendations, impressions, clicks, orders, revenue: -self.revenue }
    }

    fn counts(self) -> [i64; 4] {
        [self.recommendations, self.impressions, self.clicks, self.orders]
    }

    fn cells<'a>(self) -> impl Iterator<Item = Cell<'a>> {
        self.counts().map(Cell::Integer).into_iter().chain([Cell::Real(self.revenue)])
    }

    fn read(row: &Row, first: usize) -> Result<Self> {
        Ok(Self {
            recommendations: row.get(first)?,
            impressions: row.get(first + 1)?,
            clicks: row.get(first + 2)?,
            orders: row.get(first + 3)?,
            revenue: row.get(first + 4)?,
        })
    }
}

impl AddAssign for Figures {
    fn add_assign(&mut self, other: Self) {
        self.recommendations += other.recommendations;
        self.impressions += other.impressions;
        self.clicks += other.clicks;
        self.orders += other.orders;
        self.revenue += other.revenue;
    }
}

const ONE_CLICK: Figures = Figures { recommendations: 0, impressions: 0, clicks: 1, orders: 0, revenue: 0.0 };

/// The part of an upsert that adds the new row's figures to those of `table`.
fn add_figures(table: &str) -> String {
    let columns = ["recommendations", "impressions", "clicks", "orders", "revenue"];
    columns.map(|column| format!("{column} = {table}.{column} + excluded.{column}")).join(", ")
}

fn keep_latest(table: &str) -> String {
    format!("latest = CASE WHEN excluded.latest > {table}.latest THEN excluded.latest ELSE {table}.latest END")
}

fn floor(time: Millis, period: Millis) -> Millis {
    time.saturating_sub(time.rem_euclid(period))
}

/// A user's place in an experiment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Assignee {
    user: UserId,
    experiment: i64,
    arm: String,
}

/// What a transaction adds to one row of `assignments`.
struct Addition {
    arm: String,
    earliest: Millis,
    latest: Millis,
    figures: Figures,
}

/// One transaction's changes to the totals. They are gathered, since many slates touch the same few rows, and must be
/// stored with [`write`](Self::write).
pub struct Ledger<'a> {
    tx: &'a Transaction<'a>,
    /// Read when they are first needed.
    experiments: Option<Vec<StoredExperiment>>,
    /// By the period's length, whether the name is an arm's, the period's start and the name.
    traffic: BTreeMap<(Millis, bool, Millis, String), Figures>,
    visits: BTreeMap<(UserId, Millis, String), Millis>,
    /// By the user and the experiment.
    assignments: BTreeMap<(UserId, i64), Addition>,
}

impl<'a> Ledger<'a> {
    /// With nothing gathered yet.
    pub fn new(tx: &'a Transaction<'a>) -> Self {
        Self { tx, experiments: None, traffic: BTreeMap::new(), visits: BTreeMap::new(), assignments: BTreeMap::new() }
    }

    /// Counts a live slate. One without items stands for a request that an outside arm was left to answer.
    pub fn add_slate(&mut self, slate: &Slate) -> Result<()> {
        let (Some(user), Some(_)) = (slate.user, slate.token) else { return Ok(()) };
        self.add_visit(user, slate);
        // What the application reports does not enrol a user, or the arms would be filled by different rules.
        if slate.is_external() {
            return self.add_to_slate(slate, Figures::of(slate));
        }
        self.add_traffic(slate.time, placement_of(slate), arm_of(slate), Figures::of(slate));
        let Some(arm) = arm_of(slate) else { return Ok(()) };
        let has_arm = |experiment: &&StoredExperiment| experiment.arms.iter().any(|other| other.name == arm);
        // The replica that served it may have a clock that is a little behind.
        let had_begun = |experiment: &&StoredExperiment| experiment.started <= slate.time;
        let mut latest_first = self.experiments()?.iter().rev().filter(has_arm);
        if let Some(experiment) = latest_first.clone().find(had_begun).or(latest_first.next()) {
            let assignee = Assignee { user, experiment: experiment.id, arm: arm.to_owned() };
            self.add_to_assignee(assignee, Some(slate.time), Figures::of(slate));
        }
        Ok(())
    }

    /// Counts the first click on one of a slate's items, at the time of the slate.
    pub fn add_click(&mut self, slate: &Slate) -> Result<()> {
        self.add_to_slate(slate, ONE_CLICK)
    }

    fn add_to_slate(&mut self, slate: &Slate, figures: Figures) -> Result<()> {
        let (Some(user), Some(_)) = (slate.user, slate.token) else { return Ok(()) };
        self.add_traffic(slate.time, placement_of(slate), arm_of(slate), figures);
        if let Some(arm) = arm_of(slate)
            && let Some(assignee) = self.assignee(user, slate.time, Some(arm))?
        {
            self.add_to_assignee(assignee, None, figures);
        }
        Ok(())
    }

    fn add_visit(&mut self, user: UserId, slate: &Slate) {
        if let Some(placement) = placement_of(slate) {
            let latest = self.visits.entry((user, floor(slate.time, DAY), placement.to_owned())).or_insert(slate.time);
            *latest = slate.time.max(*latest);
        }
    }

    fn add_traffic(&mut self, time: Millis, placement: Option<&str>, arm: Option<&str>, figures: Figures) {
        for (is_arm, name) in [(false, placement), (true, arm)] {
            let Some(name) = name else { continue };
            for length in [MINUTE, HOUR] {
                *self.traffic.entry((length, is_arm, floor(time, length), name.to_owned())).or_default() += figures;
            }
        }
    }

    /// `served` is the time of the request, if these are a request's figures.
    fn add_to_assignee(&mut self, assignee: Assignee, served: Option<Millis>, figures: Figures) {
        let Assignee { user, experiment, arm } = assignee;
        let empty = Addition { arm, earliest: Millis::MAX, latest: Millis::MIN, figures: Figures::default() };
        let addition = self.assignments.entry((user, experiment)).or_insert(empty);
        addition.figures += figures;
        if let Some(time) = served {
            (addition.earliest, addition.latest) = (addition.earliest.min(time), addition.latest.max(time));
        }
    }

    /// Stores what has been gathered.
    pub fn write(&mut self) -> Result<()> {
        let (traffic, visits) = (std::mem::take(&mut self.traffic), std::mem::take(&mut self.visits));
        let cells = traffic.iter().flat_map(|((length, is_arm, start, name), figures)| {
            [length.cell(), Cell::Integer((*is_arm).into()), start.cell(), name.cell()]
                .into_iter()
                .chain(figures.cells())
        });
        self.upsert("traffic", "length, is_arm, start, name", || add_figures("traffic"), 9, cells.collect())?;

        let cells = visits
            .iter()
            .flat_map(|((user, day, placement), latest)| [user.0.cell(), day.cell(), placement.cell(), latest.cell()]);
        self.upsert("visits", "user_id, day, placement", || keep_latest("visits"), 4, cells.collect())?;

        self.write_assignments()
    }

    fn write_assignments(&mut self) -> Result<()> {
        let assignments = std::mem::take(&mut self.assignments);
        if assignments.is_empty() {
            return Ok(());
        }
        let cells = Vec::from_iter(assignments.iter().flat_map(
            |((user, experiment), Addition { arm, earliest, latest, figures })| {
                [user.0.cell(), experiment.cell(), arm.cell(), earliest.cell(), latest.cell()]
                    .into_iter()
                    .chain(figures.cells())
            },
        ));
        let (latest, figures, columns) = (keep_latest("assignments"), add_figures("assignments"), arms::COLUMNS);
        let tail = format!(
            " ON CONFLICT (user_id, experiment) DO UPDATE SET {latest}, {figures} RETURNING {columns}, user_id"
        );
        let mut changes = Vec::new();
        self.tx.for_each_upserted("assignments", &tail, 10, &cells, |row| {
            let now = Totals::read(row)?;
            let mut before = now.figures;
            before += assignments[&(UserId(row.get(7)?), now.experiment)].figures.negated();
            changes.push((now, before));
            Ok(())
        })?;
        self.tx.move_arm_sums(changes)
    }

    fn upsert(
        &self,
        table: &str,
        key: &str,
        update: impl Fn() -> String,
        width: usize,
        cells: Vec<Cell>,
    ) -> Result<()> {
        if cells.is_empty() {
            return Ok(());
        }
        self.tx.upsert(table, &format!("ON CONFLICT ({key}) DO UPDATE SET {}", update()), width, &cells)
    }
}

/// The placement that a slate counts for. Only Forage's own slates count for any.
fn placement_of(slate: &Slate) -> Option<&str> {
    (slate.token.is_some() && !slate.slots.is_empty() && !slate.is_external()).then_some(&slate.placement)
}

fn arm_of(slate: &Slate) -> Option<&str> {
    Some(&*slate.arm).filter(|arm| !arm.is_empty())
}

impl Transaction<'_> {
    /// Counts the slates of a store that has had no totals so far.
    pub(crate) fn count_logged_slates(&self) -> Result<()> {
        const PAGE: usize = 4096;
        let (mut ledger, mut after) = (Ledger::new(self), None);
        while let page = self.slates_after(after, PAGE)?
            && let Some(&(last, _)) = page.last()
        {
            page.iter().try_for_each(|(_, slate)| ledger.add_slate(slate))?;
            ledger.write()?;
            after = Some(last);
        }
        Ok(())
    }
}
