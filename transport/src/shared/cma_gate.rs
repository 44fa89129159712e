//! Tracks the ranks that are copying to or from a rank's private memory by cross-memory attach (CMA).
//! The owner cannot revoke such a copy, so before it frees the memory it closes the gate and waits.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use std::time::Duration;

use crate::host::Backoff;

const SLOTS: usize = 64;

/// All zeroes is an open gate with no copy in progress.
#[repr(C, align(64))]
pub(crate) struct CmaGate {
    /// Set while the owner is in Sateen, where it serves packets at once. Only a hint.
    polling: AtomicU32,
    closed: AtomicU32,
    /// Zero, or the world rank plus one of a rank that is copying.
    slots: [AtomicU32; SLOTS],
}

/// The owner keeps its memory for as long as this lives.
pub(crate) struct CmaGuard<'a>(&'a AtomicU32);

impl CmaGate {
    pub(crate) fn set_polling(&self, polling: bool) {
        self.polling.store(polling.into(), Relaxed);
    }

    pub(crate) fn is_polling(&self) -> bool {
        self.polling.load(Relaxed) != 0
    }

    /// Takes a slot for `rank`, unless the gate is closed or every slot is taken.
    pub(crate) fn enter(&self, rank: usize) -> Option<CmaGuard<'_>> {
        let take =
            |slot: &&AtomicU32| slot.compare_exchange(0, rank as u32 + 1, SeqCst, Relaxed).is_ok();
        let guard = CmaGuard(self.slots.iter().find(take)?);
        // Either this sees the gate closed, or `close` sees the slot taken.
        (self.closed.load(SeqCst) == 0).then_some(guard)
    }

    /// Admits no more copies, and waits until each rank that holds a slot has freed it or died.
    pub(crate) fn close(&self, mut lives: impl FnMut(usize) -> bool) {
        self.closed.store(1, SeqCst);
        for slot in &self.slots {
            let is_free = || slot.load(SeqCst).checked_sub(1).is_none_or(|it| !lives(it as usize));
            Backoff::OVERSUBSCRIBED.until(Duration::MAX, is_free);
        }
    }
}

impl Drop for CmaGuard<'_> {
    fn drop(&mut self) {
        self.0.store(0, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closing_waits_for_live_ranks_and_admits_no_more() {
        let [polling, closed] = Default::default();
        let cma_gate = CmaGate { polling, closed, slots: [const { AtomicU32::new(0) }; SLOTS] };
        let guards: Vec<_> = (0..).map_while(|rank| cma_gate.enter(rank)).collect();
        assert_eq!(guards.len(), SLOTS);
        drop(guards);

        std::mem::forget(cma_gate.enter(7).unwrap());
        // Rank 7 is dead, and the live rank frees its slot at the third check on it.
        let (mut checks, mut guard) = (0, cma_gate.enter(1));
        cma_gate.close(|rank| {
            checks += usize::from(rank == 1);
            guard.take_if(|_| checks == 3);
            rank != 7
        });
        assert!(guard.is_none() && cma_gate.enter(2).is_none());
    }
}
