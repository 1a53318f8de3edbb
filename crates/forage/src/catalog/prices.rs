//! Each item's price, in the form that ranking by revenue reads.

use std::sync::Arc;

use forage_data::ItemId;
use parking_lot::Mutex;

use super::items::Revision;
use super::{Items, field_values};
use crate::api::{Error, Result};

/// The first of these that the catalogue has, in any case, is the price.
const FIELDS: [&str; 4] = ["price", "unit_price", "unitprice", "variant price"];
/// No item counts for more than e to this power times the typical one, or for less than its inverse.
const MOST_LOG: f32 = 7.0;

#[derive(Default)]
pub(crate) struct Prices(Mutex<Known>);

#[derive(Default)]
struct Known {
    field: String,
    as_of: Revision,
    /// The mean log price when they were all read, which an item without a price is given.
    typical: f32,
    logs: Arc<Vec<f32>>,
}

impl Prices {
    /// The log of each item's price over the typical one. Only new and edited items are read again.
    pub fn log_ratios(&self, items: &Items) -> Result<Arc<Vec<f32>>> {
        let field = FIELDS.iter().find_map(|name| items.field(name).ok());
        let field = field.ok_or_else(|| Error::invalid("optimize", "by revenue needs items with a field price"))?;
        let log = |item: ItemId| Some((field_values(items.entry(item), &field).next()?.float()? as f32).max(0.0).ln());
        let known = &mut *self.0.lock();
        if known.field != field || known.logs.len() < items.len() / 2 {
            let logs =
                Vec::from_iter((0..items.len() as u32).map(ItemId).filter_map(log).filter(|log| log.is_finite()));
            let typical = logs.iter().sum::<f32>() / logs.len().max(1) as f32;
            *known = Known { field: field.clone(), typical, ..Known::default() };
        }
        if known.as_of != items.revision() {
            let logs = Arc::make_mut(&mut known.logs);
            logs.resize(items.len(), 0.0);
            for item in items.changed_since(known.as_of) {
                logs[item.index()] = log(item).map_or(0.0, |log| (log - known.typical).clamp(-MOST_LOG, MOST_LOG));
            }
            known.as_of = items.revision();
        }
        Ok(known.logs.clone())
    }
}
