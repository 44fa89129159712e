//! The one way in for every operation: check all of it, then hand it to the context.

use sateen_datatype::Layout;
use sateen_transport::{
    Action, Completion, Error, ErrorKind, Operation, OperationId, OrderedAfter, Result, Target,
};

use super::{Reduction, Window};
use crate::buffer::OriginBuffer;

/// What an operation does, with the origin buffers that it uses.
#[derive(Clone, Copy)]
pub(crate) enum Verb<'a> {
    Put(OriginBuffer<'a>),
    Get(OriginBuffer<'a>),
    Accumulate(OriginBuffer<'a>, Reduction),
    /// The operands, then the room for the previous values.
    FetchAccumulate(OriginBuffer<'a>, OriginBuffer<'a>, Reduction),
    AtomicGet(OriginBuffer<'a>),
    /// The new value, the room for the previous one, and the bytes of the expected one.
    CompareSwap(OriginBuffer<'a>, OriginBuffer<'a>, [u8; 16]),
}

impl Verb<'_> {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Put(..) => "put",
            Self::Get(..) => "get",
            Self::Accumulate(..) => "accumulate",
            Self::FetchAccumulate(..) => "fetching accumulate",
            Self::AtomicGet(..) => "atomic get",
            Self::CompareSwap(..) => "compare-and-swap",
        }
    }
}

/// The elements that an operation acts on: a rank, a byte offset into its piece, and a layout.
pub(crate) type TargetElements<'a> = (usize, usize, &'a Layout);

impl Window {
    /// Starts an operation. If it returns no id, the operation is finished.
    ///
    /// # Safety
    /// The verb's buffers stay valid until the operation is finished, as `completion` tells.
    #[inline(always)]
    pub(crate) unsafe fn start(
        &self,
        verb: Verb<'_>,
        place: TargetElements<'_>,
        completion: Completion,
    ) -> Result<Option<OperationId>> {
        let started = self.member(place.0).and_then(|member| {
            // SAFETY: as the caller promises.
            unsafe { self.start_on(&member.memory, verb, place, self.shared.after, completion) }
        });
        started.map_err(|error| explain(error, verb.name(), place.0))
    }

    /// Carries out an operation, and returns when its buffers are free.
    #[inline(always)]
    pub(crate) fn run(&self, verb: Verb<'_>, place: TargetElements<'_>) -> Result<()> {
        // SAFETY: every caller borrows the sides' memory for the call, and a blocking operation is
        // finished on return.
        unsafe { self.start(verb, place, Completion::Blocking) }.map(drop)
    }

    /// # Safety
    /// As for [`start`](Self::start), and `target` is one of this window's.
    #[inline(always)]
    pub(super) unsafe fn start_on(
        &self,
        target: &Target,
        verb: Verb<'_>,
        (_, offset, layout): TargetElements<'_>,
        after: OrderedAfter,
        completion: Completion,
    ) -> Result<Option<OperationId>> {
        let combine = |reduction: Reduction| reduction.on(layout.primitive());
        let (action, source, result) = match verb {
            Verb::Put(source) => (Action::Put, Some(source), None),
            Verb::Get(result) => (Action::Get, None, Some(result)),
            Verb::Accumulate(source, reduction) => {
                (Action::Accumulate(combine(reduction)?), Some(source), None)
            }
            Verb::FetchAccumulate(source, result, reduction) => {
                (Action::Fetch(combine(reduction)?), Some(source), Some(result))
            }
            Verb::AtomicGet(result) => (Action::Read, None, Some(result)),
            Verb::CompareSwap(source, result, expected) => {
                (Action::CompareSwap(expected), Some(source), Some(result))
            }
        };
        if source.is_some_and(|side| side.is_on_device())
            || result.is_some_and(|side| side.is_on_device())
        {
            // SAFETY: as the caller promises.
            let done = unsafe {
                self.run_staged(target, (action, after), [source, result], (offset, layout))
            };
            return done.map(|()| None);
        }
        let (mut source_spare, mut result_spare, unused) =
            (None, None, (std::ptr::null_mut(), layout));
        let source = match source {
            Some(side) => side.resolve(layout, &mut source_spare)?,
            None => unused,
        };
        let result = match result {
            Some(side) => side.resolve(layout, &mut result_spare)?,
            None => unused,
        };
        if layout.is_empty() {
            return Ok(None);
        }
        let operation = Operation {
            action,
            offset,
            layout,
            source: (source.0, source.1),
            result,
            after,
            completion,
        };
        // SAFETY: `resolve` checked each side against its memory and the target's layout, the caller
        // keeps them valid, and `Window::on` admits only contexts of the window's own job.
        unsafe { self.context.0.start(target, &operation, &self.shared.freed) }
    }
}

#[cold]
pub(super) fn explain(error: Error, call: &str, rank: usize) -> Error {
    match error.kind() {
        ErrorKind::Rank => error.during(call),
        _ => error.during(format_args!("{call} at rank {rank}")),
    }
}
