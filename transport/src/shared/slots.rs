//! A rank's slots: the shared memory that it packs long records into, whichever peer they are for.
//! A ring then only names the slot, so rings can be small, and the memory does not grow with the peers.

use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::control_block::{ControlBlock, SLOT_BYTES, SLOTS, Slots};

impl Slots {
    /// The bits of the slots in use. The readers of the others have finished.
    fn lent(&self) -> u64 {
        self.lent.load(Acquire)
    }

    fn give_back(&self, slot: usize) {
        self.lent.fetch_and(!(1 << slot), Release);
    }
}

/// The owner's record of whom it has lent each slot to.
pub(crate) struct SlotLender([u32; SLOTS]);

impl Default for SlotLender {
    fn default() -> Self {
        Self([0; SLOTS])
    }
}

impl SlotLender {
    /// A slot of `own` for `rank` to read, and its memory. No peer gets more than `most`, or than are left, so one
    /// that does not read keeps none from the others.
    #[inline]
    pub(crate) fn lend(
        &mut self,
        own: &ControlBlock,
        rank: usize,
        most: u32,
    ) -> Option<(usize, *mut u8)> {
        let (slots, lent) = (own.slots(), own.slots().lent());
        let held = bits(lent).filter(|&slot| self.0[slot] == rank as u32).count() as u32;
        if held >= lent.count_zeros().min(most) {
            return None;
        }
        let slot = lent.trailing_ones() as usize;
        slots.lent.fetch_or(1 << slot, Relaxed);
        self.0[slot] = rank as u32;
        Some((slot, slots.bytes[slot].get().cast()))
    }

    /// Takes back the slots of the ranks whose processes have ended.
    pub(crate) fn reclaim(&mut self, own: &ControlBlock, has_ended: impl Fn(usize) -> bool) {
        let lost = bits(own.slots().lent()).filter(|&slot| has_ended(self.0[slot] as usize));
        lost.for_each(|slot| own.slots().give_back(slot));
    }
}

fn bits(word: u64) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

/// Bytes in a peer's slot, which goes back to the peer when this is dropped.
pub(crate) struct HeldSlot {
    owner: ControlBlock,
    slot: usize,
    bytes: usize,
}

impl HeldSlot {
    /// # Safety
    /// The `owner` has lent this rank the slot, and nothing else holds it.
    #[inline]
    pub(crate) unsafe fn new(owner: &ControlBlock, slot: usize, bytes: usize) -> Self {
        Self { owner: owner.clone(), slot: slot % SLOTS, bytes: bytes.min(SLOT_BYTES) }
    }
}

impl Deref for HeldSlot {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        let start = self.owner.slots().bytes[self.slot].get().cast();
        // SAFETY: the bytes lie in the slot, which its owner leaves alone while it is lent.
        unsafe { std::slice::from_raw_parts(start, self.bytes) }
    }
}

impl Drop for HeldSlot {
    #[inline]
    fn drop(&mut self) {
        self.owner.slots().give_back(self.slot);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peers_that_never_read_leave_slots_for_others_and_the_dead_lose_theirs() {
        let (own, mut lender) = (ControlBlock::new().unwrap(), SlotLender::default());
        let mut take_all = |rank| std::iter::from_fn(|| lender.lend(&own, rank, 16)).count();
        assert_eq!([0, 1, 2, 3, 4, 5].map(&mut take_all), [16, 16, 16, 8, 4, 2]);
        // SAFETY: the slot was lent to rank 1.
        drop(unsafe { HeldSlot::new(&own, 20, 0) });
        assert_eq!(lender.lend(&own, 6, 16).map(|(slot, _)| slot), Some(20));
        lender.reclaim(&own, |rank| rank < 2);
        assert_eq!(own.slots().lent().count_ones(), 16 + 8 + 4 + 2 + 1);
    }
}
