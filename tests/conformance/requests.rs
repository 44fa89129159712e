//! Nonblocking operations: requests that own their buffers, and scopes that wait.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use sateen::raw::{Action, Buffer, Combine, Completion, Handle, Target};
use sateen::{ErrorKind, Layout, Op, Owned, Primitive, Request, Window};
use testkit::eventually;
use testkit::rank::{Rank, assert_same, contents, dense, is_checked, refused};

/// More than a channel's credit, so that an operation cannot finish in its first call.
const LONG: usize = 4400 << 10;

pub fn test_wait_any_and_all(me: &Rank) {
    let window = me.window_of(&[me.rank() as i32; 64]);
    let get = |index: usize| {
        window.start_get(vec![-1; 2], index % me.size(), 8 * index, &dense::<i32>(2))
    };

    let mut polled = get(me.next());
    eventually(|| polled.test().unwrap());
    assert!(polled.test().unwrap(), "a finished request stays finished");
    assert_eq!(polled.into_vec(), [me.next() as i32; 2]);

    let mut requests: Vec<_> = (0..12).map(get).collect();
    requests[5].wait().unwrap();
    let mut order: Vec<_> =
        std::iter::from_fn(|| Request::wait_any(&mut requests).unwrap()).take(99).collect();
    order.sort_unstable();
    assert_eq!(order, [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11]);
    for (index, request) in requests.into_iter().enumerate() {
        assert_eq!(request.into_vec(), [(index % me.size()) as i32; 2]);
    }
    assert_eq!(Request::<i32>::wait_any(&mut []).unwrap(), None);

    // A refused request among others keeps its vector, and stops none of them.
    let (rank, pair) = (me.next(), dense::<i32>(2));
    let backwards = Layout::vector(Primitive::I32, 2, 1, -2).unwrap();
    let mut mixed = [
        window.start_put(Owned::new(vec![20, 0, 10], &backwards).at(2), rank, 248, &pair),
        window.start_get(vec![-1, -1], rank, 252, &pair),
        window.start_accumulate(vec![1, 2], rank, 248, &pair, Op::Sum),
        window.start_fetch_accumulate(
            vec![2, 3],
            Owned::new(vec![-1; 3], &backwards).at(2),
            rank,
            248,
            &pair,
            Op::Product,
        ),
        window.start_get(vec![0, 0], rank, 248, &pair),
    ];
    refused(Request::wait_all(&mut mixed), ErrorKind::Bounds, &["get", "252..260"]);
    refused(mixed[1].test(), ErrorKind::Bounds, &[]);
    let vectors = mixed.map(Request::into_vec);
    assert_eq!(vectors, [&[20, 0, 10][..], &[-1, -1], &[1, 2], &[22, -1, 11], &[22, 66]]);
    window.free().unwrap();
}

pub fn dropped_and_forgotten(me: &Rank) {
    let (window, all) = (me.allocate(LONG), dense::<u8>(LONG));
    drop(window.start_put(vec![1_u8; LONG], me.next(), 0, &all));
    std::mem::forget(window.start_accumulate(vec![2_u8; LONG], me.next(), 0, &all, Op::Sum));
    drop(window.start_get(vec![0_u8; LONG], me.next(), 0, &all));
    // This is likely to reuse the dropped vector's memory.
    let bystander = vec![9_u8; LONG];
    std::mem::forget(window.start_get(vec![0_u8; 64], me.next(), 0, &dense::<u8>(64)));
    window.flush_local(me.next()).unwrap();
    window.flush_local_all().unwrap();
    assert_same(&me.settled(&window), &vec![3_u8; LONG], "the window");
    assert_same(&bystander, &vec![9; LONG], "other memory");
    window.free().unwrap();
}

pub fn scopes_wait(me: &Rank) {
    let (window, all) = (me.window_of(&vec![5_u8; LONG]), dense::<u8>(LONG));
    let mut after_an_error = vec![0_u8; LONG];
    let outcome = window.scope(|scope| {
        scope.get(&mut after_an_error, me.next(), 0, &all)?;
        scope.put(&[1_u8], me.size(), 0, &dense::<u8>(1))
    });
    assert_same(&after_an_error, &vec![5; LONG], "after an error");
    refused(outcome, ErrorKind::Rank, &[]);

    let mut source = vec![6_u8; LONG];
    let unwound = catch_unwind(AssertUnwindSafe(|| {
        window.scope::<()>(|scope| {
            scope.put(&source, me.next(), 0, &all)?;
            resume_unwind(Box::new(()))
        })
    }));
    source.fill(0);
    assert!(unwound.is_err());
    assert_same(&me.settled(&window), &vec![6_u8; LONG], "after a panic");
    window.free().unwrap();
}

/// Starts a get of the next rank's whole piece, and leaves it running.
///
/// # Safety
/// `sink` is left alone until the get is finished.
unsafe fn detached_get(me: &Rank, window: &Window, sink: &mut [u8]) -> Handle {
    let started = window.scope(|scope| {
        scope.get(sink, me.next(), 0, &dense::<u8>(LONG))?;
        // SAFETY: as the caller promises.
        Ok(unsafe { scope.detach() })
    });
    started.unwrap()
}

pub fn detached_operations(me: &Rank) {
    let windows = [3_u8, 4].map(|value| me.window_of(&vec![value; LONG]));
    let finishes: [fn(&Rank, Handle); 3] = [
        |_, mut both| both.wait().unwrap(),
        |_, mut both| eventually(|| both.test().unwrap()),
        |me, _dropped| me.default_context().flush_rank_local(me.next()).unwrap(),
    ];
    for finish in finishes {
        let mut sinks = [vec![0; LONG], vec![0; LONG]];
        let mut both = Handle::default();
        for (window, sink) in windows.iter().zip(&mut sinks) {
            // SAFETY: the sinks are next used after `finish`.
            both.merge(unsafe { detached_get(me, window, sink) });
        }
        assert!(both.is_empty() || !me.is_direct(me.next()) || is_checked());
        finish(me, both);
        assert_same(&sinks[0], &vec![3; LONG], "the first window");
        assert_same(&sinks[1], &vec![4; LONG], "the second window");
    }
    windows.into_iter().for_each(|window| window.free().unwrap());
}

pub fn busy_waits_need_the_direct_path(me: &Rank) {
    // SAFETY: `sysconf` only reads a system constant.
    let cores = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) } as usize;
    if me.size() == 1 || me.size() > cores || !me.all_are_direct() {
        assert_eq!(me.may_busy_wait(), me.size() == 1 && me.all_are_direct());
    }
}

pub fn flushes_by_rank(me: &Rank) {
    let adopted = sateen::WindowOptions::new().adopt(me, vec![0_u8; LONG]).unwrap();
    let windows = [Window::allocate(me, LONG).unwrap(), adopted];
    for window in &windows {
        window.accumulate(&vec![7_u8; LONG], me.next(), 0, &dense::<u8>(LONG), Op::Sum).unwrap();
    }
    me.default_context().flush_rank(me.next()).unwrap();
    me.barrier().unwrap();
    for window in windows {
        assert_same(&contents::<u8>(&window), &vec![7; LONG], "after the flush");
        window.free().unwrap();
    }
    refused(me.default_context().flush_rank(me.size()), ErrorKind::Rank, &["flush", "no rank"]);
}

pub fn untyped_operations(me: &Rank) {
    let (window, layout) = (me.allocate(16), &dense::<u64>(1));
    let target = Target { rank: me.next(), offset: 8, layout };
    let (five, nine, mut previous) = (5_u64, 9_u64, [1_u64; 2]);
    let [first, second] = previous.each_mut().map(|word| Some(Buffer::new(&raw mut *word)));
    let submit = |action, origin: &u64, previous, target| {
        // SAFETY: each buffer is one word, which is left alone until the wait.
        unsafe { window.submit(action, Buffer::new(origin), previous, target, Completion::Tracked) }
    };
    let sum = |primitive| Combine::new(primitive, Op::Sum).unwrap();
    let swap = Action::CompareSwap(5_u128.to_le_bytes());
    let mut both = submit(Action::Fetch(sum(Primitive::U64)), &five, first, target).unwrap();
    both.merge(submit(swap, &nine, second, target).unwrap());

    let narrow = Action::Accumulate(sum(Primitive::U8));
    refused(submit(narrow, &five, None, target), ErrorKind::Mismatch, &["u8", "u64"]);
    refused(submit(swap, &five, None, target), ErrorKind::Argument, &["previous"]);
    let pair = Target { offset: 0, layout: &dense::<u64>(2), ..target };
    refused(submit(swap, &five, first, pair), ErrorKind::Argument, &["one element"]);
    both.wait().unwrap();
    assert_eq!((previous, me.settled::<u64>(&window)), ([0, 5], vec![0, 9]));
    window.free().unwrap();
}
