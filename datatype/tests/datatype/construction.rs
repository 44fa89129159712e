//! What constructors compile to, what they cost, and what they refuse.

use std::alloc::{self, GlobalAlloc, System};
use std::cell::Cell;

use sateen_datatype::Primitive::{self, C32, C64, F32, F64, I32, U8};
use sateen_datatype::{Block, Combine, ErrorKind, Layout, Op, Order, Result, raw};

use crate::assert_fails;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static LARGEST_ALLOWED: Cell<usize> = const { Cell::new(usize::MAX) };
}

struct Watched;

// SAFETY: it passes every request on to the system's allocator, or fails it.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, request: alloc::Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        if request.size() > LARGEST_ALLOWED.get() {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's contract.
        unsafe { System.alloc(request) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, request: alloc::Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(memory, request) }
    }
}

#[global_allocator]
static ALLOCATOR: Watched = Watched;

#[track_caller]
fn without_allocating<R>(work: impl FnOnce() -> R) -> R {
    sateen_datatype::SimdLevel::current().unwrap();
    let before = ALLOCATIONS.get();
    let result = work();
    assert_eq!(ALLOCATIONS.get(), before, "it allocated");
    result
}

#[test]
fn layouts_compile_to_the_cheapest_descriptor() {
    let cases = [
        (Layout::vector(F64, 4, 3, 3), "contiguous: 12 f64"),
        (Layout::vector(F64, 1, 3, i64::MAX), "contiguous: 3 f64"),
        (Layout::indexed(I32, &[2, 0, 3], &[1, 77, 3]), "contiguous: 5 i32, from byte 4"),
        (
            Layout::subarray(U8, &[5, 4], &[2, 4], &[1, 0], Order::C),
            "contiguous: 8 u8, from byte 4",
        ),
        (
            Layout::strided(U8, 2, &[2, 3, 1, 5], &[2, 10, 7, 30]),
            "strided: blocks of 4 u8, counts [15], strides [10] bytes",
        ),
        (
            Layout::indexed(U8, &[1, 1, 2, 2], &[0, 1, -5, -10]),
            "strided: blocks of 2 u8, counts [3], strides [-5] bytes",
        ),
        (
            Layout::indexed_block(U8, 1, &[0, 1, 4, 5, 8, 9, 20, 21, 24, 25, 28, 29]),
            "strided: blocks of 2 u8, counts [3, 2], strides [4, 20] bytes",
        ),
        (
            Layout::indexed(F64, &[2, 2, 2], &[9, 0, 4]),
            "offset list: 3 blocks of 2 f64, 32-bit offsets",
        ),
        (
            Layout::indexed_block(F64, 1, &[9, 1 << 40, 4]),
            "offset list: 3 blocks of 1 f64, 64-bit offsets",
        ),
        (
            Layout::indexed_block(U8, 1, &[0, 1, 2, 3, 4, 9, 10, 11]),
            "iovec: 2 blocks, 8 u8 in all, 32-bit offsets",
        ),
    ];
    for (layout, description) in cases {
        assert_eq!(layout.unwrap().to_string(), description);
    }
}

/// Any walk over 10^18 blocks would never end, so this needs no clock.
#[test]
fn a_vector_takes_constant_time_and_memory() {
    for count in [1_000_000_000, 1_000_000_000_000_000_000] {
        without_allocating(|| {
            let layout = Layout::vector(U8, count, 2, 3).unwrap().clone();
            let mut wire = [0; 40];
            raw::write_wire(&layout, &mut wire);
            let layout = Layout::from_bytes(&wire).unwrap();
            let end = 3 * count as i64 - 1;
            assert_eq!((layout.block_count(), layout.bounds()), (count, 0..end));
            assert!(!raw::may_repeat(&layout));
            assert_eq!(raw::bounds_of(&layout, 1..2 * count), 1..end);
            assert!(
                raw::blocks_from(&layout, 2 * count - 1).eq([Block { offset: end - 1, bytes: 1 }])
            );
        });
    }
    let strides = [2, 5, 11, 23, 47, 95, 191, 383];
    without_allocating(|| Layout::strided(F64, 1, &[2; 8], &strides).unwrap().clone());
    assert!(size_of::<Result<Layout>>() <= 240);
}

#[test]
fn refills_and_transfers_do_not_allocate_in_the_steady_state() {
    let lists: [(&[usize], &[i64]); 4] = [
        (&[1, 0, 2, 1], &[9, 1, 0, 5]),
        (&[1], &[0, 2, 4, 6]),
        (&[1], &[0, 1 << 40, 4]),
        (&[1], &[7, 1, 4, 3]),
    ];
    let mut layout = Layout::contiguous(U8, 0).unwrap();
    let mut round = || {
        for (blocks, displacements) in lists {
            raw::refill(&mut layout, U8, blocks, displacements).unwrap();
        }
    };
    round();
    without_allocating(round);
    let (pairs, mut target) = (Layout::vector(U8, 2, 2, 3).unwrap(), [0u8; 5]);
    let source = layout.view(b"abcdefgh", 0).unwrap();
    without_allocating(|| pairs.view_mut(&mut target, 0).unwrap().copy_from(&source).unwrap());
    assert_eq!(&target, b"hb\0ed");
}

#[test]
fn a_layout_allocates_only_once_it_repeats_and_then_only_if_it_can() {
    let (data, mut packed) = ((0..4000).collect::<Vec<i32>>(), vec![0; 1000]);
    let layout = || Layout::strided(I32, 1, &[2, 500], &[2, 8]).unwrap();
    let expected: Vec<_> = (0..1000).map(|index| index / 2 * 8 + index % 2 * 2).collect();

    let once = layout();
    let view = once.view(&data, 0).unwrap();
    let parts = (0..).step_by(50).zip(packed.chunks_mut(50));
    without_allocating(|| parts.for_each(|(at, part)| view.pack(at, part).unwrap()));
    assert_eq!(packed, expected);

    // What clones share, and a try at the schedule.
    for largest in [usize::MAX, 1000] {
        let (layout, before) = (layout(), ALLOCATIONS.get());
        packed.fill(0);
        LARGEST_ALLOWED.set(largest);
        (0..50).for_each(|_| layout.pack(&data, &mut packed).unwrap());
        LARGEST_ALLOWED.set(usize::MAX);
        assert_eq!((ALLOCATIONS.get() - before, &packed), (2, &expected));
    }
}

#[test]
fn a_list_too_long_for_memory_is_an_error() {
    let displacements: Vec<_> = (0..10_000).map(|index| index * index).collect();
    LARGEST_ALLOWED.set(1000);
    let outcome = Layout::indexed_block(U8, 1, &displacements);
    LARGEST_ALLOWED.set(usize::MAX);
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Memory);
}

#[test]
fn overflow_is_refused() {
    let (max, min, huge) = (i64::MAX, i64::MIN, usize::MAX);
    let refused = [
        Layout::contiguous(F64, 1 << 60),
        Layout::contiguous(U8, huge),
        Layout::vector(U8, huge, 2, 0),
        Layout::vector(F64, 2, huge, 1),
        Layout::vector(F64, 2, 1, 1 << 60),
        Layout::vector(U8, 3, 1, 1 << 62),
        Layout::vector_bytes(U8, 2, 1, max),
        Layout::vector_bytes(U8, 2, 1, min),
        Layout::strided(U8, 1, &[1 << 32, 1 << 32], &[0, 0]),
        Layout::strided(U8, 1, &[2, 2], &[1 << 62, -1 << 62]),
        Layout::indexed(U8, &[1, huge], &[0, 0]),
        Layout::indexed(U8, &[1 << 62, 1 << 62], &[0, 0]),
        Layout::indexed(F64, &[1, 2], &[0, 1 << 60]),
        Layout::indexed_bytes(U8, &[1, 9], &[max - 9, max - 5]),
        Layout::indexed_block(C64, 1, &[1 << 59]),
        Layout::indexed_block(F64, huge, &[0]),
        Layout::indexed_block_bytes(U8, 1, &[max]),
        Layout::indexed_block_bytes(U8, 1, &[max - 1, min]),
        Layout::indexed_block_bytes(U8, 1, &[min, max - 1]),
        Layout::indexed_block_bytes(U8, 1, &[0, 1 << 62, -1 << 62]),
        Layout::subarray(F64, &[1 << 31, 1 << 31], &[1, 1], &[0, 0], Order::C),
    ];
    for (number, outcome) in refused.into_iter().enumerate() {
        assert!(outcome.is_err(), "case {number}");
        assert_fails(outcome, ErrorKind::Argument, "overflow");
    }
    assert_eq!(Layout::contiguous(U8, max as usize).unwrap().bounds(), 0..max);
    assert_eq!(Layout::indexed_block_bytes(U8, 1, &[max - 1, 0, 5]).unwrap().bounds(), 0..max);
    assert_eq!(
        Layout::indexed_bytes(U8, &[1, 2], &[min, min + 9]).unwrap().bounds(),
        min..min + 11
    );
}

#[test]
fn contradictory_arrays_are_refused() {
    let refused = [
        (Layout::indexed(U8, &[1], &[0, 1]), "1 block lengths but 2 displacements"),
        (Layout::strided(U8, 1, &[2, 2], &[4]), "2 counts but 1 strides"),
        (Layout::subarray(U8, &[], &[], &[], Order::C), "at least one dimension"),
        (Layout::subarray(U8, &[4, 4], &[2], &[0, 0], Order::C), "2 sizes, 1 subsizes"),
        (
            Layout::subarray(U8, &[4, 4], &[2, 2], &[0, 3], Order::C),
            "dimension 1, start 3 plus subsize 2",
        ),
        (Layout::subarray(U8, &[4], &[2], &[usize::MAX], Order::C), "exceeds size 4"),
    ];
    for (outcome, cause) in refused {
        assert_fails(outcome, ErrorKind::Argument, cause);
    }
}

#[test]
fn meaningless_operations_are_refused() {
    for &primitive in Primitive::ALL {
        let allowed = Op::ALL.iter().filter(|&&op| Combine::new(primitive, op).is_ok()).count();
        let expected = match primitive {
            F32 | F64 => 5,
            C32 | C64 => 3,
            _ => 11,
        };
        assert_eq!(allowed, expected, "{primitive}");
    }
    let error = Combine::new(C64, Op::Min).unwrap_err().to_string();
    assert_eq!(error, "the operation min has no meaning for c64; it needs an integer or real type");
    assert_eq!(Combine::scaled_sum_bytes(F64, &[0; 4]).unwrap_err().kind(), ErrorKind::Argument);
}

#[test]
fn codes_and_names_round_trip() {
    for (code, &primitive) in (1..).zip(Primitive::ALL) {
        assert_eq!((primitive.code(), Primitive::from_code(code)), (code, Some(primitive)));
        assert_eq!(primitive.to_string().parse(), Ok(primitive));
    }
    for (code, &op) in (1..).zip(Op::ALL) {
        assert_eq!((op.code(), Op::from_code(code)), (code, Some(op)));
        assert_eq!(op.to_string().parse(), Ok(op));
    }
    assert_eq!([0, 13].map(Primitive::from_code), [None; 2]);
    assert_eq!([0, 12].map(Op::from_code), [None; 2]);
    assert!("double".parse::<Primitive>().unwrap_err().to_string().contains("f64"));
}
