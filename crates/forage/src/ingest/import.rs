//! Importing files into an engine that is open.

use std::ops::ControlFlow;

use forage_store::{ImportReport, Store};

use crate::api::{Import, Recipe, Result};
use crate::replica::Replica;

/// Stores files as `forage import` does. The caller then has memory take them in.
pub(crate) fn import(replica: &Replica, files: &Import) -> Result<ImportReport> {
    let import = |store: &mut Store| -> Result<_> {
        let before = store.imported_recipe()?;
        let report = store.import(&files.sources(), &files.options, |_, _| ControlFlow::Continue(()))?;
        let is_export = store.imported_recipe()? != before;
        Ok((report, is_export.then(|| Recipe::imported_into(store)).transpose()?))
    };
    // On a connection of its own where there can be one, so that this engine's live writes need not wait for it.
    let (report, exported) = match replica.storage.location() {
        Some(location) => import(&mut location.open()?)?,
        None => import(replica.writer().store_mut())?,
    };
    exported.map(|exported| replica.set_recipe(replica.catalog.recipe().after(exported))).transpose()?;
    Ok(report)
}
