//! Using a second core for one half of a job.

use std::sync::mpsc;

use crate::Result;

/// Runs `produce` on a thread of its own, at most `lead` values ahead of `consume` on this one. The function that
/// `produce` hands its values to returns false once `consume` has failed.
pub(super) fn ahead<T: Send, R: Send>(
    lead: usize,
    produce: impl FnOnce(&dyn Fn(T) -> bool) -> R + Send,
    consume: impl FnMut(T) -> Result<()>,
) -> Result<R> {
    std::thread::scope(|scope| {
        let (sender, values) = mpsc::sync_channel(lead);
        let producer = scope.spawn(move || produce(&|value| sender.send(value).is_ok()));
        let consumed = values.into_iter().try_for_each(consume);
        let produced = producer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        consumed.map(|()| produced)
    })
}
