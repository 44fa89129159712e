//! A rank's notice board: where its waiting threads sleep, and where peers announce new rings.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use super::atomic::{AtomicU32, AtomicU64, fence};
use super::visitors::Visitors;
use super::{FileHandle, Opening, Pages, SharedMemory, futex};
use crate::{Result, refuse};

/// Rings that one rank can be offered: one per context of each rank on its host.
const NOTICES: usize = 1 << 16;

#[repr(C)]
struct Contents {
    /// Changes whenever sleepers should look again.
    epoch: AtomicU32,
    sleepers: AtomicU32,
    notices_claimed: AtomicU64,
    visitors: Visitors,
    notices: [Notice; NOTICES],
}

#[repr(C)]
struct Notice {
    /// The announcing rank plus one, written last.
    rank: AtomicU64,
    handle: [AtomicU64; 3],
}

pub(crate) struct Board(SharedMemory);

impl Board {
    pub(crate) fn new() -> Result<Self> {
        SharedMemory::create(size_of::<Contents>(), Pages::Small).map(Self)
    }

    pub(crate) fn open(file: Opening) -> Result<Self> {
        SharedMemory::finish_opening(file, size_of::<Contents>(), Pages::Small).map(Self)
    }

    pub(crate) fn handle(&self) -> FileHandle {
        self.0.handle()
    }

    #[inline]
    fn contents(&self) -> &Contents {
        // SAFETY: both constructors map at least this size, page-aligned; it holds only atomics.
        unsafe { &*self.0.start().cast() }
    }

    pub(crate) fn visitors(&self) -> &Visitors {
        &self.contents().visitors
    }

    /// Wakes the rank's sleeping threads, after a change that they may be waiting for.
    #[inline]
    pub(crate) fn wake(&self) {
        // Pairs with the fence in `sleep_unless`: either it sees the change, or this sees the sleeper.
        fence(SeqCst);
        let contents = self.contents();
        if contents.sleepers.load(Relaxed) != 0 {
            contents.epoch.fetch_add(1, Release);
            futex::wake_all(&contents.epoch);
        }
    }

    /// Sleeps until woken or timed out, unless `ready`. Returns false on a time-out.
    pub(crate) fn sleep_unless(&self, timeout: Duration, ready: impl FnOnce() -> bool) -> bool {
        let contents = self.contents();
        let epoch = contents.epoch.load(Acquire);
        contents.sleepers.fetch_add(1, Relaxed);
        fence(SeqCst);
        let ready = ready();
        if !ready {
            futex::sleep(&contents.epoch, epoch, timeout);
        }
        contents.sleepers.fetch_sub(1, Relaxed);
        ready || contents.epoch.load(Relaxed) != epoch
    }

    /// Offers the board's owner a pair of rings from `rank`.
    pub(crate) fn announce(&self, rank: usize, rings: FileHandle) -> Result<()> {
        let index = self.contents().notices_claimed.fetch_add(1, Relaxed) as usize;
        let Some(notice) = self.contents().notices.get(index) else {
            refuse!(System, "a rank serves at most {NOTICES} contexts of its host; use fewer");
        };
        for (word, value) in notice.handle.iter().zip(bytemuck::cast::<_, [u64; 3]>(rings)) {
            word.store(value, Relaxed);
        }
        notice.rank.store(rank as u64 + 1, Release);
        Ok(())
    }

    /// How many notices have been begun.
    #[inline]
    pub(crate) fn notices(&self) -> usize {
        (self.contents().notices_claimed.load(Relaxed) as usize).min(NOTICES)
    }

    /// The rank and rings of a notice, once its writer has finished.
    pub(crate) fn notice(&self, index: usize) -> Option<(usize, FileHandle)> {
        let notice = &self.contents().notices[index];
        let rank = notice.rank.load(Acquire).checked_sub(1)?;
        Some((
            rank as usize,
            bytemuck::cast(notice.handle.each_ref().map(|word| word.load(Relaxed))),
        ))
    }
}
