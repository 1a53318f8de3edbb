//! Group commit: the events that arrive during one wait for the disk all share the next.

use std::time::{Duration, Instant};

use forage::{Error, Event, StoreError};
use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

use crate::problem::{Answer, Problem};
use crate::service::Service;

/// The most events that may wait, which is well under a second's work.
const MOST_WAITING: usize = 50_000;

/// A group of this many events is taken for part of a bulk load, which is over after a lull or has had its time.
const BULK: usize = 1000;
const LULL: Duration = Duration::from_millis(500);
const LONGEST_LOAD: Duration = Duration::from_secs(30);

struct Delivery {
    events: Vec<Event>,
    receipt: oneshot::Sender<Answer<usize>>,
}

#[derive(Default)]
struct Queue {
    deliveries: Vec<Delivery>,
    events: usize,
    is_closed: bool,
    /// When the first and the last group of the latest bulk load were taken.
    load: Option<(Instant, Instant)>,
}

/// The events that wait to be written.
#[derive(Default)]
pub(crate) struct Inbox {
    queue: Mutex<Queue>,
    arrived: Condvar,
}

impl Inbox {
    /// Returns, once the events are on disk, how many were new.
    pub async fn deliver(&self, events: Vec<Event>) -> Answer<usize> {
        let (receipt, written) = oneshot::channel();
        {
            let mut queue = self.queue.lock();
            if queue.is_closed || queue.events + events.len() > MOST_WAITING {
                return Err(Problem::overloaded("events waiting to be written"));
            }
            // An empty batch takes room too.
            queue.events += events.len().max(1);
            queue.deliveries.push(Delivery { events, receipt });
        }
        self.arrived.notify_one();
        written.await.map_err(|dropped| Problem::internal(&dropped))?
    }

    /// Learning waits for a bulk load, which it would slow and which would at once put it out of date.
    pub fn is_loading(&self) -> bool {
        self.queue.lock().load.is_some_and(|(first, last)| last.elapsed() < LULL && first.elapsed() < LONGEST_LOAD)
    }

    pub fn close(&self) {
        self.queue.lock().is_closed = true;
        self.arrived.notify_one();
    }

    /// Waits for deliveries. There are none only once it is closed.
    fn take(&self) -> Vec<Delivery> {
        let mut queue = self.queue.lock();
        self.arrived.wait_while(&mut queue, |queue| queue.deliveries.is_empty() && !queue.is_closed);
        if std::mem::take(&mut queue.events) >= BULK {
            let (now, ongoing) = (Instant::now(), queue.load.filter(|(_, last)| last.elapsed() < LULL));
            queue.load = Some((ongoing.map_or(now, |(first, _)| first), now));
        }
        std::mem::take(&mut queue.deliveries)
    }
}

/// Writes events until the inbox is closed.
pub(crate) fn write_events(service: &Service) {
    while let group = service.inbox.take()
        && !group.is_empty()
    {
        let batches: Vec<&[Event]> = group.iter().map(|delivery| &*delivery.events).collect();
        let answers: Vec<Answer<usize>> = match service.engine.observe_together(&batches) {
            Ok(counts) => counts.into_iter().map(Ok).collect(),
            // The one fault of a sender's that is not found on reading, and it must not cost the others their events.
            Err(Error::Store(StoreError::TooManyKinds)) => {
                batches.iter().map(|events| Ok(service.engine.observe(events)?)).collect()
            }
            Err(error) => {
                service.metrics.count_failure("write");
                vec![Err(error.into()); group.len()]
            }
        };
        for (delivery, answer) in group.into_iter().zip(answers) {
            service.metrics.events.inc_by(*answer.as_ref().unwrap_or(&0) as u64);
            // A client that has hung up needs no receipt.
            let _ = delivery.receipt.send(answer);
        }
    }
}
