//! Handles, waits and fences.
//!
//! A handle holds the number of a record of its unfinished operations, or 0. A number with no
//! record is complete, so a handle may be copied, abandoned or never initialised.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Mutex;

use sateen::raw;

use crate::boundary::Status;
use crate::call::{Result, locked, output};
use crate::group;
use crate::job::{with_job, world_rank};

/// Beyond this many records the oldest is finished, since a program that only fences never asks.
const MAX_RECORDS: usize = 1 << 14;

/// An `armci_hdl_t`.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Handle(u64);

const COMPLETE: Handle = Handle(0);

struct Records {
    unfinished: BTreeMap<u64, raw::Handle>,
    last_number: u64,
}

static RECORDS: Mutex<Records> =
    Mutex::new(Records { unfinished: BTreeMap::new(), last_number: 0 });

calls!(
    fn ARMCI_INIT_HANDLE(handle: *mut Handle) {
        reset(handle)
    }
    // Every handle carries any number of operations.
    fn ARMCI_SET_AGGREGATE_HANDLE(_handle: *mut Handle) {
        Ok(())
    }
    fn ARMCI_UNSET_AGGREGATE_HANDLE(_handle: *mut Handle) {
        Ok(())
    }

    fn ARMCI_Wait(handle: *mut Handle) -> Status {
        handle.as_mut().map_or_else(wait_all, Handle::wait)
    }
    fn ARMCI_Test(handle: *mut Handle) -> c_int {
        handle
            .as_mut()
            .map_or_else(|| wait_all().map(|()| true), Handle::test)
            .map(|complete| !complete)
    }
    fn ARMCI_WaitProc(rank: c_int) -> Status {
        let rank = world_rank(rank)?;
        with_job(|job| job.default_context().flush_rank_local(rank))
    }
    fn ARMCI_WaitAll() -> Status {
        wait_all()
    }

    fn ARMCI_Fence(rank: c_int) {
        fence(rank)
    }
    fn ARMCI_AllFence() {
        fence_all()
    }
    fn ARMCI_Barrier() {
        fence_all().and_then(|()| group::world()?.communicator.barrier())
    }
);

/// # Safety
/// `handle` is null or writable.
unsafe fn reset(handle: *mut Handle) -> Result<()> {
    // SAFETY: as the caller promises.
    if handle.is_null() { Ok(()) } else { unsafe { output(handle, COMPLETE, "the handle") } }
}

fn wait_all() -> Result<()> {
    with_job(|job| job.default_context().flush_local())
}

pub fn fence(rank: c_int) -> Result<()> {
    let rank = world_rank(rank)?;
    with_job(|job| job.default_context().flush_rank(rank))
}

pub fn fence_all() -> Result<()> {
    with_job(|job| job.default_context().flush())
}

pub fn forget_handles() {
    locked(&RECORDS).unfinished.clear();
}

impl Handle {
    /// Makes the handle stand for these operations too.
    pub fn track(&mut self, operations: raw::Handle) -> sateen::Result<()> {
        let Records { unfinished, last_number } = &mut *locked(&RECORDS);
        if let Some(record) = unfinished.get_mut(&{ self.0 }) {
            record.merge(operations);
            return Ok(());
        }
        *last_number += 1;
        self.0 = *last_number;
        unfinished.insert(self.0, operations);
        if unfinished.len() > MAX_RECORDS
            && let Some((_, mut oldest)) = unfinished.pop_first()
        {
            oldest.wait()?;
        }
        Ok(())
    }

    #[inline]
    fn wait(&mut self) -> Result<()> {
        match std::mem::replace(self, COMPLETE).0 {
            0 => Ok(()),
            number => {
                let record = locked(&RECORDS).unfinished.remove(&number);
                Ok(record.unwrap_or_default().wait()?)
            }
        }
    }

    fn test(&mut self) -> Result<bool> {
        if self.0 != 0
            && let Some(record) = locked(&RECORDS).unfinished.get_mut(&{ self.0 })
            && !record.test()?
        {
            return Ok(false);
        }
        self.wait().map(|()| true)
    }
}
