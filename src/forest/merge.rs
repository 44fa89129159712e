//! How the values that arrive meet those at the target.

use std::ops::Range;

use sateen_datatype::{Combine, Layout, Op, raw};
use sateen_transport::Result;

use super::call::Values;
use super::located::{self, Keep};
use super::parts::parts_within;

#[derive(Clone, Copy)]
pub(super) enum Merge {
    Replace,
    Typed(Combine),
    Located(Keep),
}

impl Merge {
    #[inline]
    pub(super) fn new(values: Values) -> Result<Self> {
        Ok(match values.op {
            Op::Replace if !(values.located && values.primitive.is_complex()) => Self::Replace,
            op if values.located => Self::Located(located::keeper(values.primitive, op)?),
            op => Self::Typed(Combine::new(values.primitive, op)?),
        })
    }

    /// Merges `body`, which holds the packed `parts` from their byte `first` on.
    /// With `previous`, the values that they meet are packed there, at the same positions.
    ///
    /// # Safety
    /// The target is valid for every part, and `previous` for all of them packed.
    #[inline]
    pub(super) unsafe fn packed(
        &self,
        (target, parts): (*mut u8, &[Layout]),
        (body, first): (&[u8], usize),
        previous: Option<(*mut u8, &Combine)>,
    ) {
        for (part, range, at) in parts_within(parts, first..first + body.len()) {
            let packed = body[at - first..].as_ptr();
            // SAFETY: the caller vouches for the target, and `body` holds the range.
            unsafe {
                match previous {
                    Some((previous, how)) => {
                        raw::fetch_accumulate(target, part, packed, previous.add(at), range, how)
                    }
                    None => self.part(target, part, packed, range),
                }
            }
        }
    }

    /// # Safety
    /// The contract of [`raw`].
    #[inline]
    unsafe fn part(&self, target: *mut u8, part: &Layout, packed: *const u8, range: Range<usize>) {
        // SAFETY: the caller's contract.
        unsafe {
            match self {
                Self::Replace => raw::unpack(target, part, packed, range),
                Self::Typed(how) => raw::accumulate_packed(target, part, packed, range, how),
                Self::Located(keep) => located::merge(*keep, target, part, packed, range),
            }
        }
    }

    /// How a device merges; it is never given locations to compare.
    pub(super) fn combine(&self) -> Option<&Combine> {
        if let Self::Typed(how) = self { Some(how) } else { None }
    }

    /// Whether [`direct`](Self::direct) works.
    #[inline]
    pub(super) fn has_direct_kernel(&self) -> bool {
        !matches!(self, Self::Located(_))
    }

    /// Merges each of the source's parts into the target's, which has as many elements.
    ///
    /// # Safety
    /// Both are valid for their parts, and do not overlap.
    #[inline]
    pub(super) unsafe fn direct(
        &self,
        (target, target_parts): (*mut u8, &[Layout]),
        (source, source_parts): (*const u8, &[Layout]),
    ) {
        for (to, from) in target_parts.iter().zip(source_parts) {
            let all = 0..to.elements();
            // SAFETY: as the caller promises.
            unsafe {
                match self {
                    Self::Typed(how) => raw::accumulate(target, to, source, from, all, how),
                    _ => raw::copy(target, to, source, from, all),
                }
            }
        }
    }
}
