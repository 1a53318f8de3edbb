//! What an event says about money.

use super::meaning::{EventRules, Meaning};
use super::number::MOST_MONEY;
use super::vocabulary::bare_kind;

/// A type that takes a deed back is a refund if it has one of these in its name. Emptying a cart is none.
const REFUNDS: [&str; 6] = ["refund", "return", "cancel", "void", "chargeback", "revers"];

/// A purchase or a refund.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sale {
    /// False for a refund.
    pub is_order: bool,
    /// The event's amount, or 0 if it has none. A refund's is negative, however it was sent.
    pub revenue: f64,
}

impl EventRules {
    /// What an event of this type, value and amount bought or gave back. The amount of a view or a cart is no revenue.
    pub fn sale(&self, kind: &str, value: Option<f32>, amount: Option<f64>) -> Option<Sale> {
        let is_order = match self.meaning(kind) {
            Meaning::Purchase => !matches!(value, Some(..0.0)) && !matches!(amount, Some(..0.0)),
            Meaning::Undo if REFUNDS.iter().any(|word| bare_kind(kind).contains(word)) => false,
            _ => return None,
        };
        let amount = amount.unwrap_or(0.0).abs();
        Some(Sale { is_order, revenue: if is_order { amount } else { -amount } })
    }

    /// The amount of an event whose item has this unit price. A view or a cart has a price too, but no money moves.
    pub(crate) fn amount_at(&self, price: f64, kind: &str, quantity: Option<f32>) -> Option<f64> {
        let amount = price * f64::from(quantity.unwrap_or(1.0));
        self.sale(kind, quantity, None).and(Some(amount)).filter(|amount| amount.abs() <= MOST_MONEY)
    }
}
