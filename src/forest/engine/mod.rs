//! Exchanges on untyped memory: checks the arguments, sends, and merges what arrives in a fixed order.

mod forget;
mod steps;

use std::sync::{Arc, MutexGuard};

use sateen_datatype::Primitive;
use sateen_transport::peer_channel::MIN_BORROWED_BYTES;
use sateen_transport::{Error, ErrorKind, Result, locked, refuse};

use super::Forest;
use super::arrays::{check_array, check_room, check_targets};
use super::call::{ExchangeHeader, ExchangeKind, Side, Values};
use super::device::{DeviceStager, LocalEdges};
use super::graph::{Compiled, Graph, span, total_bytes};
use super::merge::Merge;
use super::neighbours::Neighbours;
use crate::buffer::Buffer;

/// The most compiled sides that a forest caches. The oldest is evicted first.
const MAX_COMPILED: usize = 24;

/// The arguments of an exchange, checked and compiled.
struct Task {
    /// How many exchanges were begun or refused before it.
    ordinal: u64,
    kind: ExchangeKind,
    values: Values,
    merge: Merge,
    source: Arc<Compiled>,
    target: Arc<Compiled>,
}

impl Task {
    #[inline]
    fn call(&self) -> ExchangeHeader {
        ExchangeHeader::new(self.kind, self.values, self.ordinal)
    }

    /// Whether arrays that overlap have a long message, and no source among the targets: as when
    /// ghosts follow the points that a rank owns.
    #[inline]
    fn may_borrow_in_place(&self, source: *const u8, target: *const u8) -> bool {
        self.source[1..].iter().any(|parts| total_bytes(parts) >= MIN_BORROWED_BYTES) && {
            let (read, written) = (span(&self.source, source), span(&self.target, target));
            read.end <= written.start || written.end <= read.start
        }
    }
}

/// An exchange that has begun.
struct PendingExchange {
    number: u64,
    task: Task,
    local_edges: LocalEdges,
}

type Cached = ((Side, (Primitive, usize)), Arc<Compiled>);

pub(super) struct Engine {
    neighbours: Neighbours,
    /// The next task's ordinal.
    calls: u64,
    /// Keeps this forest's handles far from any other's.
    salt: u64,
    compiled: Vec<Cached>,
    pending_exchanges: Vec<PendingExchange>,
    /// For each group, the previous values of the fetch-op that is ending.
    replies: Vec<Vec<u8>>,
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

    #[inline]
    fn count(&self, task: &Task) {
        let bytes = task.source[1..].iter().map(|parts| total_bytes(parts)).sum();
        self.team.runtime().count_exchange(bytes);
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
        let (&[target], false) = (targets, kind == ExchangeKind::Fetch) else {
            // SAFETY: as the caller promises.
            return unsafe { self.end(self.begin_with(kind, values, source, targets)?, targets) };
        };
        let run = |mut engine: MutexGuard<'_, Engine>| {
            let task = engine.prepare(&self.graph, kind, values, source, targets);
            let outcome = match task.inspect(|task| self.count(task)) {
                // SAFETY: `prepare` has checked the arrays.
                Ok(task) => unsafe { engine.run(&self.graph, &task, source, target) },
                Err(error) => Err(error),
            };
            outcome.inspect_err(|_| engine.neighbours.flush_failure())
        };
        self.engine().and_then(run)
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
        // SAFETY: as the caller promises.
        unsafe { self.begin_with(kind, values, source, &[]) }
    }

    /// A caller that will end it at once gives `targets`, so that the neighbours hear of their refusal.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn begin_with(
        &self,
        kind: ExchangeKind,
        values: Result<Values>,
        source: Buffer,
        targets: &[Buffer],
    ) -> Result<u64> {
        let begin = |mut engine: MutexGuard<'_, Engine>| {
            let task = engine.prepare(&self.graph, kind, values, source, targets);
            if task.is_err() && !targets.is_empty() {
                engine.neighbours.flush_failure();
            }
            let task = task.inspect(|task| self.count(task))?;
            // SAFETY: `prepare` has checked the source.
            let (number, local_edges) = unsafe { engine.begin(&task, source) }?;
            engine.pending_exchanges.push(PendingExchange { number, task, local_edges });
            Ok(engine.handle(number))
        };
        self.engine().and_then(begin)
    }

    /// Ends the exchange that [`begin`](Self::begin) numbered, whatever the outcome.
    ///
    /// # Safety
    /// As [`run`](Self::run).
    pub unsafe fn end(&self, handle: u64, targets: &[Buffer]) -> Result<()> {
        let mut engine = self.engine()?;
        let Some(PendingExchange { number, task, mut local_edges }) = engine.take_pending(handle)
        else {
            refuse!(Argument, "exchange {handle:#x} has ended or never began on this forest");
        };
        let outcome = match (check_targets(&self.graph, task.kind, task.values, targets), targets) {
            // SAFETY: the arrays have just been checked.
            (Ok(()), &[roots, previous]) => unsafe {
                engine.end_fetch(number, &task, &mut local_edges, [roots, previous])
            },
            // SAFETY: as above.
            (Ok(()), _) => unsafe { engine.end(number, &task, &mut local_edges, targets[0]) },
            (Err(error), _) => {
                engine.neighbours.discard(number);
                engine.drop_unread(Some(&task));
                Err(engine.refuse_reply(task.kind, task.ordinal, error))
            }
        };
        engine.recycle(local_edges);
        outcome.inspect_err(|_| engine.neighbours.flush_failure())
    }

    /// The side that an exchange in flight will write.
    pub fn target_of(&self, handle: u64) -> Option<Side> {
        self.team.runtime().check_unforked().ok()?;
        let engine = locked(&self.engine);
        let pending =
            engine.pending_exchanges.iter().find(|it| engine.handle(it.number) == handle)?;
        Some(pending.task.kind.sides().1)
    }

    /// Abandons an exchange without its result. It waits only for a neighbour that is far behind.
    pub fn abandon(&self, handle: u64) {
        if let Ok(mut engine) = self.engine()
            && let Some(PendingExchange { number, task, local_edges }) = engine.take_pending(handle)
        {
            let reason = Error::new(ErrorKind::Closed, "a fetch-op was dropped before its end");
            engine.give_up(number, task.kind, reason);
            engine.drop_unread(Some(&task));
            engine.recycle(local_edges);
        }
    }
}

impl Engine {
    pub(super) fn new(neighbours: Neighbours, tag: u64) -> Self {
        // Multiples of the golden ratio stay evenly spread.
        let salt = tag.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 1;
        let (compiled, pending_exchanges, replies, stager) = Default::default();
        Self { neighbours, calls: 0, salt, compiled, pending_exchanges, replies, stager }
    }

    /// The caller's name for exchange `number`, never 0.
    #[inline]
    fn handle(&self, number: u64) -> u64 {
        self.salt.wrapping_add(number) | 1 << 63
    }

    /// The exchanges that could still be ended.
    pub(super) fn unfinished(&self) -> usize {
        self.neighbours.check().map_or(0, |()| self.pending_exchanges.len())
    }

    /// Checks the arguments. If they are bad, the neighbours get the refusal in place of data.
    #[inline]
    fn prepare(
        &mut self,
        graph: &Graph,
        kind: ExchangeKind,
        values: Result<Values>,
        source: Buffer,
        targets: &[Buffer],
    ) -> Result<Task> {
        let ordinal = self.calls;
        self.calls += 1;
        let task = values.and_then(|values| {
            let (merge, (from, to)) = (Merge::new(values)?, kind.sides());
            if matches!(kind, ExchangeKind::Reply | ExchangeKind::Poison) {
                refuse!(Argument, "{kind} is not an exchange");
            }
            if values.located && kind == ExchangeKind::Fetch {
                refuse!(Argument, "a fetch-op takes no locations");
            }
            check_array(graph, from, values, source)?;
            if !targets.is_empty() {
                check_targets(graph, kind, values, targets)?;
            }
            let source = self.compile(graph, from, values)?;
            let target = self.compile(graph, to, values)?;
            Ok(Task { ordinal, kind, values, merge, source, target })
        });
        task.map_err(|error| self.refuse(kind, ordinal, targets.is_empty(), error))
    }

    /// A `split` fetch-op poisons the forest: only its end could have told its reply's turn.
    #[cold]
    fn refuse(&mut self, kind: ExchangeKind, ordinal: u64, split: bool, error: Error) -> Error {
        if split && kind == ExchangeKind::Fetch {
            return self.neighbours.poison(error);
        }
        let error = self.neighbours.refuse(kind, ordinal, error);
        self.drop_unread(None);
        self.refuse_reply(kind, ordinal, error)
    }

    #[cold]
    fn refuse_reply(&mut self, kind: ExchangeKind, ordinal: u64, error: Error) -> Error {
        match kind {
            ExchangeKind::Fetch => self.neighbours.refuse(ExchangeKind::Reply, ordinal, error),
            _ => error,
        }
    }

    /// Abandons an exchange that has sent its data and will not end. A fetch-op poisons the
    /// forest, as in [`refuse`](Self::refuse).
    #[cold]
    fn give_up(&mut self, number: u64, kind: ExchangeKind, error: Error) -> Error {
        self.neighbours.discard(number);
        if kind == ExchangeKind::Fetch { self.neighbours.poison(error) } else { error }
    }

    /// Keeps the messages of exchanges that are dropped or refused from piling up.
    #[cold]
    fn drop_unread(&mut self, task: Option<&Task>) {
        let sides = task.into_iter().flat_map(|task| [&task.source[1..], &task.target[1..]]);
        let bytes = sides.flatten().map(|parts| total_bytes(parts)).sum();
        let pending_exchanges = &self.pending_exchanges;
        self.neighbours
            .drop_unread(bytes, |number| pending_exchanges.iter().any(|it| it.number == number));
    }

    #[inline]
    fn compile(&mut self, graph: &Graph, side: Side, values: Values) -> Result<Arc<Compiled>> {
        let key = (side, values.point());
        if let Some((_, compiled)) = self.compiled.iter().find(|cached| cached.0 == key) {
            return Ok(Arc::clone(compiled));
        }
        let compiled = graph.compile(side, key.1)?;
        check_room(&compiled, values.width)?;
        if self.compiled.len() == MAX_COMPILED {
            self.compiled.remove(0);
        }
        self.compiled.push((key, Arc::clone(&compiled)));
        Ok(compiled)
    }

    fn take_pending(&mut self, handle: u64) -> Option<PendingExchange> {
        let place = self
            .pending_exchanges
            .iter()
            .position(|pending| self.handle(pending.number) == handle)?;
        Some(self.pending_exchanges.swap_remove(place))
    }
}
