//! The rival that many shops run today: the same list of recent best sellers for everybody.

use forage_data::{Fields, MINUTE, Millis};

use super::{Past, PastEvent, Player, Result, Visit};

/// A like counts half as much after this long.
const HALF_LIFE: Millis = 7 * 24 * 60 * MINUTE;

/// Ranks items by the likes that it has heard of, each fading with its age.
pub(super) struct RecentPopular {
    /// The base-2 logarithm of each item's likes, where one at time t counts 2^(t / `HALF_LIFE`).
    log_counts: Vec<f64>,
    last_visit: Millis,
}

impl RecentPopular {
    pub fn new(past: &Past) -> Self {
        let mut player = Self { log_counts: vec![f64::NEG_INFINITY; past.items.len()], last_visit: 0 };
        player.count_events(&past.events);
        player
    }

    fn count_events(&mut self, events: &[PastEvent]) {
        events.iter().filter(|event| event.kind == "click").for_each(|event| self.count(event.item, event.time));
    }

    fn count(&mut self, item: u32, time: Millis) {
        let (count, like) = (&mut self.log_counts[item as usize], time as f64 / HALF_LIFE as f64);
        *count = count.max(like) + (1.0 + (-(*count - like).abs()).exp2()).log2();
    }
}

impl Player for RecentPopular {
    fn add_items(&mut self, first: u32, items: &[Fields]) -> Result<()> {
        self.log_counts.resize(first as usize + items.len(), f64::NEG_INFINITY);
        Ok(())
    }

    fn observe(&mut self, events: &[PastEvent]) -> Result<()> {
        self.count_events(events);
        Ok(())
    }

    fn recommend(&mut self, visit: &Visit, time: Millis) -> Result<Vec<u32>> {
        self.last_visit = time;
        let now = time as f64 / HALF_LIFE as f64;
        let score = |item: u32| ((self.log_counts[item as usize] - now) as f32).max(f32::MIN);
        Ok(visit.best(self.log_counts.len(), score))
    }

    fn feedback(&mut self, clicked: &[u32]) -> Result<()> {
        clicked.iter().for_each(|&item| self.count(item, self.last_visit));
        Ok(())
    }

    fn rank(&mut self, visit: &Visit, time: Millis) -> Result<Vec<u32>> {
        self.recommend(visit, time)
    }

    fn learn(&mut self) -> Result<()> {
        Ok(())
    }

    fn trust(&mut self, _: u32) -> Result<Vec<(u32, f32)>> {
        Ok(Vec::new())
    }
}
