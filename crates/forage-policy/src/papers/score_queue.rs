//! A priority queue that trades exact order for constant time.

/// Buckets are the leading bits of a float: 128 to an octave, so that scores in one differ by under 1%.
const DROPPED_BITS: u32 = 16;
/// 32 octaves. All that is smaller shares the last bucket.
const BUCKETS: usize = 4096;
const END: u32 = u32::MAX;

/// Items by score, to within a bucket. A binary heap took longer to order the scores than they took to compute.
pub(super) struct ScoreQueue {
    floor: f32,
    top_key: u32,
    /// No bucket before this one holds anything. Bucket 0 has the highest scores.
    first: usize,
    heads: Vec<u32>,
    next: Vec<u32>,
}

impl ScoreQueue {
    /// For items numbered below `items`. Buckets are finest near `floor`, and scores under it are dropped.
    pub fn new(items: usize, floor: f32, ceiling: f32) -> Self {
        let top_key = (ceiling - floor).abs().to_bits() >> DROPPED_BITS;
        Self { floor, top_key, first: BUCKETS, heads: vec![END; BUCKETS], next: vec![0; items] }
    }

    fn bucket(&self, score: f32) -> usize {
        let key = (score - self.floor).max(0.0).abs().to_bits() >> DROPPED_BITS;
        (self.top_key.saturating_sub(key) as usize).min(BUCKETS - 1)
    }

    pub fn push(&mut self, item: u32, score: f32) {
        if score >= self.floor {
            let bucket = self.bucket(score);
            self.next[item as usize] = std::mem::replace(&mut self.heads[bucket], item);
            self.first = self.first.min(bucket);
        }
    }

    /// Moves the highest items to `batch` while they may reach `score` and there is room. Returns how many it moved.
    pub fn pop_rivals(&mut self, score: f32, batch: &mut [u32]) -> usize {
        let (last, mut count) = (self.bucket(score), 0);
        while count < batch.len() && self.first <= last {
            match self.heads[self.first] {
                END => self.first += 1,
                item => {
                    self.heads[self.first] = self.next[item as usize];
                    batch[count] = item;
                    count += 1;
                }
            }
        }
        count
    }
}
