//! The permuting and masking kernels for every small stride, on a software model of the 64-byte
//! vectors, so that their logic is tested without AVX-512. The levels run the same checks on their own.

#![allow(clippy::disallowed_methods, reason = "no provider sees this memory")]

use std::{cell::RefCell, ops::Range};

use super::*;
use crate::kernel::arithmetic::{ScaledSum, Sum};
use crate::kernel::chunk::{Arithmetic, Register};
use crate::kernel::places::AnyPlaces;
use crate::{Combine, Op, Primitive, layout::Numbers};

// SAFETY: an array of bytes has no padding and no invalid bits.
unsafe impl Register for [u8; 64] {}

/// AVX-512's vector as the instruction manual describes it.
struct Model<const LANE: usize>;

thread_local! {
    /// Every address that the model has stored to.
    static STORED: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

fn is_set(mask: u64, byte: usize) -> bool {
    mask >> byte & 1 == 1
}

impl<const LANE: usize> Vector for Model<LANE> {
    type Register = [u8; 64];
    type Mask = u64;
    const LANE: usize = LANE;

    unsafe fn mask(bytes: [u8; 64]) -> u64 {
        (0..64).map(|byte| u64::from(bytes[byte] >> 7) << byte).sum()
    }

    unsafe fn permute(lanes: [u8; 64], indices: [u8; 64]) -> [u8; 64] {
        let from = |byte: usize| usize::from(indices[byte / LANE * LANE]) % (64 / LANE);
        std::array::from_fn(|byte| lanes[from(byte) * LANE + byte % LANE])
    }

    unsafe fn select(mask: u64, masked: [u8; 64], others: [u8; 64]) -> [u8; 64] {
        std::array::from_fn(|byte| if is_set(mask, byte) { masked[byte] } else { others[byte] })
    }

    unsafe fn load_masked(source: *const u8, mask: u64) -> [u8; 64] {
        std::array::from_fn(|byte| match is_set(mask, byte) {
            // SAFETY: the masked bytes are readable.
            true => unsafe { *source.add(byte) },
            false => 0,
        })
    }

    unsafe fn store_masked(target: *mut u8, mask: u64, lanes: [u8; 64]) {
        for byte in (0..64).filter(|&byte| is_set(mask, byte)) {
            STORED.with_borrow_mut(|stored| stored.push(target.addr() + byte));
            // SAFETY: the masked bytes are writable.
            unsafe { *target.add(byte) = lanes[byte] };
        }
    }
}

/// Patterned bytes, none of which make a NaN, that end right before a page that faults.
struct Fenced {
    mapping: Range<*mut u8>,
}

impl Fenced {
    const BYTES: usize = 1 << 16;

    fn new() -> Self {
        use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect};
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new mapping replaces nothing, and its second half is its own.
        unsafe {
            let start =
                mmap_anonymous(std::ptr::null_mut(), 2 * Self::BYTES, access, MapFlags::PRIVATE)
                    .unwrap();
            let end = start.byte_add(Self::BYTES);
            mprotect(end, Self::BYTES, MprotectFlags::empty()).unwrap();
            Self { mapping: start.cast()..end.cast() }
        }
    }

    fn last(&mut self, bytes: usize, seed: usize) -> &mut [u8] {
        assert!(bytes <= Self::BYTES);
        // SAFETY: these bytes are in the accessible half, which `self` owns.
        let last = unsafe { std::slice::from_raw_parts_mut(self.mapping.end.sub(bytes), bytes) };
        last.iter_mut().enumerate().for_each(|(at, byte)| *byte = (seed + at * 7 % 101) as u8);
        last
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the mapping any more.
        unsafe { rustix::mm::munmap(self.mapping.start.cast(), 2 * Self::BYTES) }.unwrap();
    }
}

/// Asserts that the model stored to no byte outside `blocks`, even with its old value.
fn assert_stored_within(target: &[u8], blocks: impl Iterator<Item = Range<usize>>) {
    let mut allowed = vec![false; target.len()];
    blocks.for_each(|block| allowed[block].fill(true));
    assert!(STORED.take().iter().all(|address| allowed[address - target.as_ptr().addr()]));
}

pub type Permute = unsafe fn(&Plane, SmallStride, Kernel<'_>);

/// Compares `permute` with a call for each block, for every shape that `V` suits.
pub fn check_strides<A: Action, V: Vector>(permute: Permute, combine: Combine) {
    let (kernel, mut memory) = (Kernel::combine(&combine), [Fenced::new(), Fenced::new()]);
    let mut checked = 0;
    let shapes = (1..=31)
        .filter(|block| block % A::WIDTH == 0)
        .flat_map(|block| (block..=33).map(move |stride| (block, stride)))
        .flat_map(|(block, stride)| {
            [[block, stride], [stride, block], [stride, stride]].map(|it| (block, it))
        });
    for (block, strides) in shapes {
        let single_rows = (512..520).chain([575, 576, 577]).map(|count| (count, 1));
        for (count, rows) in single_rows.chain([(33, 16), (180, 3)]) {
            let place = |side: usize, index: usize| {
                (index / count * (count + 1) + index % count) * strides[side]
            };
            let [target, source] = &mut memory;
            let target = target.last(place(0, count * rows - 1) + block, 1);
            let source = source.last(place(1, count * rows - 1) + block, 9).as_mut_ptr();
            let mut expected = target.to_vec();
            let plane = |target: *mut u8| Plane {
                target: Strided { start: target, stride: strides[0] as isize },
                source: Strided { start: source, stride: strides[1] as isize },
                block,
                count,
                rows,
                target_pitch: place(0, count) as isize,
                source_pitch: place(1, count) as isize,
                tactic: Tactic::PLAIN,
            };
            let (tested, reference) = (plane(target.as_mut_ptr()), plane(expected.as_mut_ptr()));
            let shape = SmallStride::of::<A>(&tested).filter(|shape| shape.suits::<A, V>());
            let Some(shape) = shape else { break };
            // SAFETY: the buffers hold the planes, and the caller has checked the CPU.
            unsafe {
                permute(&tested, shape, kernel);
                general::plane_by_runs(&reference, kernel);
            }
            assert!(*target == expected, "{rows} × {count} blocks of {block}, strides {strides:?}");
            let starts = (0..count * rows).map(|index| place(0, index));
            assert_stored_within(target, starts.map(|start| start..start + block));
            checked += 1;
        }
    }
    assert!(checked > 0, "no shape suited the vector");
}

pub fn check_ragged(copy: unsafe fn(&Ragged, Kernel<'_>)) {
    let (mut target, mut source) = (Fenced::new(), Fenced::new());
    for length in 1..200 {
        let (starts, offsets) = ([0, 3, 3 + length as i32], [0, 5]);
        let (target, source) = (target.last(5 + length, 1), source.last(3 + length, 9));
        let expected = [&source[..3], &target[3..5], &source[3..]].concat();
        let side = |origin, numbers| AnyPlaces::listed(origin, Numbers::Narrow(numbers));
        let batch = Ragged {
            target: side(target.as_mut_ptr(), &offsets),
            source: side(source.as_mut_ptr(), &starts),
            starts: side(std::ptr::null_mut(), &starts),
            count: 2,
            grain: 1,
            tactic: Tactic::PLAIN,
        };
        // SAFETY: the buffers hold the batch, and the caller has checked the CPU.
        unsafe { copy(&batch, Kernel::copy()) };
        assert_eq!(target, expected);
        assert_stored_within(target, [0..3, 5..5 + length].into_iter());
    }
}

pub fn replace() -> Combine {
    Combine::new(Primitive::U8, Op::Replace).unwrap()
}

pub fn sum() -> Combine {
    Combine::new(Primitive::F32, Op::Sum).unwrap()
}

pub fn scaled() -> Combine {
    Combine::scaled_sum(0.3f64)
}

pub type Add = Arithmetic<f32, Sum>;
pub type AddScaled = Arithmetic<f64, ScaledSum>;

#[test]
fn modelled_64_byte_vectors() {
    check_strides::<Copying, Model<1>>(small_stride::<Copying, Model<1>>, replace());
    check_strides::<Copying, Model<2>>(small_stride::<Copying, Model<2>>, replace());
    check_strides::<Copying, Model<4>>(small_stride::<Copying, Model<4>>, replace());
    check_strides::<Add, Model<4>>(small_stride::<Add, Model<4>>, sum());
    check_strides::<AddScaled, Model<4>>(small_stride::<AddScaled, Model<4>>, scaled());
    check_ragged(copy_ragged::<Model<4>, 1>);
    check_ragged(copy_ragged::<Model<4>, 2>);
}
