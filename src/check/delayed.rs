//! One operation, with copies of its buffers.

use std::ops::Range;
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use sateen_datatype::{Layout, raw};
use sateen_transport::{
    Action, Atomicity, Completion, CompletionLevel, Context, Operation, OperationId, OrderedAfter,
    Result, Target, log, refuse,
};

/// An operation is not delayed if it is longer, or its context keeps more than this in copies.
pub(super) const MAX_BYTES: usize = 64 << 20;

/// A window's free finishes the operations in the queue, and keeps further ones out of it.
static OPEN: AtomicBool = AtomicBool::new(false);

pub(super) enum Stage {
    Held,
    /// Obliged, and behind a fence that the transport cannot pass yet.
    Due,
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
    /// Without them it is not delayed, and the transport gets the caller's buffers.
    copies: Option<Copies>,
    /// Until the program has learnt that it is finished.
    borrowed: Option<Borrowed>,
}

/// Packed. The transport may be using both once the operation is started, until it is done.
struct Copies {
    operands: Vec<u8>,
    results: Vec<u8>,
}

/// The caller's buffers.
struct Borrowed {
    /// Only while it must stay as it is.
    source: Option<(*const u8, Layout)>,
    result: Option<(*mut u8, Layout)>,
    /// Whether the source did.
    verdict: Result<()>,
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
    /// # Safety
    /// As for [`Context::start`]. The operation is finished once its buffers have been returned.
    pub(super) unsafe fn new(
        target: &Target,
        operation: &Operation<'_>,
        span: Range<usize>,
        has_room: bool,
    ) -> Result<Self> {
        let &Operation { action, offset, layout, source, result, after, completion } = operation;
        let copy = || {
            Some(Copies {
                // SAFETY: the action uses the source, so the caller vouches for it.
                operands: if action.sends() { unsafe { packed(source) }? } else { Vec::new() },
                results: room(if action.fetches() { layout.bytes() } else { 0 })?,
            })
        };
        // The operand of a signal or of an atomic on one element is gone when its call returns.
        let by_value = after == OrderedAfter::All
            || action.sends() && action != Action::Put && layout.elements() == 1;
        let copies = (by_value || has_room && layout.bytes() <= MAX_BYTES).then(copy).flatten();
        if by_value && copies.is_none() {
            refuse!(System, "SATEEN_CHECK has no memory for the copy of an operand");
        }
        let is_lent = copies.is_none() || completion != Completion::Blocking && !by_value;
        let borrowed = Borrowed {
            source: (action.sends() && is_lent).then(|| (source.0, source.1.clone())),
            result: action.fetches().then(|| (result.0, result.1.clone())),
            verdict: Ok(()),
        };
        Ok(Self {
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
            copies,
            borrowed: Some(borrowed),
        })
    }

    pub(super) fn bytes(&self) -> usize {
        self.copies.as_ref().map_or(0, |copies| copies.operands.len() + copies.results.len())
    }

    pub(super) fn is_done(&self) -> bool {
        matches!(self.stage, Stage::Done(_))
    }

    pub(super) fn is_borrowing(&self) -> bool {
        self.borrowed.is_some()
    }

    /// Whether it starts at once. Only the provider knows which of its atomics it refuses.
    pub(super) fn is_urgent(&self) -> bool {
        let by_provider = self.target.atomicity() == Atomicity::Provider;
        self.copies.is_none() || by_provider && matches!(self.action, Action::Accumulate(_))
    }

    /// Whether it must be carried out to be complete at `level`. Someone waits for a signal.
    pub(super) fn is_needed_for(&self, level: CompletionLevel) -> bool {
        let is_signal = self.after == OrderedAfter::All;
        level == CompletionLevel::Remote || self.action.fetches() || is_signal || self.is_urgent()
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
        self.release_source();
        let packed = Layout::contiguous(self.layout.primitive(), self.layout.elements())?;
        let (mut source, mut result) =
            ((std::ptr::null(), &packed), (std::ptr::null_mut(), &packed));
        if let Some(Copies { operands, results }) = &mut self.copies {
            (source.0, result.0) = (operands.as_ptr(), results.as_mut_ptr());
        } else if let Some(borrowed) = &self.borrowed {
            source = borrowed.source.as_ref().map_or(source, |(start, layout)| (*start, layout));
            result = borrowed.result.as_ref().map_or(result, |(start, layout)| (*start, layout));
        }
        let (action, offset, layout, after) = (self.action, self.offset, &self.layout, self.after);
        let completion = Completion::Tracked;
        let operation = Operation { action, offset, layout, source, result, after, completion };
        // SAFETY: each copy that the action uses has the layout's size, and is left alone until the
        // operation is done. One with no copies is needed at every level, so it has the caller's
        // buffers until then. The target came with an operation of this context.
        unsafe { context.start(&self.target, &operation, &OPEN) }
    }

    /// Fills the caller's result if it has come, and fails if the source has changed.
    pub(super) fn return_buffers(&mut self) -> Result<()> {
        self.release_source();
        let Some(Borrowed { result, verdict, .. }) = self.borrowed.take() else { return Ok(()) };
        if let (Some((start, layout)), Some(copies), Stage::Done(Ok(()))) =
            (result, &self.copies, &self.stage)
        {
            // SAFETY: the caller keeps the buffer valid until the operation is finished, which is now,
            // and the results are all of the layout's elements.
            unsafe { raw::unpack(start, &layout, copies.results.as_ptr(), 0..layout.elements()) };
        }
        verdict
    }

    /// Takes the last look at a source that has been copied.
    fn release_source(&mut self) {
        static WARNING: Once = Once::new();
        let (Some(borrowed), Some(copies)) = (&mut self.borrowed, &self.copies) else { return };
        let Some((start, layout)) = borrowed.source.take() else { return };
        // SAFETY: the caller keeps the source valid until its buffers have been returned.
        let now = unsafe { packed((start, &layout)) };
        if let (Err(error), Some(borrowed)) =
            (self.compare(now, &copies.operands), &mut self.borrowed)
        {
            // The program may ignore the status, or have no call that returns it.
            WARNING.call_once(|| log::warn(format_args!("{error}")));
            borrowed.verdict = Err(error);
        }
    }

    fn compare(&self, now: Option<Vec<u8>>, then: &[u8]) -> Result<()> {
        let changed = |now: Vec<u8>| now.iter().zip(then).position(|(now, then)| now != then);
        if let Some(byte) = now.filter(|now| now != then).and_then(changed) {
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
