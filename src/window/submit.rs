//! The one way in for every operation: check all of it, then hand it to the context.

use sateen_datatype::{Combine, Layout};
use sateen_transport::{
    self as transport, Action, Completion, Error, ErrorKind, Footprint, Operation, OrderedAfter,
    Result, refuse,
};

use super::Window;
use crate::buffer::{Buffer, Spare};
use crate::context::OperationId;
use crate::handle::Handle;
use crate::reduction::Reduction;

/// The elements that an operation acts on.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// A rank of the window's team.
    pub rank: usize,
    /// The byte of its piece that `layout` is relative to.
    pub offset: usize,
    /// Where the elements lie.
    pub layout: &'a Layout,
}

/// The [untyped layer](crate::raw).
impl Window {
    /// Starts any operation. `origin` is what the action sends, or for a get or a read what it fills.
    /// `previous` is the room for the old values of an action that both sends and fetches.
    ///
    /// Only [`Completion::Tracked`] can give a handle that is not empty. Layouts are free on return.
    ///
    /// # Safety
    /// Until the operation is finished, each buffer's elements lie in one allocation. Nothing writes
    /// those that are sent, and nothing else uses those that are filled. The operand of an atomic
    /// action on one element is an exception: it is free on return.
    #[inline(always)]
    pub unsafe fn submit(
        &self,
        action: Action,
        origin: Buffer<'_>,
        previous: Option<Buffer<'_>>,
        target: Target<'_>,
        completion: Completion,
    ) -> Result<Handle> {
        if previous.is_none()
            // SAFETY: as the caller promises.
            && unsafe { self.try_packed(action, origin, target) }.is_some()
        {
            return Ok(self.track(None, completion));
        }
        // No closure, which would not be inlined.
        let how = (action, self.shared.after, completion);
        let started = match self.member(target.rank) {
            // SAFETY: the caller vouches for the buffers, and the member is this window's.
            Ok(member) => unsafe { self.start(&member.memory, how, origin, previous, target) },
            Err(error) => Err(error),
        };
        match started {
            Ok(id) => Ok(self.track(id, completion)),
            Err(error) => Err(explain(error, name(&action), target.rank)),
        }
    }

    /// Takes the [short way](Self::try_short), if the origin is packed and agrees with the target.
    ///
    /// # Safety
    /// As for [`submit`](Self::submit).
    #[inline(always)]
    unsafe fn try_packed(&self, action: Action, origin: Buffer<'_>, at: Target<'_>) -> Option<()> {
        let Target { rank, offset, layout } = at;
        let is_plain = match action {
            Action::Put | Action::Get => true,
            Action::Accumulate(combine) => combine.primitive() == layout.primitive(),
            _ => false,
        };
        let packed = origin.as_packed(layout).filter(|_| is_plain)?;
        // SAFETY: the origin is host memory with the same elements, and the caller vouches for it.
        unsafe { self.try_short(action, (packed, packed), (rank, offset, Footprint::of(layout))) }
    }

    #[inline(always)]
    pub(super) fn track(&self, id: Option<OperationId>, completion: Completion) -> Handle {
        Handle::new(&self.context, id.filter(|_| completion == Completion::Tracked))
    }

    /// Carries out an operation on buffers that the caller has borrowed for the call.
    #[inline(always)]
    pub(super) fn run(
        &self,
        action: Action,
        origin: Buffer<'_>,
        previous: Option<Buffer<'_>>,
        target: Target<'_>,
    ) -> Result<()> {
        // SAFETY: a blocking operation is finished on return, and so before the borrows end.
        unsafe { self.submit(action, origin, previous, target, Completion::Blocking) }.map(drop)
    }

    /// If it returns no id, the operation is finished.
    ///
    /// # Safety
    /// As for [`submit`](Self::submit), and `memory` is one of this window's.
    #[inline(always)]
    pub(super) unsafe fn start(
        &self,
        memory: &transport::Target,
        (action, after, completion): (Action, OrderedAfter, Completion),
        origin: Buffer<'_>,
        previous: Option<Buffer<'_>>,
        Target { offset, layout, .. }: Target<'_>,
    ) -> Result<Option<OperationId>> {
        check(&action, previous.is_some(), layout)?;
        let (source, result) =
            if action.sends() { (Some(origin), previous) } else { (None, Some(origin)) };
        if origin.is_on_device() || previous.is_some_and(|previous| previous.is_on_device()) {
            // SAFETY: as the caller promises.
            let done = unsafe {
                self.run_staged(memory, (action, after), [source, result], (offset, layout))
            };
            return done.map(|()| None);
        }
        let [mut source_spare, mut result_spare] = [const { Spare::uninit() }; 2];
        let unused = (std::ptr::null_mut(), layout);
        let source = match source {
            Some(source) => source.resolve(layout, &mut source_spare)?,
            None => unused,
        };
        let result = match result {
            Some(result) => result.resolve(layout, &mut result_spare)?,
            None => unused,
        };
        if layout.is_empty() {
            return Ok(None);
        }
        let source = (source.0.cast_const(), source.1);
        let operation = Operation { action, offset, layout, source, result, after, completion };
        // SAFETY: `resolve` checked each side against its memory and the target's layout, the caller
        // keeps them valid, and `Window::on` admits only contexts of the window's own job.
        unsafe { self.context.start(memory, &operation, &self.shared.freed) }
    }
}

/// Checks that an action fits its buffers and its target. It folds away where the action is known.
#[inline(always)]
fn check(action: &Action, has_previous: bool, layout: &Layout) -> Result<()> {
    match *action {
        _ if has_previous != (action.sends() && action.fetches()) => {
            refuse!(Argument, "give room for previous values exactly if it both sends and fetches")
        }
        Action::Accumulate(combine) | Action::Fetch(combine) => {
            Reduction::from(combine).on(layout.primitive()).map(drop)
        }
        Action::CompareSwap(_) if layout.elements() != 1 => {
            refuse!(Argument, "it acts on one element, not {}", layout.elements())
        }
        _ => Ok(()),
    }
}

/// The `action` that applies `reduction` to the elements of `target`.
#[inline(always)]
pub(super) fn combine(
    action: impl Fn(Combine) -> Action,
    reduction: impl Into<Reduction>,
    target: Target<'_>,
) -> Result<Action> {
    let combine = reduction.into().on(target.layout.primitive());
    combine.map(action).map_err(|error| explain(error, "accumulate", target.rank))
}

#[inline(always)]
fn name(action: &Action) -> &'static str {
    match action {
        Action::Put => "put",
        Action::Get => "get",
        Action::Accumulate(_) => "accumulate",
        Action::Fetch(_) => "fetching accumulate",
        Action::Read => "atomic get",
        Action::CompareSwap(_) => "compare-and-swap",
    }
}

#[cold]
pub(super) fn explain(error: Error, call: &str, rank: usize) -> Error {
    match error.kind() {
        ErrorKind::Rank => error.during(call),
        _ => error.during(format_args!("{call} at rank {rank}")),
    }
}
