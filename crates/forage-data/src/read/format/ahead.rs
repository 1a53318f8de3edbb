//! Decompresses and splits rows on a second thread, while the first works out what they mean.

use std::sync::mpsc;

use super::row::{Format, Row};
use crate::read::error::Problem;

const BATCH_ROWS: usize = 1024;
const BATCH_BYTES: usize = 1 << 18;
const BATCHES_AHEAD: usize = 4;

/// Visits every row in order, on the calling thread.
pub(crate) fn for_each_row(
    format: &dyn Format,
    mut visit: impl FnMut(&Row) -> Result<(), Problem>,
) -> Result<(), Problem> {
    std::thread::scope(|scope| {
        let (send_full, full) = mpsc::sync_channel(BATCHES_AHEAD);
        // Rows go back to be filled again, since allocating them would cost more than splitting them.
        let (send_spent, spent) = mpsc::channel();
        let scanner = scope.spawn(move || {
            let (mut batch, mut length, mut bytes) = (Vec::<Row>::new(), 0, 0);
            let outcome = format.scan(&mut |row| {
                match batch.get_mut(length) {
                    Some(place) => place.copy_from(row),
                    None => batch.push(row.clone()),
                }
                (length, bytes) = (length + 1, bytes + row.bytes());
                if length < BATCH_ROWS && bytes < BATCH_BYTES {
                    return Ok(true);
                }
                batch.truncate(length);
                (length, bytes) = (0, 0);
                Ok(send_full.send(std::mem::replace(&mut batch, spent.try_recv().unwrap_or_default())).is_ok())
            });
            batch.truncate(length);
            // A send fails only if the visitor has stopped with an error of its own.
            let _ = send_full.send(batch);
            outcome
        });
        for batch in full {
            batch.iter().try_for_each(&mut visit)?;
            let _ = send_spent.send(batch);
        }
        scanner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
