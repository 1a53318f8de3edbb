//! Group commit: the events that arrive during one wait for the disk all share the next.

use std::sync::Arc;
use std::time::Duration;

use forage::{Engine, EventBatch, Receipt};
use parking_lot::{Condvar, Mutex};
use tokio::sync::{Semaphore, oneshot};

use crate::metrics::Metrics;
use crate::problem::{Answer, Problem};

/// The most events that may wait, which is well under a second's work.
const MOST_WAITING: usize = 50_000;
/// How long a request may wait to be taken up once half of the server's connections are waiting already.
const SURPLUS_WAIT: Duration = Duration::from_secs(1);

struct Delivery {
    /// Tells it from the others in the queue.
    ticket: Arc<()>,
    events: EventBatch,
    receipt: oneshot::Sender<Answer<Receipt>>,
}

#[derive(Default)]
struct Queue {
    deliveries: Vec<Delivery>,
    events: usize,
    is_closed: bool,
}

/// The events that wait to be written.
pub(crate) struct Inbox {
    /// For the requests that wait for as long as it takes. While the store is stuck, they must leave connections for slates.
    patient: Semaphore,
    queue: Mutex<Queue>,
    arrived: Condvar,
}

impl Inbox {
    pub fn new(max_connections: usize) -> Self {
        Self { patient: Semaphore::new(max_connections.div_ceil(2)), queue: Mutex::default(), arrived: Condvar::new() }
    }

    /// Returns once the events are on disk.
    pub async fn deliver(&self, events: EventBatch) -> Answer<Receipt> {
        let ((receipt, mut written), ticket) = (oneshot::channel(), Arc::new(()));
        {
            let mut queue = self.queue.lock();
            if queue.is_closed || queue.events + events.len() > MOST_WAITING {
                return Err(Problem::overloaded("events waiting to be written"));
            }
            // An empty batch takes room too.
            queue.events += events.len().max(1);
            queue.deliveries.push(Delivery { ticket: ticket.clone(), events, receipt });
        }
        self.arrived.notify_one();
        let patience = self.patient.try_acquire();
        let answer = match patience {
            Ok(_) => written.await,
            Err(_) => match tokio::time::timeout(SURPLUS_WAIT, &mut written).await {
                Ok(answer) => answer,
                Err(_) if self.withdraw(&ticket) => return Err(Problem::overloaded("events waiting to be written")),
                Err(_) => written.await,
            },
        };
        answer.map_err(|dropped| Problem::internal(&dropped))?
    }

    /// Takes a delivery back, unless it is being written already.
    fn withdraw(&self, ticket: &Arc<()>) -> bool {
        let Queue { deliveries, events, .. } = &mut *self.queue.lock();
        let at = deliveries.iter().position(|delivery| Arc::ptr_eq(&delivery.ticket, ticket));
        at.map(|at| *events -= deliveries.remove(at).events.len().max(1)).is_some()
    }

    pub fn close(&self) {
        self.queue.lock().is_closed = true;
        self.arrived.notify_one();
    }

    /// Waits for deliveries. There are none only once it is closed.
    fn take(&self) -> Vec<Delivery> {
        let mut queue = self.queue.lock();
        self.arrived.wait_while(&mut queue, |queue| queue.deliveries.is_empty() && !queue.is_closed);
        queue.events = 0;
        std::mem::take(&mut queue.deliveries)
    }
}

/// Writes events until the inbox is closed.
pub(crate) fn write_events(inbox: &Inbox, engine: &Engine, metrics: &Metrics) {
    while let group = inbox.take()
        && !group.is_empty()
    {
        let batches: Vec<&EventBatch> = group.iter().map(|delivery| &delivery.events).collect();
        let answers: Vec<Answer<Receipt>> = match engine.observe_together(&batches) {
            Ok(receipts) => receipts.into_iter().map(Ok).collect(),
            Err(error) => {
                metrics.failed_writes.inc();
                vec![Err(error.into()); group.len()]
            }
        };
        for (delivery, answer) in group.into_iter().zip(answers) {
            metrics.events.inc_by(answer.as_ref().map_or(0, |receipt| receipt.stored as u64));
            // A client that has hung up needs no receipt.
            let _ = delivery.receipt.send(answer);
        }
    }
}
