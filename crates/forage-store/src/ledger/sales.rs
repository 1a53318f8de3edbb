//! Crediting purchases and refunds to slates and arms.

use forage_data::{ATTRIBUTION_WINDOW, DAY, EventRules, ItemId, MINUTE, Millis, Outcome, Sale, Slate, Step, UserId};

use super::{Assignee, Figures, Ledger, placement_of};
use crate::db::{Cell, Row, ToCell};
use crate::slates::read_slate;
use crate::{Result, Store, Stored};

/// How long after a recommendation a purchase is credited to it, if its item was clicked there or the purchase names it.
pub const CREDIT_WINDOW: Millis = 7 * DAY;
/// How many of a user's latest slates are searched, which bounds what a crawler's purchase can cost.
const SEARCHED: &str = "SELECT * FROM slates WHERE user_id = ?1 ORDER BY id DESC LIMIT 500";

/// A row of `sales`.
#[derive(Clone)]
pub(crate) struct StoredSale {
    pub(super) id: i64,
    item: ItemId,
    time: Millis,
    sale: Sale,
    /// The token and the placement of the slate that it is credited to.
    pub credit: Option<(i64, String)>,
    pub(super) assignee: Option<Assignee>,
}

impl StoredSale {
    pub(super) fn read(row: &Row) -> Result<Self> {
        let assigned = row.get::<Option<u32>>(8)?.zip(row.get(9)?).zip(row.get(10)?);
        Ok(Self {
            id: row.get(0)?,
            item: ItemId(row.get(2)?),
            time: row.get(3)?,
            sale: Sale { is_order: row.get::<i64>(4)? == 1, revenue: row.get(5)? },
            credit: row.get::<Option<i64>>(6)?.zip(row.get(7)?),
            assignee: assigned.map(|((user, experiment), arm)| Assignee { user: UserId(user), experiment, arm }),
        })
    }

    /// Whether it stands for this event, whose type is `kind`.
    pub fn is_of(&self, event: &Stored, kind: &str, rules: &EventRules) -> bool {
        (self.item, self.time) == (event.step.item, event.step.time)
            && rules.sale(kind, event.value, event.amount) == Some(self.sale)
    }

    pub fn arm(&self) -> Option<&str> {
        self.assignee.as_ref().map(|assignee| &*assignee.arm)
    }

    pub(super) fn figures(&self) -> Figures {
        Figures { orders: self.sale.is_order.into(), revenue: self.sale.revenue, ..Figures::default() }
    }
}

/// Whether a slate is Forage's own, and came at most `window` before this time. Clocks may differ a little.
fn could_lead_to(slate: &Slate, time: Millis, window: Millis) -> bool {
    placement_of(slate).is_some() && (-MINUTE..window).contains(&time.saturating_sub(slate.time))
}

impl Store {
    /// The slate that led to a purchase that names none: the latest in which its item was clicked within the
    /// [`CREDIT_WINDOW`], or else the latest that showed it within a day.
    pub fn slate_behind(&self, user: UserId, Step { item, time, .. }: Step) -> Result<Option<Slate>> {
        let sql = format!("SELECT * FROM ({SEARCHED}) AS recent WHERE time > ?2");
        let slates = self.collect(&sql, (user.0, time.saturating_sub(CREDIT_WINDOW)), read_slate)?;
        let candidates = slates.into_iter().filter_map(|(id, slate)| {
            let was_clicked = slate.slots.iter().find(|slot| slot.item == item)?.outcome == Outcome::Clicked;
            let window = if was_clicked { CREDIT_WINDOW } else { ATTRIBUTION_WINDOW };
            could_lead_to(&slate, time, window).then_some(((was_clicked, id), slate))
        });
        Ok(candidates.max_by_key(|(rank, _)| *rank).map(|(_, slate)| slate))
    }

    /// Oldest first.
    pub(crate) fn sales_of(&self, user: UserId) -> Result<Vec<StoredSale>> {
        self.collect("SELECT * FROM sales WHERE user_id = ?1 ORDER BY time, id", [user.0], StoredSale::read)
    }
}

impl Ledger<'_> {
    /// Counts a purchase for the slate that led to it, or a refund for the slate that got its purchase. Either also
    /// counts for its user's arm, whatever led to it.
    pub fn add_sale(&mut self, user: UserId, step: Step, sale: Sale, slate: Option<&Slate>) -> Result<()> {
        let Step { item, time, .. } = step;
        let credit = if sale.is_order {
            let slate = slate.filter(|slate| could_lead_to(slate, time, CREDIT_WINDOW));
            slate.and_then(|slate| Some((slate.token?, slate.placement.clone())))
        } else {
            self.refunded_credit(user, step)?
        };
        let assignee = self.assignee(user, time, None)?;
        if credit.is_none() && assignee.is_none() {
            return Ok(());
        }
        let id = self.tx.value("SELECT max(id) + 1 FROM sales", ())?.flatten().unwrap_or(1);
        let stored = StoredSale { id, item, time, sale, credit, assignee };
        let (credit, assignee) = (stored.credit.as_ref(), stored.assignee.as_ref());
        let cells = [
            id.cell(),
            user.0.cell(),
            item.0.cell(),
            time.cell(),
            Cell::Integer(sale.is_order.into()),
            Cell::Real(sale.revenue),
            credit.map_or(Cell::Null, |(token, _)| token.cell()),
            credit.map_or(Cell::Null, |(_, placement)| placement.cell()),
            assignee.map_or(Cell::Null, |assignee| assignee.user.0.cell()),
            assignee.map_or(Cell::Null, |assignee| assignee.experiment.cell()),
            assignee.map_or(Cell::Null, |assignee| assignee.arm.cell()),
        ];
        self.tx.insert("sales", cells.len(), &cells)?;
        self.count_sale(&stored, stored.figures());
        Ok(())
    }

    pub(super) fn count_sale(&mut self, sale: &StoredSale, figures: Figures) {
        self.add_traffic(sale.time, sale.credit.as_ref().map(|(_, placement)| &**placement), sale.arm(), figures);
        if let Some(assignee) = &sale.assignee {
            self.add_to_assignee(assignee.clone(), None, figures);
        }
    }

    /// The credit of the user's latest credited purchase of the item, unless all of those have been refunded already.
    fn refunded_credit(&self, user: UserId, Step { item, time, .. }: Step) -> Result<Option<(i64, String)>> {
        let mut earlier = self.tx.sales_of(user)?;
        earlier.retain(|sale| sale.item == item && sale.time <= time.saturating_add(MINUTE) && sale.credit.is_some());
        let stands = super::reports::rounded(earlier.iter().map(|earlier| earlier.sale.revenue).sum()) > 0.0;
        Ok(earlier.into_iter().rfind(|earlier| stands && earlier.sale.is_order).and_then(|purchase| purchase.credit))
    }
}
