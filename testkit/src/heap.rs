//! Counts and limits allocations, in a program whose global allocator is [`Metered`].

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static ALL_ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// This thread's heap bytes, now and at most.
    pub static HEAP: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static LARGEST: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// How often this thread allocates during `work`.
pub fn allocations(work: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

/// How often any thread allocates during `work`.
pub fn all_allocations(work: impl FnOnce()) -> usize {
    let before = ALL_ALLOCATIONS.load(Relaxed);
    work();
    ALL_ALLOCATIONS.load(Relaxed) - before
}

/// Panics if `body` ever holds more than `limit` bytes. A single request for over a quarter of that
/// is refused, as under a memory cap, which aborts code that does not expect it.
pub fn within<T>(limit: usize, body: impl FnOnce() -> T) -> T {
    HEAP.set((0, 0));
    LARGEST.set(limit / 4);
    let result = body();
    LARGEST.set(usize::MAX);
    let (_, most) = HEAP.get();
    assert!(most <= limit as isize, "it held {most} bytes; the limit is {limit}");
    result
}

/// Runs `work` at no cost to this thread's heap.
pub fn uncounted<T>(work: impl FnOnce() -> T) -> T {
    let heap = HEAP.get();
    let outcome = work();
    HEAP.set(heap);
    outcome
}

pub struct Metered;

fn metered(layout: Layout, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if layout.size() > LARGEST.get() && !std::thread::panicking() {
        return std::ptr::null_mut();
    }
    ALLOCATIONS.set(ALLOCATIONS.get() + 1);
    ALL_ALLOCATIONS.fetch_add(1, Relaxed);
    let start = allocate();
    count(if start.is_null() { 0 } else { layout.size() as isize });
    start
}

fn count(bytes: isize) {
    let (now, most) = HEAP.get();
    HEAP.set((now + bytes, most.max(now + bytes)));
}

// SAFETY: every request is refused or passed on to the system's allocator.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `System` asks the same of a layout as this trait does.
        metered(layout, || unsafe { System.alloc(layout) })
    }

    // The default would touch every page.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        metered(layout, || unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the block came from `System`, with this layout.
        unsafe { System.dealloc(start, layout) }
    }
}
