//! Waits and tests on this PE's own symmetric variables.

use std::cell::Cell;
use std::cmp::Ordering;
use std::ffi::c_int;
use std::fmt::Display;
use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use crate::call::{Result, array, buffer};
use crate::family::{Call, Kind, Operation, VECTOR, WAITS};
use crate::job::{Job, running};
use crate::memory::Area;
use crate::start::check_alive;

/// How often a wait looks by itself, before it also serves other PEs.
const SPINS: usize = 400;
/// A thread whose tests keep failing offers its core, and looks for a death, once in so many.
const YIELD_PERIOD: usize = 16;
const WATCH_PERIOD: usize = 4096;

/// Variables of this PE, and how they must compare.
struct Watched<'a> {
    job: &'a Job,
    area: &'a Area,
    first: *const u8,
    call: &'a Call,
    /// A bit for each outcome that counts: less, equal and greater.
    wanted: u8,
}

impl<'a> Watched<'a> {
    #[inline]
    fn new(first: *const u8, count: usize, comparison: c_int, call: &'a Call) -> Result<Self> {
        let job = running()?;
        let area = job.memory.place(first, call.bytes(count)?, 0, "ivar")?.area;
        if first.addr() & (call.size() - 1) != 0 {
            refuse!("`ivar` at {first:p} is not aligned to its {} bytes", call.size());
        }
        // In the order of the constants: EQ, NE, GT, GE, LT, LE.
        let Some(&wanted) = [0b010, 0b101, 0b100, 0b110, 0b001, 0b011].get(comparison as usize)
        else {
            refuse!("`cmp` is {comparison}; use a SHMEM_CMP_* constant");
        };
        Ok(Self { job, area, first, call, wanted })
    }

    /// The variable at `index`, if it compares with `value` as wanted.
    #[inline(always)]
    fn look(&self, index: usize, value: u64) -> Option<u64> {
        let at = self.first.wrapping_add(index * self.call.size()).cast_mut();
        // SAFETY: `new` found the variables aligned and in symmetric memory.
        let seen = unsafe {
            match self.call.size() {
                8 => AtomicU64::from_ptr(at.cast()).load(Acquire),
                4 => AtomicU32::from_ptr(at.cast()).load(Acquire).into(),
                _ => AtomicU16::from_ptr(at.cast()).load(Acquire).into(),
            }
        };
        let [left, right] = [seen, value].map(|bits| bits << (64 - 8 * self.call.size()));
        let outcome: Ordering = match self.call.kind {
            Kind::Signed => (left as i64).cmp(&(right as i64)),
            _ => left.cmp(&right),
        };
        (self.wanted >> (outcome as i8 + 1) & 1 != 0).then_some(seen)
    }

    #[inline(always)]
    fn wait<T>(&self, mut look: impl FnMut() -> Option<T>) -> Result<T> {
        for _ in 0..if self.job.may_spin { SPINS } else { 1 } {
            if let Some(found) = look() {
                return Ok(found);
            }
            std::hint::spin_loop();
        }
        Ok(self.area.whole.window.local().wait_for(self.call as &dyn Display, look)?)
    }

    /// Waits or tests, as the call does.
    #[inline(always)]
    fn find<T>(&self, mut look: impl FnMut() -> Option<T>) -> Result<Option<T>> {
        if self.call.has(WAITS) {
            return self.wait(look).map(Some);
        }
        look().map_or_else(|| between_tests(self.job).map(|()| look()), |found| Ok(Some(found)))
    }
}

/// Programs spin on tests, and may have more PEs than cores.
pub fn between_tests(job: &Job) -> Result<()> {
    thread_local!(static FAILURES: Cell<usize> = const { Cell::new(0) });
    let (world, failures) = (&job.world.members, FAILURES.replace(FAILURES.get() + 1) + 1);
    world.progress();
    if !job.may_spin && failures.is_multiple_of(YIELD_PERIOD) {
        std::thread::yield_now();
    }
    if failures.is_multiple_of(WATCH_PERIOD) {
        check_alive(failures / WATCH_PERIOD % world.size())
    } else {
        Ok(())
    }
}

calls!(
    fn family_wait(variable: *const u8, comparison: c_int, value: u64, call: &Call) -> u64 [as call] {
        let watched = Watched::new(variable, 1, comparison, call)?;
        watched.wait(|| watched.look(0, value))
    }

    fn family_test(variable: *const u8, comparison: c_int, value: u64, call: &Call) -> c_int [as call] {
        let watched = Watched::new(variable, 1, comparison, call)?;
        Ok(watched.find(|| watched.look(0, value))?.is_some().into())
    }

    fn family_watch(
        variables: *const u8,
        count: usize,
        indices: *mut usize,
        status: *const c_int,
        comparison: c_int,
        values: *const u8,
        call: &Call,
    ) -> usize [as call] {
        call.bytes(count)?;
        let status = if status.is_null() { &[] } else { array(status, count, "status")? };
        let counts = |&index: &usize| status.get(index).is_none_or(|&status| status == 0);
        let nothing = match call.operation {
            Operation::Any => usize::MAX,
            _ => 0,
        };
        if !(0..count).any(|index| counts(&index)) {
            return Ok(if call.operation == Operation::All { 1 } else { nothing });
        }
        let (watched, size) = (Watched::new(variables, count, comparison, call)?, call.size());
        let values = array(values, if call.has(VECTOR) { count * size } else { size }, "cmp_values")?;
        let holds = |&index: &usize| {
            let (mut bits, at) = ([0; 8], if call.has(VECTOR) { index * size } else { 0 });
            bits[..size].copy_from_slice(&values[at..at + size]);
            watched.look(index, u64::from_le_bytes(bits)).is_some()
        };
        let found = match call.operation {
            Operation::All => {
                // Each need only have held once.
                let mut left = (0..count).filter(counts).peekable();
                watched.find(|| {
                    while left.next_if(holds).is_some() {}
                    left.peek().is_none().then_some(1)
                })
            }
            Operation::Any => {
                // A series of calls must come to every variable that holds, whatever other calls lie between.
                thread_local!(static SEED: Cell<u64> = const { Cell::new(0) });
                SEED.set(SEED.get().wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
                let first = (SEED.get() >> 24) as usize % count;
                watched.find(|| (first..count).chain(0..first).filter(counts).find(holds))
            }
            _ => {
                let indices = buffer(indices, count, "indices")?;
                watched.find(|| {
                    let holding = (0..count).filter(counts).filter(holds).enumerate();
                    holding.map(|(place, index)| (indices.add(place).write(index), place + 1).1).last()
                })
            }
        };
        Ok(found?.unwrap_or(nothing))
    }

    fn shmem_signal_fetch(sig_addr: *mut u64) -> u64 {
        let job = running()?;
        job.memory.place(sig_addr.cast(), 8, 0, "sig_addr")?;
        if !sig_addr.is_aligned() {
            refuse!("`sig_addr` at {sig_addr:p} is not aligned to 8 bytes");
        }
        if !job.may_spin {
            between_tests(job)?;
        }
        Ok(AtomicU64::from_ptr(sig_addr).load(Acquire))
    }
);
