//! Where a window's memory comes from, and how long it lives.

use sateen::{ErrorKind, LockMode, Op, Window, WindowOptions};
use testkit::rank::{Rank, contents, dense, fetched, refused};

pub fn sizes_differ(me: &Rank) {
    let window = Window::allocate(me, 5000 * me.rank()).unwrap();
    assert!(window.local().as_ptr().addr().is_multiple_of(4096));
    for rank in 0..me.size() {
        let bytes = window.bytes(rank).unwrap();
        assert_eq!(bytes, 5000 * rank);
        refused(window.put(&[1_u8], rank, bytes, &dense::<u8>(1)), ErrorKind::Bounds, &[]);
        if let Some(last) = bytes.checked_sub(1) {
            window.fetch_op(1_u8, rank, last, Op::Sum).unwrap();
        }
    }
    let piece = me.settled::<u8>(&window);
    assert_eq!(piece.last().copied(), (me.rank() != 0).then_some(me.size() as u8));
    window.free().unwrap();
}

/// Unaligned memory in the middle of an array; rank 1 gives none at all.
pub fn over_callers_memory(me: &Rank) {
    let mut memory = [7_u8; 32];
    let (start, bytes) = if me.rank() == 1 {
        (std::ptr::null_mut(), 0)
    } else {
        (memory.as_mut_ptr().wrapping_add(3), 9)
    };
    // SAFETY: the array is not used again until the window is freed.
    let window = unsafe { WindowOptions::new().over(me, start, bytes) }.unwrap();
    assert_eq!(window.local().as_ptr(), start);
    window.accumulate(&[1_u64], 0, 1, &dense::<u64>(1), Op::Sum).unwrap();
    window.put(&[9_u8], 0, 0, &dense::<u8>(1)).unwrap();
    // Freeing completes the operations.
    window.free().unwrap();
    let mut expected = [7; 32];
    if me.rank() == 0 {
        (expected[3], expected[4]) = (9, 7 + me.size() as u8);
    }
    assert_eq!(memory, expected);
}

pub fn direct_pointers(me: &Rank) {
    let window = me.window_of(&[me.rank() as u64, 0]);
    assert_eq!(window.direct_pointer(me.rank()).unwrap(), Some(window.local().as_ptr()));
    let pointer = window.direct_pointer(me.next()).unwrap();
    assert_eq!(pointer.is_some(), me.shares_memory_with(me.next()));
    if let Some(words) = pointer.map(|pointer| pointer.cast::<u64>()) {
        // SAFETY: the piece has two words, and only this rank writes the second.
        unsafe { words.add(1).write(words.read() + 100) };
    }
    let stored = if me.shares_memory_with(me.previous()) { me.rank() as u64 + 100 } else { 0 };
    assert_eq!(me.settled::<u64>(&window), [me.rank() as u64, stored]);
    window.free().unwrap();

    let private = WindowOptions::new().adopt(me, vec![0_u8]).unwrap();
    assert_eq!(private.direct_pointer(me.next()).unwrap().is_some(), me.size() == 1);
    private.free().unwrap();
}

pub fn dropped_window_is_served(me: &Rank) {
    // Large enough that the allocator would unmap it.
    const WORDS: usize = 32 << 10;
    let values = vec![me.rank() as u64 + 1; WORDS];
    for window in [me.window_of(&values), WindowOptions::new().adopt(me, values.clone()).unwrap()] {
        let kept = (me.rank() == 0).then_some(window);
        me.barrier().unwrap();
        if let Some(window) = kept {
            let owner = me.size() - 1;
            assert_eq!(window.fetch_op(0_u64, owner, 8, Op::Sum).unwrap(), me.size() as u64);
            assert!(fetched::<u64>(&window, owner, 0, WORDS) == [me.size() as u64; WORDS]);
        }
        me.barrier().unwrap();
    }
}

pub fn freed_window_refuses(me: &Rank) {
    let window = me.window_of(&[4_u64]);
    let other = window.on(me.default_context()).unwrap();
    window.free().unwrap();
    refused(other.put(&[1_u64], me.next(), 0, &dense::<u64>(1)), ErrorKind::Closed, &["freed"]);
    refused(other.lock(me.next(), LockMode::Shared), ErrorKind::Closed, &["freed"]);
    refused(other.direct_pointer(me.next()), ErrorKind::Closed, &["freed"]);
    assert_eq!(contents::<u64>(&other), [4], "a handle keeps its own memory");
    refused(other.free(), ErrorKind::Closed, &["freed already"]);
}

/// Only the last rank asks for too much, and all hear of it.
pub fn larger_than_memory(me: &Rank) {
    let (system, last) = (rustix::system::sysinfo(), me.size() - 1);
    let twice = 2 * system.totalram as usize * system.mem_unit as usize;
    let bytes = if me.rank() == last { twice } else { 0 };
    refused(Window::allocate(me, bytes), ErrorKind::System, &["memory", "sparse"]);
    let window = WindowOptions::new().sparse(true).allocate(me, bytes).unwrap();
    window.fetch_op(1_u64, last, twice - 8, Op::Sum).unwrap();
    me.barrier().unwrap();
    assert_eq!(fetched::<u64>(&window, last, twice - 16, 2), [0, me.size() as u64]);
    window.free().unwrap();
}

/// Under ThreadSanitizer this also shows that the threads' race is no data race.
pub fn local_copies_at_every_alignment(me: &Rank) {
    let window = me.allocate(32);
    let (local, mut model) = (window.local(), [0_u8; 32]);
    for (offset, bytes) in (0..9).flat_map(|offset| [0, 1, 7, 8, 19].map(|bytes| (offset, bytes))) {
        let (data, mut back): (Vec<u8>, _) =
            ((offset as u8..).take(bytes).collect(), vec![0; bytes]);
        local.write(offset, &data).and_then(|()| local.read(offset, &mut back)).unwrap();
        model[offset..][..bytes].copy_from_slice(&data);
        assert_eq!((back, contents::<u8>(&window)), (data, model.to_vec()));
    }
    std::thread::scope(|threads| {
        threads.spawn(|| local.write(0, &[1_u8; 32]).unwrap());
        local.write(0, &[1_u8; 32]).and_then(|()| local.read(0, &mut model)).unwrap();
    });
    assert_eq!(model, [1; 32]);
    window.free().unwrap();
}
