//! The tables of an irregular layout.

use std::ops::{BitOr, BitXor, Range};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Result, error::error};

/// `count` copies, `stride` bytes apart, of the level below. Compiled counts are at least 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StrideLevel {
    pub count: usize,
    pub stride: i64,
}

/// The part of a layout that lives on the heap and that clones share.
#[derive(Default)]
pub(crate) struct List {
    /// The table if its numbers fit 32 bits, which halves the memory that the kernels read.
    pub(super) narrow: Table<i32>,
    /// The table if `narrow` is empty.
    pub(super) wide: Table<i64>,
    /// Whether each block starts at or after the end of the one before.
    pub(super) ascending: bool,
    /// Blocks that touch stay apart unless the merged ones would average this many bytes.
    pub(super) least_merged: usize,
    pub(super) repeats: OnceLock<bool>,
    id: OnceLock<u64>,
    /// The levels of a stride that has too many to store inline.
    pub(super) deep_levels: Vec<StrideLevel>,
}

#[derive(Default)]
pub(super) struct Table<N> {
    /// Where each block lies, from the layout's origin.
    pub offsets: Vec<N>,
    /// Where each block starts in the packed data, and then the total. Empty if blocks are equal.
    pub starts: Vec<N>,
}

impl<N> Table<N> {
    pub fn clear(&mut self) {
        self.offsets.clear();
        self.starts.clear();
    }
}

impl List {
    /// Forgets the contents and keeps the allocations.
    pub(super) fn clear(&mut self) {
        self.narrow.clear();
        self.wide.clear();
        self.repeats.take();
        self.id.take();
    }

    /// A number that no other contents have had in this process.
    pub fn id(&self) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        *self.id.get_or_init(|| NEXT.fetch_add(1, Ordering::Relaxed))
    }

    #[inline]
    pub fn ascends(&self) -> bool {
        self.ascending
    }

    #[inline]
    pub fn offsets(&self) -> Numbers<'_> {
        match self.narrow.offsets.is_empty() {
            false => Numbers::Narrow(&self.narrow.offsets),
            true => Numbers::Wide(&self.wide.offsets),
        }
    }

    #[inline]
    pub fn starts(&self) -> Numbers<'_> {
        match self.narrow.offsets.is_empty() {
            false => Numbers::Narrow(&self.narrow.starts),
            true => Numbers::Wide(&self.wide.starts),
        }
    }
}

/// One column of a table, whichever its width.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Numbers<'a> {
    Narrow(&'a [i32]),
    Wide(&'a [i64]),
}

impl Numbers<'_> {
    #[inline]
    pub fn len(self) -> usize {
        match self {
            Self::Narrow(numbers) => numbers.len(),
            Self::Wide(numbers) => numbers.len(),
        }
    }

    #[inline]
    pub fn get(self, index: usize) -> i64 {
        match self {
            Self::Narrow(numbers) => numbers[index].into(),
            Self::Wide(numbers) => numbers[index],
        }
    }

    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        match self {
            Self::Narrow(numbers) => Self::Narrow(&numbers[range]),
            Self::Wide(numbers) => Self::Wide(&numbers[range]),
        }
    }

    /// The index of the last number that is at most `value`, in an ascending column from 0.
    pub fn last_at_most(self, value: i64) -> usize {
        match self {
            Self::Narrow(numbers) => numbers.partition_point(|&n| i64::from(n) <= value) - 1,
            Self::Wide(numbers) => numbers.partition_point(|&n| n <= value) - 1,
        }
    }
}

/// The two widths of a table's numbers.
pub(super) trait Number:
    bytemuck::Pod + Ord + Into<i64> + BitOr<Output = Self> + BitXor<Output = Self>
{
    const MIN: Self;
    const MAX: Self;
    fn truncate(value: i64) -> Self;
    fn wrapping_add(self, other: Self) -> Self;
    fn wrapping_sub(self, other: Self) -> Self;
    /// Converts between native and little-endian byte order, in either direction.
    fn little_endian(self) -> Self;
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl Number for $type {
            const MIN: Self = <$type>::MIN;
            const MAX: Self = <$type>::MAX;
            #[inline(always)]
            fn truncate(value: i64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn wrapping_add(self, other: Self) -> Self {
                <$type>::wrapping_add(self, other)
            }
            #[inline(always)]
            fn wrapping_sub(self, other: Self) -> Self {
                <$type>::wrapping_sub(self, other)
            }
            #[inline(always)]
            fn little_endian(self) -> Self {
                self.to_le()
            }
        }
    )+};
}
numbers!(i32, i64);

/// Makes room for `more` items, so that a list too long for memory is an error and not an abort.
pub(super) fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    items
        .try_reserve_exact(more)
        .map_err(|_| error!(Memory, "out of memory for a list of {more} blocks"))
}
