//! Numbering the few rows of a large table that one step touches.

const ABSENT: u32 = u32::MAX;

/// Gives ids the slots 0, 1, 2, ... in the order that they first appear.
#[derive(Debug, Default)]
pub(super) struct Slots {
    ids: Vec<u32>,
    slots: Vec<u32>,
}

impl Slots {
    /// Forgets every id, and makes room for ids below `limit`.
    pub fn reset(&mut self, limit: usize) {
        self.ids.drain(..).for_each(|id| self.slots[id as usize] = ABSENT);
        self.slots.resize(limit, ABSENT);
    }

    #[inline(always)]
    pub fn insert(&mut self, id: u32) -> usize {
        let slot = &mut self.slots[id as usize];
        if *slot == ABSENT {
            *slot = self.ids.len() as u32;
            self.ids.push(id);
        }
        *slot as usize
    }

    /// An id's slot, which is beyond every real one if it has none.
    #[inline(always)]
    pub fn of(&self, id: u32) -> usize {
        self.slots[id as usize] as usize
    }

    /// The ids, in slot order.
    pub fn ids(&self) -> &[u32] {
        &self.ids
    }
}
