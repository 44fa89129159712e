//! The symmetric heap: one sparse window, of which only what is allocated and touched takes memory.

use std::ffi::{c_int, c_long};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Once;

use sateen::{Op, Team};

use crate::boundary::report;
use crate::call::{Result, locked};
use crate::job::{Job, if_running, running};
use crate::memory::allocator::{Allocator, GRAIN};
use crate::memory::pages::{self, Pages};
use crate::memory::{Area, fork, window_options};
use crate::team::TeamHandle;

/// The heap's size is a multiple of this, and so is what an adapter registers.
const STEP: usize = 2 << 20;
/// The address space that the default heaps of a host take together, at most.
const ADDRESS_SPACE: usize = 1 << 43;
/// A freed block of this size goes back to the system.
const MIN_RELEASED_BYTES: usize = 32 << 20;

/// The heap, its size, and the alignment that it has at every PE. Collective.
pub fn create(world: &Team, wanted: Option<usize>) -> Result<(Area, usize, usize)> {
    let on_host = world.split_by(sateen::Level::Host)?.size();
    let default = pages::host_memory().total.min(ADDRESS_SPACE / on_host);
    let mut sizes = [wanted.map_or(0, |bytes| bytes as i64 + 1), -(default as i64)];
    world.all_reduce(&mut sizes, Op::Max)?;
    let is_chosen = sizes[0] != 0;
    let mut bytes = (if is_chosen { sizes[0] } else { -sizes[1] }) as usize;
    loop {
        bytes = bytes.next_multiple_of(STEP);
        let alignment = (bytes / 16).next_power_of_two().clamp(STEP, 1 << 30);
        match window_options().sparse(true).allocate(world, bytes + alignment) {
            Ok(window) => {
                let piece = window.direct_pointer(world.rank())?.ok_or("the heap is not mapped")?;
                let shift = piece.align_offset(alignment);
                let area = Area::new(window, piece.wrapping_add(shift), shift, 0)?;
                let heap = (area, bytes, alignment);
                fork::note(Pages { start: heap.0.start, bytes: STEP }, false);
                return Ok(heap);
            }
            // Under a limit on address space or file size. A quarter leaves the program room.
            Err(error) if !is_chosen && bytes > STEP && error.peer().is_none() => bytes /= 4,
            Err(error) => refuse!("no heap of {bytes} bytes: {error}; lower SHMEM_SYMMETRIC_SIZE"),
        }
    }
}

/// Frees every block.
pub fn clear(job: &Job) {
    *locked(&job.allocator) = Allocator::new(job.heap_bytes);
    release(job, 0..job.memory.heap.bytes());
}

/// Gives the whole pages of an unused range back, and returns those that it could.
fn release(job: &Job, range: Range<usize>) -> Option<Range<usize>> {
    let page = pages::size();
    let whole = range.start.next_multiple_of(page)..range.end / page * page;
    let pages =
        Pages { start: job.memory.heap.start.wrapping_add(whole.start), bytes: whole.len() };
    // SAFETY: nothing uses the range, and no adapter pins it.
    (!job.registers && !whole.is_empty() && unsafe { pages.release() }).then_some(whole)
}

/// The barrier of a call, which also finds PEs whose arguments differ.
fn agree(job: &Job, offset: usize, bytes: usize) -> Result<()> {
    job.default.quiet()?;
    let mine = [offset, bytes, !offset, !bytes].map(|word| word as u64);
    let mut least = mine;
    job.world.members.all_reduce(&mut least, Op::Min)?;
    if least != mine {
        refuse!("the PEs give different sizes or blocks; all must make the same call");
    }
    Ok(())
}

/// Makes the new block `span` symmetric. Collective.
fn expose(job: &Job, span: Range<usize>) -> Result<()> {
    let heap = &job.memory.heap;
    let top = heap.bytes().max(span.end.next_multiple_of(GRAIN));
    heap.resize(top);
    fork::note(Pages { start: heap.start, bytes: top.next_multiple_of(STEP) }, false);
    agree(job, span.start, span.len())?;
    if job.registers {
        // With a quarter more, a growing heap needs few registrations.
        let end =
            span.end.max(span.start + span.start / 4).next_multiple_of(STEP).min(job.heap_bytes);
        let part = span.start / STEP * STEP..end;
        heap.register(&job.world.members, span, part)?;
        job.world.members.barrier()?;
    }
    Ok(())
}

/// `fill` gets the block before other PEs may use it.
fn allocate(
    bytes: usize,
    alignment: usize,
    fill: impl FnOnce(&Job, Range<usize>),
) -> Result<*mut u8> {
    let job = running()?;
    if bytes == 0 {
        return Ok(null_mut());
    }
    // Programs for version 1.1 may give each PE another size.
    let mut most = [bytes as u64];
    job.world.members.all_reduce(&mut most, Op::Max)?;
    let bytes = most[0] as usize;
    let is_valid = alignment.is_power_of_two() && alignment <= job.max_alignment;
    let Some(offset) =
        is_valid.then(|| locked(&job.allocator).allocate(bytes, alignment)).flatten()
    else {
        static WARNED: Once = Once::new();
        if job.world.members.rank() == 0 && is_valid {
            let size = job.heap_bytes;
            let text = format!(
                "no room for {bytes} bytes in a heap of {size}; raise SHMEM_SYMMETRIC_SIZE"
            );
            WARNED.call_once(|| report(&"an allocation", &text));
        }
        return agree(job, usize::MAX, bytes).map(|()| null_mut());
    };
    fill(job, offset..offset + bytes);
    expose(job, offset..offset + bytes)?;
    Ok(job.memory.heap.start.wrapping_add(offset))
}

/// The block at `address`.
fn block(job: &Job, address: *mut u8) -> Result<Range<usize>> {
    let offset = address.addr().wrapping_sub(job.memory.heap.start.addr());
    match locked(&job.allocator).size_of(offset) {
        Some(bytes) => Ok(offset..offset + bytes),
        None => refuse!("{address:p} is no block from shmem_malloc, or has been freed already"),
    }
}

fn take_back(job: &Job, block: Range<usize>) {
    locked(&job.allocator).resize(block.start, 0);
    if block.len() >= MIN_RELEASED_BYTES {
        release(job, block);
    }
}

fn free(address: *mut u8) -> Result<()> {
    // Destructors may run after finalisation, which has freed everything, or in a fork.
    let Some(job) = if_running().filter(|_| !address.is_null()) else { return Ok(()) };
    let block = block(job, address)?;
    agree(job, block.start, 0)?;
    take_back(job, block);
    Ok(())
}

fn reallocate(address: *mut u8, bytes: usize) -> Result<*mut u8> {
    let job = running()?;
    if address.is_null() {
        return allocate(bytes, GRAIN, |_, _| ());
    } else if bytes == 0 {
        return free(address).map(|()| null_mut());
    }
    let old = block(job, address)?;
    agree(job, old.start, bytes)?;
    if locked(&job.allocator).resize(old.start, bytes) {
        return expose(job, old.start..old.start + bytes).map(|()| address);
    }
    // SAFETY: the new block is larger, and no PE uses either.
    let copy = |job: &Job, new: Range<usize>| unsafe {
        job.memory.heap.start.add(new.start).copy_from_nonoverlapping(address, old.len())
    };
    let moved = allocate(bytes, GRAIN, copy)?;
    if !moved.is_null() {
        take_back(job, old);
    }
    Ok(moved)
}

fn zero(job: &Job, block: Range<usize>) {
    // What has never been allocated is still zero.
    let used = block.start..block.end.min(job.memory.heap.bytes()).max(block.start);
    let released = (used.len() >= MIN_RELEASED_BYTES).then(|| release(job, used.clone())).flatten();
    let released = released.unwrap_or(used.end..used.end);
    for part in [used.start..released.start, released.end..used.end] {
        // SAFETY: it lies in the new block.
        unsafe { job.memory.heap.start.add(part.start).write_bytes(0, part.len()) };
    }
}

/// # Safety
/// As for [`Job::team`].
unsafe fn pointer(team: TeamHandle, address: *const u8, pe: c_int) -> Result<*mut u8> {
    let job = running()?;
    // SAFETY: as the caller promises.
    let pe = unsafe { job.team(team) }.and_then(|team| team.world_pe(pe).ok());
    let pointer =
        job.memory.find(address, 1).zip(pe).map(|((area, offset), pe)| area.pointer(offset, pe));
    Ok(pointer.transpose()?.flatten().unwrap_or(null_mut()))
}

calls!(
    fn shmem_malloc(size: usize) -> *mut u8 {
        allocate(size, GRAIN, |_, _| ())
    }

    fn shmem_malloc_with_hints(size: usize, _hints: c_long) -> *mut u8 {
        allocate(size, GRAIN, |_, _| ())
    }

    fn shmalloc(size: usize) -> *mut u8 {
        allocate(size, GRAIN, |_, _| ())
    }

    fn shmem_calloc(count: usize, size: usize) -> *mut u8 {
        allocate(count.saturating_mul(size), GRAIN, zero)
    }

    fn shmem_align(alignment: usize, size: usize) -> *mut u8 {
        allocate(size, alignment, |_, _| ())
    }

    fn shmemalign(alignment: usize, size: usize) -> *mut u8 {
        allocate(size, alignment, |_, _| ())
    }

    fn shmem_realloc(ptr: *mut u8, size: usize) -> *mut u8 {
        reallocate(ptr, size)
    }

    fn shrealloc(ptr: *mut u8, size: usize) -> *mut u8 {
        reallocate(ptr, size)
    }

    fn shmem_free(ptr: *mut u8) {
        free(ptr)
    }

    fn shfree(ptr: *mut u8) {
        free(ptr)
    }

    fn shmem_ptr(dest: *const u8, pe: c_int) -> *mut u8 {
        pointer(crate::team::WORLD, dest, pe)
    }

    fn shmem_team_ptr(team: TeamHandle, dest: *const u8, pe: c_int) -> *mut u8 {
        pointer(team, dest, pe)
    }

    fn shmem_addr_accessible(addr: *const u8, pe: c_int) -> c_int {
        let job = running()?;
        let is_symmetric = job.memory.find(addr, 1).is_some() || job.memory.is_constant(addr, 1);
        Ok((is_symmetric && job.world.world_pe(pe).is_ok()).into())
    }
);
