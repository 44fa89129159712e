//! Allocation. A collective allocation is a window, and its addresses are each owner's own.

pub mod table;

use std::ffi::{c_char, c_long, c_void};
use std::sync::atomic::{Ordering::SeqCst, fence};

use sateen::Window;

use crate::boundary::Status;
use crate::call::{Result, buffer, natural};
use crate::group::{self, Group};
use crate::job;
use crate::mpi::StoredGroup;

/// Of local memory: a cache line, and the widest vector.
const ALIGNMENT: usize = 64;

calls!(
    fn ARMCI_Malloc(starts: *mut usize, bytes: c_long) -> Status {
        allocate(starts, bytes, &group::world()?)
    }
    fn ARMCI_Free(start: *mut c_void) -> Status {
        job::unless_forked(|| free(start, &group::world()?))
    }
    fn ARMCI_Malloc_group(starts: *mut usize, bytes: c_long, group: *const StoredGroup) -> Status {
        allocate(starts, bytes, &group::find(group)?)
    }
    fn ARMCI_Free_group(start: *mut c_void, group: *const StoredGroup) -> Status {
        job::unless_forked(|| free(start, &group::find(group)?))
    }

    // The device is a hint at a kind of host memory, which ARMCI-MPI ignores too.
    fn ARMCI_Malloc_memdev(starts: *mut usize, bytes: c_long, _device: *const c_char) -> Status {
        allocate(starts, bytes, &group::world()?)
    }
    fn ARMCI_Malloc_group_memdev(
        starts: *mut usize,
        bytes: c_long,
        group: *const StoredGroup,
        _device: *const c_char,
    ) -> Status {
        allocate(starts, bytes, &group::find(group)?)
    }
    fn ARMCI_Free_memdev(start: *mut c_void) -> Status {
        job::unless_forked(|| free(start, &group::world()?))
    }

    fn ARMCI_Malloc_local(bytes: c_long) -> *mut c_void {
        allocate_local(natural(bytes, "the size")?)
    }
    fn ARMCI_Free_local(start: *mut c_void) -> Status {
        libc::free(start);
        Ok(())
    }

    // An owner may load and store at any time, so these only order its accesses.
    fn ARMCI_Access_begin(_address: *mut c_void) {
        order_accesses()
    }
    fn ARMCI_Access_end(_address: *mut c_void) {
        order_accesses()
    }
);

fn order_accesses() -> Result<()> {
    fence(SeqCst);
    Ok(())
}

/// # Safety
/// `starts` is null, or has room for an address for each member.
unsafe fn allocate(starts: *mut usize, bytes: c_long, group: &Group) -> Result<()> {
    let starts = buffer(starts, group.team.size(), "the array of addresses")?;
    let bytes = natural(bytes, "the size")?;
    let sizes = group.communicator.all_gather_word(bytes)?;
    let mut addresses = vec![0; sizes.len()];
    // With no address, a free could not name the window.
    if sizes.iter().any(|&size| size != 0) {
        let window = Window::allocate(&group.team, bytes)?;
        let mine = if bytes == 0 { 0 } else { window.local().as_ptr().expose_provenance() };
        addresses = group.communicator.all_gather_word(mine)?;
        let pieces = addresses.iter().zip(sizes).map(|(&start, bytes)| start..start + bytes);
        table::insert(window, group.members().zip(pieces));
    }
    // SAFETY: as the caller promises.
    unsafe { starts.copy_from(addresses.as_ptr(), addresses.len()) };
    Ok(())
}

fn free(start: *mut c_void, group: &Group) -> Result<()> {
    let addresses = group.communicator.all_gather_word(start.addr())?;
    let members: Vec<(usize, usize)> = group.members().zip(addresses).collect();
    Ok(table::remove(&members)?.map_or(Ok(()), Window::free)?)
}

fn allocate_local(bytes: usize) -> Result<*mut c_void> {
    let mut start = std::ptr::null_mut();
    // SAFETY: the alignment is a power of two, and the place for the address is writable.
    if unsafe { libc::posix_memalign(&raw mut start, ALIGNMENT, bytes) } != 0 {
        refuse!("the system has no {bytes} bytes of memory to give");
    }
    Ok(start)
}
