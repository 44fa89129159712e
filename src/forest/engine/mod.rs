//! Exchanges on untyped memory. Every form is a start and an end of the same steps.

mod pending;
mod prepare;
mod steps;

use std::sync::{Arc, MutexGuard};

use sateen_datatype::Primitive;
use sateen_transport::message::{ByNumber, Tag};
use sateen_transport::{Error, ErrorKind, Result, locked, refuse};

use self::pending::{Pending, Place};
use self::prepare::Given;
use super::Forest;
use super::arrays::check_targets;
use super::call::{ExchangeKind, Side, Values};
use super::device::DeviceStager;
use super::graph::{Compiled, Graph};
use super::neighbours::Neighbours;
use crate::buffer::Buffer;

/// One source of an exchange and its target, for [`Forest::start`].
#[derive(Clone, Copy, Debug)]
pub struct Arrays<'a> {
    /// What they hold, and how that combines.
    pub values: Values,
    /// What is read.
    pub source: Buffer<'a>,
    /// What is written.
    pub target: Buffer<'a>,
}

type Cached = ((Side, (Primitive, usize)), Arc<Compiled>);

pub(super) struct Engine {
    /// First, so that it has let go of the pending exchanges before they are dropped.
    pub(super) neighbours: Neighbours,
    /// The next exchange's ordinal.
    calls: u64,
    /// Keeps this forest's handles far from any other's.
    salt: u64,
    compiled: Vec<Cached>,
    /// By handle.
    pending: ByNumber<Box<Pending>>,
    #[allow(clippy::vec_box, reason = "an exchange stays where it is")]
    spare: Vec<Box<Pending>>,
    spare_bytes: Vec<Vec<u8>>,
    /// For each group, the previous values of the fetch-op that is ending.
    replies: Vec<Vec<u8>>,
    /// For each neighbour, its message to or from a device.
    staged: Vec<Vec<u8>>,
    stager: DeviceStager,
}

/// The [untyped layer](crate::raw). An error in place of the values refuses the exchange, and tells
/// the neighbours.
impl Forest {
    #[inline]
    fn engine(&self) -> Result<MutexGuard<'_, Engine>> {
        self.team.runtime().check_open()?;
        let engine = locked(&self.engine);
        engine.neighbours.check().map(|()| engine)
    }

    /// # Safety
    /// As for [`Engine::start`].
    #[inline]
    unsafe fn launch<'a>(
        &self,
        engine: &mut Engine,
        kind: ExchangeKind,
        arrays: impl Iterator<Item = Given<'a>>,
        may_borrow: bool,
        may_wait: bool,
    ) -> Result<Box<Pending>> {
        let mut pending = engine.prepare(&self.graph, kind, arrays, may_wait)?;
        self.team.runtime().count_exchange(pending.sent_bytes());
        // SAFETY: `prepare` has checked the arrays, and the caller keeps them.
        unsafe { engine.start(&self.graph, &mut pending, may_borrow) }.map(|()| pending)
    }

    /// A whole exchange. It has one target, but a fetch-op has the roots and the previous values.
    ///
    /// # Safety
    /// Each buffer is null, or holds the points of its side during the call. They may overlap.
    pub unsafe fn run(
        &self,
        kind: ExchangeKind,
        values: Result<Values>,
        source: Buffer,
        targets: &[Buffer],
    ) -> Result<()> {
        let engine = &mut *self.engine()?;
        // SAFETY: as the caller promises, and the exchange ends here.
        unsafe {
            if let (&[target], false) = (targets, kind == ExchangeKind::Fetch) {
                let given = values.map(|values| (values, source, Some(target)));
                let pending = self.launch(engine, kind, [given].into_iter(), true, true)?;
                return engine.end(&self.graph, pending, None);
            }
            let given = values.and_then(|it| {
                check_targets(&self.graph, kind, it, targets).map(|()| (it, source, None))
            });
            let pending = self.launch(engine, kind, [given].into_iter(), false, true)?;
            engine.end(&self.graph, pending, Some(targets))
        }
    }

    /// Starts an exchange of all these `arrays`, which share one message to each neighbour. It never
    /// waits, and returns the number for [`wait`](Self::wait), which is never 0. A fetch-op cannot be started.
    ///
    /// The edges within this rank may be combined at once. What the neighbours send is combined inside
    /// the wait. Only what is copied may land sooner, and if the start `frees_sources` not even that.
    ///
    /// # Safety
    /// Each buffer is null, or holds the points of its side, and any thread may use it. Until the wait
    /// has returned or the forest is dropped, nothing else uses a target's points, and unless it
    /// `frees_sources` nothing writes a source's. Sources may overlap targets, but targets not each other.
    #[inline]
    pub unsafe fn start<'a>(
        &self,
        kind: ExchangeKind,
        arrays: impl IntoIterator<Item = Result<Arrays<'a>>>,
        frees_sources: bool,
    ) -> Result<u64> {
        let given = arrays.into_iter().map(|arrays| match arrays? {
            _ if kind == ExchangeKind::Fetch => {
                refuse!(Argument, "a fetch-op has a begin, and no start")
            }
            Arrays { values, source, target } => Ok((values, source, Some(target))),
        });
        let engine = &mut *self.engine()?;
        // SAFETY: as the caller promises.
        unsafe { self.launch(engine, kind, given, !frees_sources, false) }.map(|it| engine.keep(it))
    }

    /// Ends the exchange that [`start`](Self::start) numbered, whatever the outcome.
    #[inline]
    pub fn wait(&self, handle: u64) -> Result<()> {
        // SAFETY: the promise of `start`.
        unsafe { self.end_with(handle, None) }
    }

    /// Reads the source without waiting, and returns the exchange's number, which is never 0.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    #[inline]
    pub unsafe fn begin(
        &self,
        kind: ExchangeKind,
        values: Result<Values>,
        source: Buffer,
    ) -> Result<u64> {
        let (engine, given) = (&mut *self.engine()?, values.map(|values| (values, source, None)));
        // SAFETY: as the caller promises, and nothing is borrowed.
        unsafe { self.launch(engine, kind, [given].into_iter(), false, false) }
            .map(|it| engine.keep(it))
    }

    /// Ends the exchange that [`begin`](Self::begin) numbered, whatever the outcome.
    ///
    /// # Safety
    /// As [`run`](Self::run).
    pub unsafe fn end(&self, handle: u64, targets: &[Buffer]) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.end_with(handle, Some(targets)) }
    }

    /// # Safety
    /// As for [`Engine::end`].
    #[inline]
    unsafe fn end_with(&self, handle: u64, targets: Option<&[Buffer]>) -> Result<()> {
        let engine = &mut *self.engine().inspect_err(|_| self.let_go())?;
        match engine.pending.get_mut(handle).map(|it| it.has_targets) {
            Some(true) if targets.is_some() => {
                refuse!(Argument, "exchange {handle:#x} has its targets; wait for it")
            }
            Some(false) if targets.is_none() => {
                refuse!(Argument, "exchange {handle:#x} has no target yet; end it with one")
            }
            _ => {}
        }
        let Some(pending) = engine.pending.remove(handle) else {
            refuse!(Argument, "exchange {handle:#x} has ended or never began on this forest");
        };
        // SAFETY: as the caller promises.
        unsafe { engine.end(&self.graph, pending, targets) }
    }

    /// Once the job is ending, sees to it that no started exchange uses its arrays any more.
    #[cold]
    fn let_go(&self) {
        if let (Err(error), false) =
            (self.team.runtime().check_open(), self.team.runtime().is_forked())
        {
            locked(&self.engine).neighbours.poison(error);
        }
    }

    /// The side that an exchange in flight will write.
    pub fn target_of(&self, handle: u64) -> Option<Side> {
        self.team.runtime().check_unforked().ok()?;
        locked(&self.engine).pending.get_mut(handle).map(|pending| pending.kind.sides().1)
    }

    /// Abandons an exchange without its result. It waits only for a neighbour that is far behind, or
    /// for an exchange that was started with its targets.
    pub fn abandon(&self, handle: u64) {
        let Ok(mut engine) = self.engine().inspect_err(|_| self.let_go()) else { return };
        match engine.pending.remove(handle) {
            Some(pending) if pending.has_targets => {
                // SAFETY: the promise of `start`.
                drop(unsafe { engine.end(&self.graph, pending, None) })
            }
            Some(pending) if pending.kind == ExchangeKind::Fetch => {
                engine
                    .neighbours
                    .poison(Error::new(ErrorKind::Closed, "a fetch-op was dropped before its end"));
            }
            Some(pending) => engine.drop_unread(pending),
            None => {}
        }
    }
}

impl Engine {
    pub(super) fn new(neighbours: Neighbours, tag: Tag) -> Self {
        // Multiples of the golden ratio stay evenly spread.
        let salt = (tag.group ^ tag.name.rotate_right(24)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 1;
        let (compiled, pending, spare, spare_bytes, replies, staged, stager) = Default::default();
        Self {
            neighbours,
            calls: 0,
            salt,
            compiled,
            pending,
            spare,
            spare_bytes,
            replies,
            staged,
            stager,
        }
    }

    /// The exchanges that could still be ended.
    pub(super) fn unfinished(&self) -> usize {
        self.neighbours.check().map_or(0, |()| self.pending.len())
    }

    /// Returns the caller's name for it, never 0.
    #[inline]
    fn keep(&mut self, pending: Box<Pending>) -> u64 {
        let handle = self.salt.wrapping_add(pending.flight.number) | 1 << 63;
        self.pending.insert(handle, pending);
        handle
    }

    /// # Safety
    /// The exchange's targets, or else `targets`, are null or hold their sides.
    #[inline]
    unsafe fn end(
        &mut self,
        graph: &Graph,
        mut pending: Box<Pending>,
        targets: Option<&[Buffer]>,
    ) -> Result<()> {
        let previous =
            match targets.map_or(Ok(None), |targets| pending.take_targets(graph, targets)) {
                Ok(previous) => previous,
                Err(error) => {
                    let (kind, header, flight) = (pending.kind, pending.header, pending.flight);
                    self.drop_unread(pending);
                    self.neighbours.flush(flight, header);
                    return Err(self.refuse_reply(kind, header.ordinal(), error));
                }
            };
        // SAFETY: as the caller promises, and the targets have been checked.
        let outcome = unsafe {
            match previous {
                Some(previous) => self.finish_fetch(graph, &mut pending, previous),
                None => self.finish(graph, &pending),
            }
        };
        self.recycle(pending);
        outcome
    }

    /// Keeps the messages of exchanges that are dropped from piling up.
    #[cold]
    fn drop_unread(&mut self, pending: Box<Pending>) {
        let received = pending.pairs.iter().flat_map(|pair| pair.target_side[1..].iter().flatten());
        self.neighbours.discard(pending.flight);
        // A failure poisons the forest, which the next call reports.
        let _ = self
            .neighbours
            .pace_unread(pending.sent_bytes() + received.map(|it| it.bytes()).sum::<usize>());
        self.recycle(pending);
    }

    #[inline]
    fn recycle(&mut self, mut pending: Box<Pending>) {
        for pair in &mut pending.pairs {
            self.stager.recycle(pair.local_edges.get_mut().scratch.take());
            (pair.source, pair.target) = (Place::Unknown, Place::Unknown);
        }
        self.spare.push(pending);
    }
}

impl Pending {
    /// Gives an exchange that has begun its target. Returns the place of a fetch-op's previous values.
    #[inline]
    fn take_targets(&mut self, graph: &Graph, targets: &[Buffer]) -> Result<Option<Place>> {
        check_targets(graph, self.kind, self.pairs[0].values, targets)?;
        self.pairs[0].target = Place::of(targets[0])?;
        targets.get(1).map(|&previous| Place::of(previous)).transpose()
    }
}
