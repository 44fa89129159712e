//! One rank's bytes of a window or region with their atomicity mechanism, and operations on packed data.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use sateen_datatype::{Combine, Layout, Op, raw};

use super::element::apply_to_element;
use super::word::apply_to_word;
use super::{Atomicity, DeviceMemory};
use crate::operation::Action;
use crate::shared::{LockOwner, Stripes};
use crate::{Result, refuse};

/// Memory that operations act on, mapped in this process. Clones share it and keep it alive.
#[derive(Clone)]
pub struct Segment {
    pub(super) start: *mut u8,
    bytes: usize,
    stripes: *const Stripes,
    pub(super) atomicity: Atomicity,
    /// If set, `start` is null and the segment is never mapped or registered.
    device_memory: Option<Arc<dyn DeviceMemory>>,
    /// Whether other ranks can map it, and so act on it with no help from its owner.
    pub(crate) is_shared: bool,
    _owner: Arc<dyn Any + Send + Sync>,
}

// SAFETY: the memory is reached only by raw pointers and atomics, as other processes reach it too.
unsafe impl Send for Segment {}
// SAFETY: as above.
unsafe impl Sync for Segment {}

impl Segment {
    /// The size of the lock table that [`new`](Self::new) takes, a multiple of 64.
    pub const LOCK_BYTES: usize = size_of::<Stripes>();

    /// A segment whose locks lie at `locks`, where every process that maps it finds them.
    ///
    /// # Safety
    /// While `owner` lives, `start` is valid for `bytes` bytes that no reference covers, and `locks`
    /// is a 64-aligned table of [`LOCK_BYTES`](Self::LOCK_BYTES) that started zeroed. Unless
    /// `atomicity` is `Locks`, `start` is aligned to 8.
    pub unsafe fn new(
        start: *mut u8,
        bytes: usize,
        locks: *mut u8,
        atomicity: Atomicity,
        owner: Arc<dyn Any + Send + Sync>,
    ) -> Self {
        Self {
            start,
            bytes,
            stripes: locks.cast(),
            atomicity,
            device_memory: None,
            is_shared: true,
            _owner: owner,
        }
    }

    /// A segment that only this process maps, with locks of its own.
    ///
    /// # Safety
    /// As for [`new`](Self::new), less the table.
    pub unsafe fn private(
        start: *mut u8,
        bytes: usize,
        atomicity: Atomicity,
        owner: impl Any + Send + Sync,
    ) -> Self {
        let owner = Arc::new((Stripes::default(), owner));
        Self {
            start,
            bytes,
            stripes: &raw const owner.0,
            atomicity,
            device_memory: None,
            is_shared: false,
            _owner: owner,
        }
    }

    /// A segment of no bytes.
    pub fn empty() -> Self {
        // SAFETY: any pointer is valid for no bytes.
        unsafe { Self::private(std::ptr::null_mut(), 0, Atomicity::Locks, ()) }
    }

    /// A segment whose `bytes` only `memory` can reach.
    pub fn on_device(memory: Arc<dyn DeviceMemory>, bytes: usize) -> Self {
        Self { bytes, device_memory: Some(memory), ..Self::empty() }
    }

    /// What reaches the memory, if the CPU does not.
    #[inline]
    pub fn as_device_memory(&self) -> Option<&Arc<dyn DeviceMemory>> {
        self.device_memory.as_ref()
    }

    /// The first byte; null for device memory.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    /// The size.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether its owner sleeps until it changes.
    #[inline(always)]
    pub fn is_awaited(&self) -> bool {
        self.stripes().is_awaited()
    }

    pub(crate) fn atomicity(&self) -> Atomicity {
        self.atomicity
    }

    #[inline(always)]
    pub(crate) fn stripes(&self) -> &Stripes {
        // SAFETY: the constructors' callers keep the table alive for as long as `_owner`.
        unsafe { &*self.stripes }
    }

    /// Runs `kernel` under the locks over the non-empty `range` of `layout`, which is in bounds.
    #[inline(always)]
    pub(super) fn locked(
        &self,
        (offset, layout): (usize, &Layout),
        range: &Range<usize>,
        lock_owner: &impl LockOwner,
        kernel: impl FnOnce(),
    ) -> Result<()> {
        let whole = range.len() == layout.elements();
        let bounds = if whole { layout.bounds() } else { raw::bounds_of(layout, range.clone()) };
        let at = |bound: i64| offset.wrapping_add_signed(bound as isize);
        let guard = self.stripes().lock(at(bounds.start)..at(bounds.end), lock_owner)?;
        kernel();
        guard.release();
        Ok(())
    }

    /// Does `action` to the non-empty `range` of `layout` at `offset`, with packed data.
    ///
    /// # Safety
    /// The layout lies within the segment, on the host, and passes [`Atomicity::check`]. `operands` and
    /// `previous` are valid for the range's bytes, if the action sends and fetches. A
    /// compare-and-swap has one element.
    pub(crate) unsafe fn apply_packed(
        &self,
        action: &Action,
        (offset, layout): (usize, &Layout),
        range: Range<usize>,
        (operands, previous): (*const u8, *mut u8),
        lock_owner: &impl LockOwner,
    ) -> Result<()> {
        let base = self.start.wrapping_add(offset);
        let (element, size) =
            (base.wrapping_offset(layout.bounds().start as isize), layout.primitive().size());
        let all = range.clone();
        // SAFETY: the caller vouches for the layout, its alignment and the packed sides.
        unsafe {
            match (action, self.atomicity) {
                (Action::Put, _) => raw::unpack(base, layout, operands, range),
                (Action::Get, _) => raw::pack(previous, base, layout, range),
                (_, Atomicity::Locks) => {
                    self.locked((offset, layout), &all, lock_owner, || match action {
                        Action::Accumulate(combine) => {
                            raw::accumulate_packed(base, layout, operands, range, combine)
                        }
                        Action::Fetch(combine) => {
                            raw::fetch_accumulate(base, layout, operands, previous, range, combine)
                        }
                        Action::CompareSwap(_) => {
                            apply_to_element(action, (element, size), (operands, previous))
                        }
                        Action::Read | Action::Get | Action::Put => {
                            raw::pack(previous, base, layout, range)
                        }
                    })?
                }
                (_, Atomicity::Provider) => {
                    refuse!(Protocol, "only the provider may accumulate in this window")
                }
                (Action::Accumulate(combine), _) => {
                    raw::atomic_accumulate(
                        base,
                        layout,
                        operands,
                        std::ptr::null_mut(),
                        range,
                        combine,
                    );
                }
                (Action::Fetch(combine), _) => {
                    raw::atomic_accumulate(base, layout, operands, previous, range, combine)
                }
                (Action::Read, _) => {
                    let unused = Combine::new(layout.primitive(), Op::Replace)?;
                    raw::atomic_accumulate(
                        base,
                        layout,
                        std::ptr::null(),
                        previous,
                        range,
                        &unused,
                    );
                }
                (Action::CompareSwap(_), _) => {
                    apply_to_word(action, (element, size), (operands, previous));
                }
            }
        }
        Ok(())
    }
}
