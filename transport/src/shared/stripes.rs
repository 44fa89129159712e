//! The locks that make accumulates atomic: a small table in shared memory, striped over a window.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use super::atomic::AtomicU32;
use super::futex;
use crate::{Error, Result};

const STRIPES: usize = 8;
/// Consecutive runs of this many bytes take the stripes in turn.
pub(crate) const GRANULE: usize = 128 << 10;
/// Set in a held word when someone sleeps on it.
const SLEEPERS: u32 = 1 << 31;
/// Set in a held word whose holder will wake nobody, and so frees it with a plain store.
const BRIEF: u32 = 1 << 30;
/// A waiter's first and longest sleep behind such a holder.
const NAPS: (Duration, Duration) = (Duration::from_micros(20), Duration::from_millis(2));
/// How often a waiter looks before it sleeps. The model checker tries every value that each might see.
const LOOKS: u32 = if cfg!(test) { 1 } else { 12 };
/// The pause between looks doubles up to this many spins. A busy holder then gets several turns in
/// a row, and the data cross between cores less often.
const MAX_PAUSE: u32 = 256;
/// How often a waiter asks whether the rank that it waits for still lives.
pub(crate) const LIVENESS_PERIOD: Duration = Duration::from_millis(50);

/// Who takes a lock, and how it learns that another holder has died.
pub(crate) trait LockOwner {
    fn rank(&self) -> usize;
    fn check_alive(&self, rank: usize) -> Result<()>;
}

/// Zero, or the holder's world rank plus one, perhaps with [`SLEEPERS`] or [`BRIEF`] but never both.
#[derive(Default)]
#[repr(C, align(64))]
struct Word(AtomicU32);

/// All zeroes is a table with every lock free.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Stripes {
    locks: [Word; STRIPES],
    /// The rank that died holding a lock, leaving an update half done.
    poisoned_by: AtomicU32,
    /// Set by an owner that sleeps until the window changes. It shares the line that atomics read
    /// anyway, and that nothing else writes.
    awaited: AtomicU32,
}

pub(crate) struct Guard<'a> {
    stripes: &'a Stripes,
    first: &'a AtomicU32,
    /// A bit for each further stripe that it holds.
    others: u32,
}

/// One lock, which nobody else writes to while it is held.
pub(crate) struct BriefGuard<'a>(&'a AtomicU32);

impl Drop for BriefGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(0, Release);
    }
}

/// The stripes whose bits are set, in ascending order.
#[inline(always)]
fn members(stripes: u32) -> impl Iterator<Item = usize> {
    (0..STRIPES).filter(move |stripe| stripes >> stripe & 1 != 0)
}

impl Stripes {
    /// Takes the locks over the non-empty `span`, in ascending order so that holders cannot deadlock.
    #[inline(always)]
    pub(crate) fn lock(
        &self,
        span: Range<usize>,
        lock_owner: &impl LockOwner,
    ) -> Result<Guard<'_>> {
        match self.try_lock(span.clone(), lock_owner) {
            Some(guard) => Ok(guard),
            None => self.lock_granules(span, lock_owner),
        }
    }

    /// As [`lock`](Self::lock), if one lock covers `span` and can be had at once.
    #[inline(always)]
    pub(crate) fn try_lock(
        &self,
        span: Range<usize>,
        lock_owner: &impl LockOwner,
    ) -> Option<Guard<'_>> {
        let first = self.try_take(span, lock_owner.rank() as u32 + 1)?;
        Some(Guard { stripes: self, first, others: 0 })
    }

    /// As [`try_lock`](Self::try_lock), for a holder that does very little. It saves a locked
    /// instruction, so the holder's later loads may pass its stores.
    #[inline(always)]
    pub(crate) fn try_lock_briefly(
        &self,
        span: Range<usize>,
        lock_owner: &impl LockOwner,
    ) -> Option<BriefGuard<'_>> {
        self.try_take(span, (lock_owner.rank() as u32 + 1) | BRIEF).map(BriefGuard)
    }

    #[inline(always)]
    fn try_take(&self, span: Range<usize>, held: u32) -> Option<&AtomicU32> {
        let granule = span.start / GRANULE;
        let word = &self.locks[granule % STRIPES].0;
        let is_taken = granule == (span.end - 1) / GRANULE
            && self.poisoned_by.load(Relaxed) == 0
            && word.compare_exchange(0, held, Acquire, Relaxed).is_ok();
        is_taken.then_some(word)
    }

    #[inline(never)]
    fn lock_granules(&self, span: Range<usize>, lock_owner: &impl LockOwner) -> Result<Guard<'_>> {
        self.check_poison()?;
        let (first, last) = (span.start / GRANULE, (span.end - 1) / GRANULE);
        let run = ((1u32 << (last - first + 1).min(STRIPES)) - 1) << (first % STRIPES);
        let wanted = (run | run >> STRIPES) & ((1 << STRIPES) - 1);
        let take = |stripe: usize| {
            let word = &self.locks[stripe].0;
            self.wait_for(word, lock_owner.rank() as u32 + 1, lock_owner).map(|()| word)
        };
        let lowest = wanted.trailing_zeros() as usize;
        let mut guard = Guard { stripes: self, first: take(lowest)?, others: 0 };
        for stripe in members(wanted).skip(1) {
            take(stripe)?;
            guard.others |= 1 << stripe;
        }
        Ok(guard)
    }

    #[inline(never)]
    fn unlock_all(&self, stripes: u32) {
        members(stripes).for_each(|stripe| unlock(&self.locks[stripe].0));
    }

    /// Whether the next rank to write to the window should wake its owner. Only a hint: the owner's
    /// sleeps are short.
    #[inline(always)]
    pub(crate) fn is_awaited(&self) -> bool {
        self.awaited.load(Relaxed) != 0
    }

    pub(crate) fn set_awaited(&self, awaited: bool) {
        self.awaited.store(awaited.into(), Relaxed);
    }

    #[inline]
    fn check_poison(&self) -> Result<()> {
        match self.poisoned_by.load(Relaxed).checked_sub(1) {
            None => Ok(()),
            Some(rank) => {
                Err(Error::poisoned_by(rank as usize, "the window, in the middle of an accumulate"))
            }
        }
    }

    fn wait_for(&self, word: &AtomicU32, me: u32, lock_owner: &dyn LockOwner) -> Result<()> {
        // Signals cut sleeps short, so the time since the last look at the holder adds up over them.
        let (mut looks, mut last_watch, mut nap) = (0, None, NAPS.0);
        loop {
            let seen = word.load(Relaxed);
            if seen == 0 {
                if word.compare_exchange(0, me, Acquire, Relaxed).is_ok() {
                    return Ok(());
                }
            } else if looks < LOOKS {
                (0..MAX_PAUSE.min(4 << looks)).for_each(|_| std::hint::spin_loop());
                looks += 1;
            } else if seen & BRIEF != 0
                || word.compare_exchange(seen, seen | SLEEPERS, Relaxed, Relaxed).is_ok()
            {
                last_watch.get_or_insert_with(Instant::now);
                if seen & BRIEF == 0 {
                    futex::sleep(word, seen | SLEEPERS, LIVENESS_PERIOD);
                } else {
                    futex::nap(word, seen, nap);
                    // A busy holder is free only for moments, which one look after each nap would miss.
                    (nap, looks) = (NAPS.1.min(2 * nap), LOOKS.div_ceil(2));
                }
                let owner = seen & !(SLEEPERS | BRIEF);
                // A rank may release the lock and then exit, so look at the word after the evidence.
                if last_watch.take_if(|last| last.elapsed() >= LIVENESS_PERIOD).is_some()
                    && lock_owner.check_alive(owner as usize - 1).is_err()
                    && word.load(Relaxed) & !(SLEEPERS | BRIEF) == owner
                {
                    self.poisoned_by.store(owner, Relaxed);
                }
                self.check_poison()?;
            }
        }
    }
}

impl Drop for Guard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.unlock();
    }
}

impl Guard<'_> {
    /// As a drop, which the compiler does not always inline. That would cost a scalar atomic a fifth.
    #[inline(always)]
    pub(crate) fn release(self) {
        std::mem::ManuallyDrop::new(self).unlock();
    }

    #[inline(always)]
    fn unlock(&mut self) {
        unlock(self.first);
        if self.others != 0 {
            self.stripes.unlock_all(self.others);
        }
    }
}

#[inline(always)]
fn unlock(word: &AtomicU32) {
    if word.swap(0, Release) & SLEEPERS != 0 {
        futex::wake_all(word);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::fuzzing::StandIn;

    #[test]
    fn a_span_takes_exactly_the_stripes_over_it() {
        let stripes = Stripes::default();
        let locked = || {
            let bits = stripes.locks.iter().map(|word| u32::from(word.0.load(Relaxed) != 0));
            bits.rev().fold(0, |all, bit| all << 1 | bit)
        };
        let held = |span| {
            assert_eq!(locked(), 0);
            let _guard = stripes.lock(span, &StandIn(0)).unwrap();
            locked()
        };
        assert_eq!(held(0..GRANULE), 0b1);
        assert_eq!(held(GRANULE - 1..GRANULE + 1), 0b11);
        assert_eq!(held(7 * GRANULE..9 * GRANULE), 0b1000_0001);
        assert_eq!(held(3 * GRANULE..usize::MAX), 0xff);
        assert_eq!(locked(), 0);
    }

    #[test]
    fn a_dead_brief_holder_is_named() {
        let stripes = Stripes::default();
        std::mem::forget(stripes.try_lock_briefly(0..1, &StandIn(7)).unwrap());
        let error = stripes.lock(0..1, &StandIn(0)).err().unwrap();
        assert_eq!((error.kind(), error.peer()), (ErrorKind::Poisoned, Some(7)));
    }

    #[test]
    fn a_dead_holder_poisons_every_stripe() {
        let stripes = Stripes::default();
        std::mem::forget(stripes.lock(GRANULE..GRANULE + 1, &StandIn(7)).unwrap());
        for span in [0..2 * GRANULE, 0..1] {
            let error = stripes.lock(span, &StandIn(0)).err().unwrap();
            assert_eq!((error.kind(), error.peer()), (ErrorKind::Poisoned, Some(7)));
        }
        assert!(stripes.try_lock(0..1, &StandIn(0)).is_none());
    }
}
