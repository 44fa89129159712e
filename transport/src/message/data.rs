//! Where a message's bytes come from and go to.

use std::ops::Range;

use sateen_datatype::{Combine, Layout, Primitive, raw};

use crate::{Result, refuse};

/// A longer run would only push everything else out of the cache on its way to memory.
const MAX_CACHED_BYTES: usize = 12 << 20;

/// Messages that do not lie in one run. `part` tells them apart, and positions count packed bytes.
///
/// Its methods run in whichever thread makes progress, under the worker's lock.
pub trait Scattered {
    /// Packs `bytes` of the message to `packed`.
    ///
    /// # Safety
    /// The range lies in the message and splits no element, and `packed` has room for it.
    unsafe fn pack(&self, part: usize, bytes: Range<usize>, packed: *mut u8);

    /// Takes in the bytes of the message from `first` on.
    ///
    /// # Safety
    /// They lie in the message, and split no element.
    unsafe fn unpack(&self, part: usize, first: usize, packed: &[u8]);

    /// The memory that [`pack`](Self::pack) reads, if one layout describes it.
    fn source(&self, _part: usize) -> Option<(*const u8, &Layout)> {
        None
    }

    /// The memory that [`unpack`](Self::unpack) writes, if one layout describes it and that only copies.
    fn target(&self, _part: usize) -> Option<(*mut u8, &Layout)> {
        None
    }
}

/// The body of a message to send.
#[derive(Clone, Copy)]
pub enum Data {
    /// One run, from this address.
    Run(*const u8),
    /// One part of this.
    Scattered(*const dyn Scattered, usize),
}

impl Data {
    /// # Safety
    /// The data are valid, and the rest is as for [`Scattered::pack`].
    #[inline]
    pub unsafe fn pack(self, bytes: Range<usize>, packed: *mut u8) {
        // SAFETY: as the caller promises.
        unsafe {
            match self {
                _ if bytes.is_empty() => {}
                Self::Run(start) => {
                    packed.copy_from_nonoverlapping(start.wrapping_add(bytes.start), bytes.len())
                }
                Self::Scattered(data, part) => (*data).pack(part, bytes, packed),
            }
        }
    }

    /// The first byte, if all lie in one run.
    ///
    /// # Safety
    /// The data are valid.
    pub(crate) unsafe fn run(self) -> Option<*const u8> {
        match self {
            Self::Run(start) => Some(start),
            // SAFETY: as the caller promises.
            Self::Scattered(data, part) => unsafe { &*data }
                .source(part)
                .filter(|(_, layout)| raw::is_contiguous(layout))
                .map(|(start, layout)| start.wrapping_offset(layout.bounds().start as isize)),
        }
    }

    /// Its memory, if one layout describes that.
    ///
    /// # Safety
    /// The data are valid, and have so many `bytes`.
    pub unsafe fn layout(self, bytes: usize) -> Option<(*const u8, Layout)> {
        match self {
            Self::Run(start) => Some((start, Layout::contiguous(Primitive::U8, bytes).ok()?)),
            Self::Scattered(data, part) => {
                // SAFETY: as the caller promises.
                unsafe { &*data }.source(part).map(|(start, layout)| (start, layout.clone()))
            }
        }
    }
}

/// Where a posted receive puts its message.
#[derive(Clone, Copy)]
pub enum Destination {
    /// Over the run at this address.
    Run(*mut u8),
    /// Combined into the run at this address.
    Combined(*mut u8, *const Combine),
    /// Into one part of this.
    Scattered(*const dyn Scattered, usize),
    /// In place of this vector's contents, whatever the message's size.
    Vector(*mut Vec<u8>),
    /// Nowhere.
    Discard,
}

impl Destination {
    /// Readies it for a message of `bytes`.
    ///
    /// # Safety
    /// It is valid.
    #[inline]
    pub(super) unsafe fn begin(self, bytes: usize) -> Result<()> {
        if let Self::Vector(vector) = self {
            // SAFETY: as the caller promises.
            let vector = unsafe { &mut *vector };
            vector.clear();
            if vector.try_reserve(bytes).is_err() {
                refuse!(System, "there is no memory for a message of {bytes} bytes");
            }
        }
        Ok(())
    }

    /// Takes in the bytes from `first` on of a message of `total`.
    ///
    /// # Safety
    /// It is valid for the whole message, and the fragment lies in that and splits no element.
    #[inline]
    pub(super) unsafe fn take(self, first: usize, fragment: &[u8], total: usize) {
        let (from, bytes) = (fragment.as_ptr(), fragment.len());
        // SAFETY: as the caller promises. A fragment lies in the link's memory, apart from the caller's.
        unsafe {
            match self {
                _ if bytes == 0 => {}
                Self::Run(start) if total > MAX_CACHED_BYTES => {
                    let head = start.add(first).align_offset(64).min(bytes);
                    start.add(first).copy_from_nonoverlapping(from, head);
                    raw::copy_non_temporal(start.add(first + head), from.add(head), bytes - head);
                    raw::finish_non_temporal();
                }
                Self::Run(start) => start.add(first).copy_from_nonoverlapping(from, bytes),
                Self::Combined(start, combine) => {
                    combine_run(start.add(first), fragment, &*combine)
                }
                Self::Scattered(target, part) => (*target).unpack(part, first, fragment),
                Self::Vector(vector) => (*vector).extend_from_slice(fragment),
                Self::Discard => {}
            }
        }
    }

    /// The first byte, if a message may be copied to one run.
    ///
    /// # Safety
    /// It is valid.
    pub(crate) unsafe fn run(self) -> Option<*mut u8> {
        match self {
            Self::Run(start) => Some(start),
            Self::Scattered(target, part) => {
                // SAFETY: as the caller promises.
                let (start, layout) = unsafe { &*target }.target(part)?;
                raw::is_contiguous(layout)
                    .then(|| start.wrapping_offset(layout.bounds().start as isize))
            }
            _ => None,
        }
    }

    /// Its memory, if a message of `bytes` may be copied there by one layout.
    ///
    /// # Safety
    /// It is valid.
    pub unsafe fn layout(self, bytes: usize) -> Option<(*mut u8, Layout)> {
        match self {
            Self::Run(start) => Some((start, Layout::contiguous(Primitive::U8, bytes).ok()?)),
            Self::Scattered(target, part) => {
                // SAFETY: as the caller promises.
                unsafe { &*target }.target(part).map(|(start, layout)| (start, layout.clone()))
            }
            _ => None,
        }
    }
}

/// Combines the whole elements of `operands` into those at `target`.
///
/// # Safety
/// The target holds as many bytes, apart from the operands.
#[inline]
pub unsafe fn combine_run(target: *mut u8, operands: &[u8], combine: &Combine) {
    let primitive = combine.primitive();
    let count = operands.len() >> primitive.size().trailing_zeros();
    // SAFETY: as the caller promises.
    unsafe {
        if count == 1 {
            raw::combine_one(target, operands.as_ptr(), combine);
        } else if let Ok(layout) = Layout::contiguous(primitive, count) {
            raw::accumulate_packed(target, &layout, operands.as_ptr(), 0..count, combine);
        }
    }
}
