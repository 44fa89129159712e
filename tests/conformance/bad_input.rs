//! Bad input gets an error that names the cause. Nothing is written, and the job goes on.

use sateen::ErrorKind::{Argument, Bounds, Mismatch, Rank as NoSuchRank, System, Unsupported};
use sateen::{
    Atomicity, Comparison, ErrorKind, Layout, LockMode, MemoryKind, Op, Primitive::*, Reduction,
    Region, Shape, Signal, Sink, Source, Window, WindowOptions,
};
use testkit::rank::{Rank, dense, fetched, refused};

/// Runs `misuse` against a window of 64 bytes, which must come out untouched and usable.
fn harmless(me: &Rank, misuse: impl Fn(&Window, usize)) {
    let window = me.window_of(&[7; 16]);
    me.targets().into_iter().for_each(|rank| misuse(&window, rank));
    assert_eq!(me.settled::<i32>(&window), [7; 16]);
    assert_eq!(fetched::<i32>(&window, me.next(), 0, 16), [7; 16]);
    window.free().unwrap();
}

/// Asserts that every operation refuses a buffer of four elements under `origin` at this place.
#[track_caller]
fn all_refuse(
    window: &Window,
    (origin, base): (&Layout, usize),
    (rank, offset, target): (usize, usize, &Layout),
    kind: ErrorKind,
    words: &[&str],
) {
    let (data, mut rooms) = ([1; 4], [[-1; 4]; 3]);
    let source = Source::new(&data, origin).at(base);
    let [first, second, third] = rooms.each_mut().map(|room| Sink::new(room, origin).at(base));
    let outcomes = [
        ("put", window.put(source, rank, offset, target)),
        ("put", window.put_signal(source, rank, offset, target, Signal::set(0, 1))),
        ("put", window.scope(|scope| scope.put(source, rank, offset, target))),
        ("accumulate", window.accumulate(source, rank, offset, target, Op::Sum)),
        ("get", window.get(first, rank, offset, target)),
        ("get", window.atomic_get(second, rank, offset, target)),
        ("fetching", window.fetch_accumulate(source, third, rank, offset, target, Op::Sum)),
    ];
    for (call, outcome) in outcomes {
        refused(outcome, kind, &[&[call], words].concat());
    }
    assert_eq!(rooms, [[-1; 4]; 3]);
}

pub fn operations(me: &Rank) {
    let (four, unsigned, size) = (dense::<i32>(4), dense::<u32>(4), me.size().to_string());
    let vector = |stride| Layout::vector(I32, 4, 1, stride).unwrap();
    harmless(me, |window, rank| {
        for wrong in [me.size(), usize::MAX] {
            let words = [&*wrong.to_string(), &size];
            all_refuse(window, (&four, 0), (wrong, 0, &four), NoSuchRank, &words);
            refused(window.flush(wrong), NoSuchRank, &["flush"]);
            refused(window.flush_local(wrong), NoSuchRank, &["flush"]);
            refused(window.lock(wrong, LockMode::Exclusive), NoSuchRank, &["lock"]);
            refused(window.bytes(wrong), NoSuchRank, &[]);
            refused(window.put(&[0; 0], wrong, 0, &dense::<i32>(0)), NoSuchRank, &[]);
        }
        all_refuse(window, (&four, 0), (rank, 49, &four), Bounds, &["49..65", "64 bytes"]);
        all_refuse(window, (&four, 0), (rank, usize::MAX - 3, &four), Bounds, &["64 bytes"]);
        all_refuse(window, (&four, 0), (rank, 8, &vector(-1)), Bounds, &["-4..12"]);
        all_refuse(window, (&four, 0), (rank, 0, &vector(1 << 58)), Bounds, &["64 bytes"]);
        all_refuse(window, (&four, 0), (rank, 0, &dense::<i32>(5)), Mismatch, &["4 elements", "5"]);
        all_refuse(window, (&four, 0), (rank, 0, &dense::<i32>(0)), Mismatch, &["4 elements"]);
        all_refuse(window, (&four, 0), (rank, 0, &unsigned), Mismatch, &["i32", "u32"]);
        all_refuse(window, (&unsigned, 0), (rank, 0, &unsigned), Mismatch, &["buffer", "i32"]);
        all_refuse(window, (&vector(2), 0), (rank, 0, &four), Bounds, &["0..28", "16 bytes"]);
        all_refuse(window, (&vector(-1), 2), (rank, 0, &four), Bounds, &["-4..12", "buffer"]);
        all_refuse(window, (&four, usize::MAX), (rank, 0, &four), Bounds, &["buffer"]);

        let short = window.fetch_accumulate(&[1; 4], &mut [0; 3], rank, 0, &four, Op::Sum);
        refused(short, Mismatch, &["3 elements"]);
        refused(window.fetch_op(1.0, rank, 0, Op::BitXor), Argument, &["bit-xor", "f64"]);
        refused(window.compare_swap(7, 0, rank, 61), Bounds, &["61..65"]);
        let scaled = window.accumulate(&[1; 4], rank, 0, &four, Reduction::scaled_sum(2.0));
        refused(scaled, Mismatch, &["scale", "f64"]);

        let on_host = [0_u8; 64];
        // SAFETY: these are refused before any byte is touched, which is what the test is for.
        let (null, nowhere, device) = unsafe {
            (
                Source::from_raw(std::ptr::null(), &four, MemoryKind::Host),
                Sink::from_raw(std::ptr::null_mut(), &four, MemoryKind::Host),
                Source::from_raw(on_host.as_ptr(), &four, MemoryKind::Cuda),
            )
        };
        refused(window.put(null, rank, 0, &four), Argument, &["null"]);
        refused(window.get(nowhere, rank, 0, &four), Argument, &["null"]);
        let has_driver = sateen::device::Backend::Cuda.devices().is_ok();
        let kind = if has_driver { Argument } else { Unsupported };
        refused(window.put(device, rank, 0, &four), kind, &["CUDA"]);
    });
    refused(Layout::vector(F64, 3, 1, i64::MAX / 4).map_err(Into::into), Argument, &["overflow"]);
}

/// Below and above, in the buffer and in the window.
pub fn one_byte_outside(me: &Rank) {
    let four = dense::<i32>(4);
    let [up, down] = [9, -9].map(|stride| Layout::vector_bytes(I32, 2, 2, stride).unwrap());
    harmless(me, |window, rank| {
        all_refuse(window, (&up, 0), (rank, 0, &four), Bounds, &["0..17", "buffer"]);
        all_refuse(window, (&down, 2), (rank, 0, &four), Bounds, &["-1..16", "buffer"]);
        all_refuse(window, (&four, 0), (rank, 48, &up), Bounds, &["48..65", "window"]);
        all_refuse(window, (&four, 0), (rank, 8, &down), Bounds, &["-1..16", "window"]);
    });
}

pub fn local_memory(me: &Rank) {
    harmless(me, |window, _| {
        let local = window.local();
        refused(local.write(61, &[1]), Bounds, &["write", "61..65", "64"]);
        refused(local.read(usize::MAX, &mut [0]), Bounds, &["read"]);
        refused(local.wait_until(64, Comparison::Equal, 0_u8), Bounds, &["wait"]);
        refused(local.test(4, Comparison::Equal, 0_u64), Argument, &["aligned"]);
        local.write::<u8>(usize::MAX, &[]).unwrap();
    });
}

pub fn signals_and_shapes(me: &Rank) {
    harmless(me, |window, rank| {
        let signalled =
            |offset| window.put_signal(&[1], rank, 0, &dense::<i32>(1), Signal::add(offset, 1));
        refused(signalled(12), Argument, &["aligned", "12"]);
        refused(signalled(64), Bounds, &["signal", "64"]);
        refused(signalled(usize::MAX - 7), Bounds, &["signal"]);

        refused(window.iput(&[1; 4], 0, rank, 0, 1, 2), Argument, &["stride"]);
        refused(window.iput(&[1; 4], 1, rank, 0, usize::MAX, 2), Argument, &["stride"]);
        refused(window.iput(&[1; 4], 2, rank, 0, 1, 3), Bounds, &["buffer"]);
        refused(window.iget(&mut [1; 4], 1, rank, 0, 6, 4), Bounds, &["window"]);
        refused(window.iput(&[1; 4], 1, rank, 0, 1, usize::MAX), Argument, &["overflow"]);
        for (shape, kind) in [
            (Shape::strided(1, &[2, 2], &[4], &[4, 8]), Argument),
            (Shape::strided(1, &[3], &[4], &[i64::MAX]), Argument),
            (Shape::strided(1, &[2], &[-4], &[4]), Bounds),
            (Shape::iovec(&[1, 1], &[0, 4, 8], &[0, 4, 8]), Argument),
            (Shape::iovec(&[1], &[0, 4], &[0, 4, 8]), Mismatch),
            (Shape::iovec(&[1], &[0, 4], &[0, 61]), Bounds),
            (Shape::iovec(&[1], &[0, 4], &[0, i64::MAX]), Argument),
        ] {
            refused(window.put_shaped(&[1; 4], rank, 0, &shape), kind, &[]);
        }
    });
}

/// The last rank's mistake fails the call on all ranks.
pub fn window_creation(me: &Rank) {
    let (odd, options) = (me.rank() == me.size() - 1, WindowOptions::new());
    let size = |bytes| if odd { bytes } else { 8 };
    refused(Window::allocate(me, size(usize::MAX)), Argument, &["address space"]);
    refused(options.sparse(true).allocate(me, size(1 << 61)), System, &["shared memory"]);

    let mut memory = [0_u64; 2];
    let start = memory.as_mut_ptr().cast::<u8>();
    // SAFETY: no call makes a window or a region.
    unsafe {
        let null = if odd { std::ptr::null_mut() } else { start };
        refused(options.over(me, null, 8), Argument, &["null"]);
        refused(Region::over(me, std::ptr::null_mut(), 8), Argument, &["null"]);
        let askew = options.atomicity(Atomicity::Words).over(me, start.add(usize::from(odd)), 8);
        refused(askew, Unsupported, &["aligned"]);
    }
    if me.size() > 1 {
        refused(options.relaxed_order(odd).allocate(me, 8), Mismatch, &["same options"]);
        let mixed = if odd { options.adopt(me, vec![0_u8]) } else { options.allocate(me, 8) };
        refused(mixed, Mismatch, &["different kinds"]);
    }
    harmless(me, |_, _| ());
}
