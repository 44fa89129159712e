//! A put, get, accumulate or atomic that an initiator has started.

use std::borrow::Borrow;
use std::ops::Range;

use sateen_datatype::{Layout, raw};

use super::spans::Span;
use crate::Result;
use crate::operation::{Action, OrderedAfter};
use crate::planner::Path;
use crate::protocol::lists::ListName;
use crate::rma::{Registration, RemoteKey};

/// An operation under way. In the queue it owns its layouts, so the caller may free them.
pub(super) struct Transfer<L = Layout> {
    pub(super) operation_id: u64,
    pub(super) action: Action,
    pub(super) path: Path,
    /// Whether its native operations work on pooled buffers.
    pub(super) pooled: bool,
    /// Of the caller's side, from its first native operation until its last is handed on.
    pub(super) registration: Option<Registration>,
    pub(super) after: OrderedAfter,
    pub(super) urgent: bool,
    /// Whether someone will ask for its outcome. Otherwise a flush reports its refusal.
    pub(super) tracked: bool,
    pub(super) span: Span,
    pub(super) key: RemoteKey,
    pub(super) offset: usize,
    pub(super) layout: L,
    pub(super) source: (*const u8, L),
    /// A source of one element, copied at the start so that a caller may pass it by value.
    pub(super) scalar: Option<[u8; 16]>,
    pub(super) result: (*mut u8, L),
    /// Whether earlier operations have let it begin.
    pub(super) begun: bool,
    /// The first element not yet sent or asked for.
    pub(super) next: usize,
    /// Just past its last element.
    pub(super) end: usize,
    /// Replies and provider completions still to come.
    pub(super) outstanding: usize,
    /// The target's name for its list, once it is cached there.
    pub(super) cached: Option<ListName>,
}

impl Transfer {
    /// Whether its provider operations work on copies, and so need nothing more of the caller.
    pub(super) fn is_copied(&self) -> bool {
        self.pooled && !self.action.fetches()
    }

    /// Lets the caller build its next layouts in the memory of these, which it cannot while shared.
    pub(super) fn drop_layouts(&mut self) -> Result<()> {
        let empty = Layout::contiguous(self.layout.primitive(), 0)?;
        (self.source.1, self.result.1, self.layout) = (empty.clone(), empty.clone(), empty);
        Ok(())
    }
}

impl Transfer<&Layout> {
    /// The same, to outlast the call that started it.
    ///
    /// # Safety
    /// The source is still valid.
    pub(super) unsafe fn into_owned(self) -> Transfer {
        let by_value =
            self.action.sends() && self.path != Path::Native && self.layout.elements() == 1;
        let scalar = by_value.then(|| {
            let mut scalar = [0; 16];
            // SAFETY: as the caller promises.
            unsafe { self.pack(&mut scalar[..self.layout.bytes()], 0..1) };
            scalar
        });
        Transfer {
            operation_id: self.operation_id,
            action: self.action,
            path: self.path,
            pooled: self.pooled,
            registration: self.registration,
            after: self.after,
            urgent: self.urgent,
            tracked: self.tracked,
            span: self.span,
            key: self.key,
            offset: self.offset,
            layout: self.layout.clone(),
            source: (self.source.0, self.source.1.clone()),
            scalar,
            result: (self.result.0, self.result.1.clone()),
            begun: self.begun,
            next: self.next,
            end: self.end,
            outstanding: self.outstanding,
            cached: self.cached,
        }
    }
}

impl<L: Borrow<Layout>> Transfer<L> {
    /// Packs `range` of the source into `packed`, which has its size.
    ///
    /// # Safety
    /// The source is still valid.
    pub(super) unsafe fn pack(&self, packed: &mut [u8], range: Range<usize>) {
        match &self.scalar {
            Some(scalar) => packed.copy_from_slice(&scalar[..packed.len()]),
            // SAFETY: as the caller promises.
            None => unsafe {
                raw::pack(packed.as_mut_ptr(), self.source.0, self.source.1.borrow(), range)
            },
        }
    }
}
