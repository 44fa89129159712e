//! One operation, with copies of its buffers.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use sateen_datatype::{Layout, raw};
use sateen_transport::{
    Action, Atomicity, Completion, CompletionLevel, Context, Operation, OperationId, OrderedAfter,
    Result, Target, refuse,
};

/// The most that a context keeps in copies. A longer operation is not delayed.
pub(super) const MAX_BYTES: usize = 64 << 20;

/// A window's free finishes its delayed operations first, so none finds it freed.
pub(super) static OPEN: AtomicBool = AtomicBool::new(false);

pub(super) enum Stage {
    Held,
    Started(OperationId),
    Done(Result<()>),
}

pub(super) struct Delayed {
    pub(super) number: u64,
    /// How many fences came before it.
    pub(super) fences: u64,
    pub(super) since: Instant,
    pub(super) stage: Stage,
    /// Whether a wait for its number will ask for its outcome.
    pub(super) tracked: bool,
    pub(super) target: Target,
    pub(super) after: OrderedAfter,
    action: Action,
    offset: usize,
    layout: Layout,
    span: Range<usize>,
    /// Packed. The transport may be using both once it is started, until it is done.
    operands: Vec<u8>,
    results: Vec<u8>,
    /// Until the program has learnt that it is finished.
    borrowed: Option<Borrowed>,
}

/// The caller's buffers.
struct Borrowed {
    /// Only if it must stay as it is beyond the call.
    source: Option<(*const u8, Layout)>,
    result: Option<(*mut u8, Layout)>,
}

// SAFETY: the caller has lent the buffers to the context, whose threads may all finish the operation.
unsafe impl Send for Borrowed {}

pub(super) fn is_same_piece(one: &Target, other: &Target) -> bool {
    (one.rank(), one.region()) == (other.rank(), other.region())
}

fn room(bytes: usize) -> Option<Vec<u8>> {
    let mut room = Vec::new();
    room.try_reserve_exact(bytes).ok()?;
    room.resize(bytes, 0);
    Some(room)
}

/// # Safety
/// The source is valid for its layout.
unsafe fn packed((start, layout): (*const u8, &Layout)) -> Option<Vec<u8>> {
    let mut copy = room(layout.bytes())?;
    // SAFETY: the caller vouches for the source, and the copy has room for all of it.
    unsafe { raw::pack(copy.as_mut_ptr(), start, layout, 0..layout.elements()) };
    Some(copy)
}

impl Delayed {
    /// `None` if there is no room for the copies.
    ///
    /// # Safety
    /// As for [`Context::start`]. The operation is finished once its buffers have been returned.
    pub(super) unsafe fn new(
        target: &Target,
        operation: &Operation<'_>,
        span: Range<usize>,
    ) -> Option<Self> {
        let &Operation { action, offset, layout, source, result, after, completion } = operation;
        if layout.bytes() > MAX_BYTES {
            return None;
        }
        // A signal's operand is gone when its call returns.
        let is_lent = completion != Completion::Blocking && after != OrderedAfter::All;
        let borrowed = Borrowed {
            source: (action.sends() && is_lent).then(|| (source.0, source.1.clone())),
            result: action.fetches().then(|| (result.0, result.1.clone())),
        };
        Some(Self {
            number: 0,
            fences: 0,
            since: Instant::now(),
            stage: Stage::Held,
            tracked: completion != Completion::Flush,
            target: target.clone(),
            after,
            action,
            offset,
            layout: layout.clone(),
            span,
            // SAFETY: the action uses the source, so the caller vouches for it.
            operands: if action.sends() { unsafe { packed(source) }? } else { Vec::new() },
            results: room(if action.fetches() { layout.bytes() } else { 0 })?,
            borrowed: Some(borrowed),
        })
    }

    pub(super) fn bytes(&self) -> usize {
        self.operands.len() + self.results.len()
    }

    pub(super) fn is_borrowing(&self) -> bool {
        self.borrowed.is_some()
    }

    /// Someone waits for a signal. Only the provider knows which of its atomics it refuses.
    pub(super) fn is_urgent(&self) -> bool {
        let by_provider = self.target.atomicity() == Atomicity::Provider;
        self.after == OrderedAfter::All
            || by_provider && matches!(self.action, Action::Accumulate(_))
    }

    /// Whether it must be carried out to be complete at `level`.
    pub(super) fn is_needed_for(&self, level: CompletionLevel) -> bool {
        level == CompletionLevel::Remote || self.action.fetches() || self.is_urgent()
    }

    /// Whether it is a put or an accumulate that only a flush or a later signal finishes.
    pub(super) fn is_untracked_write(&self) -> bool {
        !self.tracked && !self.action.fetches()
    }

    /// Whether it must take effect after `earlier`.
    pub(super) fn follows(&self, earlier: &Self) -> bool {
        let overlaps = self.span.start < earlier.span.end && earlier.span.start < self.span.end;
        let is_ordered = match self.after {
            OrderedAfter::Fence => false,
            OrderedAfter::Overlapping => overlaps,
            OrderedAfter::All => true,
        };
        self.target.rank() == earlier.target.rank() && earlier.fences < self.fences
            || is_ordered && is_same_piece(&self.target, &earlier.target)
    }

    /// Hands it to the transport. It must then be kept until it is done.
    pub(super) fn start(&mut self, context: &Context) -> Result<Option<OperationId>> {
        let packed = Layout::contiguous(self.layout.primitive(), self.layout.elements())?;
        let operation = Operation {
            action: self.action,
            offset: self.offset,
            layout: &self.layout,
            source: (self.operands.as_ptr(), &packed),
            result: (self.results.as_mut_ptr(), &packed),
            after: self.after,
            completion: Completion::Tracked,
        };
        // SAFETY: each copy that the action uses has the layout's size, and is left alone until the
        // operation is done. The target came with an operation of this context.
        unsafe { context.start(&self.target, &operation, &OPEN) }
    }

    /// Fills the caller's result if it has come, and fails if the source has changed.
    pub(super) fn return_buffers(&mut self) -> Result<()> {
        let Some(Borrowed { source, result }) = self.borrowed.take() else { return Ok(()) };
        // SAFETY: the caller keeps both buffers valid until the operation is finished, which is now.
        let now = source.and_then(|(start, layout)| unsafe { packed((start, &layout)) });
        if let (Some((start, layout)), Stage::Done(Ok(()))) = (result, &self.stage) {
            // SAFETY: as above, and the results are all of the layout's elements.
            unsafe { raw::unpack(start, &layout, self.results.as_ptr(), 0..layout.elements()) };
        }
        let changed =
            |now: Vec<u8>| now.iter().zip(&self.operands).position(|(now, then)| now != then);
        if let Some(byte) = now.filter(|now| *now != self.operands).and_then(changed) {
            refuse!(
                Argument,
                "SATEEN_CHECK: element {} of the source of a nonblocking {} to byte {} of world rank {} \
                 changed while in flight; wait for the operation, or flush, before reusing its buffer",
                byte / self.layout.primitive().size(),
                if self.action == Action::Put { "put" } else { "accumulate" },
                self.offset,
                self.target.rank()
            );
        }
        Ok(())
    }
}
