//! Minimum and maximum with location.

use std::cmp::Ordering;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use sateen_datatype::{Element, Layout, Op, Primitive, raw};
use sateen_transport::{Result, refuse};

/// A value and where it came from. [`Op::Min`] and [`Op::Max`] keep the pair with the extreme value,
/// and of equal values the lowest location. NaN beats every number.
///
/// ```
/// # use sateen::{Forest, Job, Located, Op, Root};
/// # let job = Job::init()?;
/// // Which rank is nearest? All have a leaf on the one root of rank 0.
/// let roots = usize::from(job.rank() == 0);
/// let forest = Forest::new(&job, roots, None, &[Root { rank: 0, index: 0 }])?;
/// let mine = [Located::new(2.5 + job.rank() as f64, job.rank() as i64)];
/// let mut nearest = vec![Located::new(f64::INFINITY, -1); roots];
/// forest.reduce(1, &mine, &mut nearest, Op::Min)?;
/// assert!(nearest.iter().all(|pair| (pair.value(), pair.location()) == (2.5, 0)));
/// # job.finalize()?;
/// # Ok::<(), sateen::Error>(())
/// ```
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Located<T> {
    /// The value, then zeros: padding could not be sent.
    value: [u8; 8],
    location: i64,
    of: PhantomData<T>,
}

impl<T: Element + PartialOrd> Located<T> {
    /// The pair of `value` and `location`.
    pub fn new(value: T, location: i64) -> Self {
        let mut bytes = [0; 8];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Self { value: bytes, location, of: PhantomData }
    }

    /// The value.
    pub fn value(&self) -> T {
        bytemuck::pod_read_unaligned(&self.value[..size_of::<T>()])
    }

    /// The location.
    pub fn location(&self) -> i64 {
        self.location
    }
}

impl<T: Element + PartialOrd> PartialEq for Located<T> {
    fn eq(&self, other: &Self) -> bool {
        (self.value(), self.location) == (other.value(), other.location)
    }
}

impl<T: Element + PartialOrd> fmt::Debug for Located<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at {}", self.value(), self.location)
    }
}

/// Merges a run of pairs, given by its length in bytes, into another.
pub(super) type Keep = unsafe fn(*mut u8, *const u8, usize);

pub(super) fn keeper(primitive: Primitive, op: Op) -> Result<Keep> {
    macro_rules! choose {
        ($($type:ty),+) => {$(
            match op {
                Op::Min if primitive == <$type>::PRIMITIVE => return Ok(keep::<$type, false>),
                Op::Max if primitive == <$type>::PRIMITIVE => return Ok(keep::<$type, true>),
                _ => {}
            }
        )+};
    }
    choose!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64);
    refuse!(
        Argument,
        "{op} of {primitive} has no location; use min, max or replace, on an integer or real type"
    )
}

/// # Safety
/// Both pointers are valid for `bytes`.
unsafe fn keep<T: Element + PartialOrd, const MAX: bool>(
    to: *mut u8,
    from: *const u8,
    bytes: usize,
) {
    let (to, from) = (to.cast::<Located<T>>(), from.cast::<Located<T>>());
    let is_nan = |value: T| value.partial_cmp(&value).is_none();
    for i in 0..bytes / size_of::<Located<T>>() {
        // SAFETY: as the caller promises; any bits are a pair.
        let (held, offered) = unsafe { (to.add(i).read_unaligned(), from.add(i).read_unaligned()) };
        let merit = match offered.value().partial_cmp(&held.value()) {
            Some(order) if MAX => order,
            Some(order) => order.reverse(),
            None => is_nan(offered.value()).cmp(&is_nan(held.value())),
        };
        if merit.then(held.location.cmp(&offered.location)) == Ordering::Greater {
            // SAFETY: as above.
            unsafe { to.add(i).write_unaligned(offered) };
        }
    }
}

/// Merges packed pairs into `range` of a layout of 64-bit words, two for each pair.
///
/// # Safety
/// The contract of [`raw`].
pub(super) unsafe fn merge(
    keep: Keep,
    target: *mut u8,
    layout: &Layout,
    packed: *const u8,
    range: Range<usize>,
) {
    let (mut done, total) = (0, range.len() * size_of::<i64>());
    for block in raw::blocks_from(layout, range.start) {
        let bytes = block.bytes.min(total - done);
        // SAFETY: the caller's contract, and the run is within the range.
        unsafe { keep(target.wrapping_offset(block.offset as isize), packed.add(done), bytes) };
        done += bytes;
        if done == total {
            break;
        }
    }
}
