//! Keeping the totals in step when users are merged or erased, events are forgotten, and periods grow old.

use foldhash::HashSet;
use forage_data::{DAY, HOUR, MINUTE, Millis, Slate, UserId};

use super::arms::{COLUMNS, Totals};
use super::experiments::THEIRS;
use super::{Figures, Ledger, ONE_CLICK};
use crate::{Forgotten, Result, SlateId, Transaction};

/// The longest span of a report, and a day for a clock that goes back.
const KEPT_FOR: Millis = 31 * DAY;

impl Transaction<'_> {
    /// Gives a user the visits and purchases of a session.
    pub(crate) fn merge_totals(&self, session: UserId, user: UserId) -> Result<()> {
        self.execute("UPDATE sales SET user_id = ?2 WHERE user_id = ?1", (session.0, user.0))?;
        let sql = "DELETE FROM visits WHERE user_id = ?1 RETURNING day, placement, latest";
        let mut ledger = Ledger::new(self);
        ledger
            .visits
            .extend(self.collect(sql, [session.0], |row| Ok(((user, row.get(0)?, row.get(1)?), row.get(2)?)))?);
        ledger.write()
    }

    /// Takes a user out of the totals, given the slates that they still have. Their logins must still be stored.
    pub(crate) fn erase_totals(&self, user: UserId, slates: &[(SlateId, Slate)]) -> Result<()> {
        let mut ledger = Ledger::new(self);
        slates.iter().try_for_each(|(_, slate)| ledger.add_to_slate(slate, Figures::of(slate).negated()))?;
        self.sales_of(user)?.iter().for_each(|sale| ledger.count_sale(sale, sale.figures().negated()));
        ledger.write()?;
        for table in ["sales", "visits"] {
            self.execute(&format!("DELETE FROM {table} WHERE {THEIRS}"), [user.0])?;
        }
        let sql = format!("DELETE FROM assignments WHERE {THEIRS} RETURNING {COLUMNS}");
        let removal = |mut totals: Totals| {
            let before = std::mem::take(&mut totals.figures);
            (totals, before)
        };
        self.move_arm_sums(self.collect(&sql, [user.0], |row| Totals::read(row).map(removal))?)
    }

    /// Takes out what has just been removed from the log.
    pub(crate) fn forget_totals(&self, Forgotten { events, slates, clicks }: &Forgotten) -> Result<()> {
        let (mut ledger, rules, kinds) = (Ledger::new(self), self.event_rules()?, self.kinds()?);
        for events in events.chunk_by(|a, b| a.user == b.user) {
            let mut sales = self.sales_of(events[0].user)?;
            for event in events {
                if let Some(at) =
                    sales.iter().position(|sale| sale.is_of(event, &kinds[event.step.kind.index()], &rules))
                {
                    let sale = sales.swap_remove(at);
                    ledger.count_sale(&sale, sale.figures().negated());
                    self.execute("DELETE FROM sales WHERE id = ?1", [sale.id])?;
                }
            }
        }
        clicks.iter().try_for_each(|click| ledger.add_to_slate(&click.slate, ONE_CLICK.negated()))?;
        slates.iter().try_for_each(|(_, slate)| ledger.add_to_slate(slate, Figures::of(slate).negated()))?;
        ledger.write()?;
        for user in HashSet::from_iter(slates.iter().filter_map(|(_, slate)| slate.user)) {
            self.execute("DELETE FROM visits WHERE user_id = ?1", [user.0])?;
            self.execute(
                "DELETE FROM assignments WHERE user_id = ?1 AND recommendations = 0 AND orders = 0",
                [user.0],
            )?;
            self.slates_of(user, usize::MAX)?.iter().for_each(|(_, slate)| ledger.add_visit(user, slate));
        }
        ledger.write()
    }

    /// Removes the periods that no report reaches at the time `now`. Experiments' results stay.
    pub fn prune_totals(&self, now: Millis) -> Result<()> {
        let oldest = now.saturating_sub(KEPT_FOR);
        self.execute(
            "DELETE FROM traffic WHERE length IN (?1, ?2) AND is_arm IN (0, 1) AND start < ?3",
            (MINUTE, HOUR, oldest),
        )?;
        self.execute("DELETE FROM visits WHERE latest < ?1", [oldest]).map(drop)
    }
}
