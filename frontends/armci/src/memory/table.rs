//! From a rank's address to a window: a binary search, behind each thread's last hit.

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};

use sateen::Window;

use crate::call::Result;
use crate::job::{self, NOT_STARTED};

/// One rank's part of an allocation. It is never empty.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub window: &'a Window,
    /// The owner's rank in the window's team.
    pub rank: usize,
    pub start: usize,
    bytes: usize,
}

struct Entry {
    addresses: Range<usize>,
    rank: usize,
    window: Arc<Window>,
}

#[derive(Clone, Copy)]
struct Hit {
    generation: u64,
    world_rank: c_int,
    rank: usize,
    start: usize,
    bytes: usize,
    window: *const Window,
}

/// For each world rank, its pieces by ascending address.
static TABLE: RwLock<Vec<Vec<Entry>>> = RwLock::new(Vec::new());
/// Grows whenever a window leaves the table, which outdates every thread's last hit.
static GENERATION: AtomicU64 = AtomicU64::new(1);

thread_local! {
    static LAST: Cell<Hit> = const {
        let window = std::ptr::null();
        Cell::new(Hit { generation: 0, world_rank: 0, rank: 0, start: 0, bytes: 0, window })
    };
}

impl Piece<'_> {
    #[inline(always)]
    pub fn holds(&self, address: usize) -> bool {
        address.wrapping_sub(self.start) < self.bytes
    }
}

/// The piece of `world_rank` that holds `address`.
///
/// # Safety
/// Its allocation is not freed during `'a`.
#[inline(always)]
pub unsafe fn find<'a>(world_rank: c_int, address: usize) -> Result<Piece<'a>> {
    let mut hit = LAST.get();
    if hit.generation != GENERATION.load(Relaxed)
        || hit.world_rank != world_rank
        || address.wrapping_sub(hit.start) >= hit.bytes
    {
        hit = search(world_rank, address)?;
    }
    // SAFETY: the window was in the table in this generation, and the caller keeps it there.
    let window = unsafe { &*hit.window };
    Ok(Piece { window, rank: hit.rank, start: hit.start, bytes: hit.bytes })
}

#[inline(never)]
fn search(world_rank: c_int, address: usize) -> Result<Hit> {
    let table = TABLE.read().unwrap_or_else(PoisonError::into_inner);
    if table.is_empty() {
        refuse!("{NOT_STARTED}");
    }
    let entry = entry(&table, job::world_rank(world_rank)?, address)?;
    let hit = Hit {
        generation: GENERATION.load(Relaxed),
        world_rank,
        rank: entry.rank,
        start: entry.addresses.start,
        bytes: entry.addresses.len(),
        window: Arc::as_ptr(&entry.window),
    };
    LAST.set(hit);
    Ok(hit)
}

fn entry(table: &[Vec<Entry>], world_rank: usize, address: usize) -> Result<&Entry> {
    let entries = &table[world_rank];
    match entries.get(entries.partition_point(|entry| entry.addresses.end <= address)) {
        Some(entry) if entry.addresses.contains(&address) => Ok(entry),
        _ => refuse!(
            "rank {world_rank} has no allocation at {address:#x}; a remote address must come from \
             ARMCI_Malloc, and not be freed"
        ),
    }
}

fn edit() -> RwLockWriteGuard<'static, Vec<Vec<Entry>>> {
    TABLE.write().unwrap_or_else(PoisonError::into_inner)
}

/// Leaves an empty table for a world of `ranks`.
pub fn reset(ranks: usize) {
    let mut table = edit();
    GENERATION.fetch_add(1, Relaxed);
    *table = std::iter::repeat_with(Vec::new).take(ranks).collect();
}

/// Adds a window, given each member's world rank and addresses in the order of its team.
pub fn insert(window: Window, members: impl Iterator<Item = (usize, Range<usize>)>) {
    let (mut table, window) = (edit(), Arc::new(window));
    for (rank, (world_rank, addresses)) in members.enumerate() {
        if !addresses.is_empty() {
            let entries = &mut table[world_rank];
            let place = entries.partition_point(|entry| entry.addresses.start < addresses.start);
            entries.insert(place, Entry { addresses, rank, window: Arc::clone(&window) });
        }
    }
}

/// Takes out the window that these world ranks name, each by an address in its piece or by 0.
pub fn remove(members: &[(usize, usize)]) -> Result<Option<Window>> {
    const OTHER_GROUP: &str = "the allocation belongs to another group; free it with that group";
    let mut table = edit();
    let mut named = members.iter().filter(|&&(_, address)| address != 0);
    let Some(&(first, address)) = named.next() else { return Ok(None) };
    let window = Arc::clone(&entry(&table, first, address)?.window);
    for &(other, address) in named {
        if !Arc::ptr_eq(&entry(&table, other, address)?.window, &window) {
            refuse!("ranks {first} and {other} are freeing different allocations");
        }
    }
    if window.team().size() != members.len() {
        refuse!("{OTHER_GROUP}");
    }
    GENERATION.fetch_add(1, Relaxed);
    for &(world_rank, _) in members {
        table[world_rank].retain(|entry| !Arc::ptr_eq(&entry.window, &window));
    }
    Ok(Some(Arc::into_inner(window).ok_or(OTHER_GROUP)?))
}
