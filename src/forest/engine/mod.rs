//! Exchanges on untyped memory: checks the arguments, sends, and merges what arrives in a fixed order.

mod steps;

use std::sync::{Arc, MutexGuard};

use sateen_datatype::Primitive;
use sateen_transport::mailbox::LEAST_LENT;
use sateen_transport::{Error, ErrorKind, Result, locked, refuse};

use super::Forest;
use super::arrays::{Array, check_array, check_room, check_targets};
use super::call::{Call, Kind, Side, Values};
use super::device::{Mover, Own};
use super::graph::{Compiled, Graph, span, total_bytes};
use super::merge::Merge;
use super::neighbours::Neighbours;

/// The compiled sides that a forest keeps; the oldest makes way.
const MOST_COMPILED: usize = 24;

/// The arguments of an exchange, checked and compiled.
struct Task {
    /// How many exchanges were begun or refused before it.
    ordinal: u64,
    kind: Kind,
    values: Values,
    merge: Merge,
    source: Arc<Compiled>,
    target: Arc<Compiled>,
}

impl Task {
    #[inline]
    fn call(&self) -> Call {
        Call::new(self.kind, self.values, self.ordinal)
    }

    /// Whether arrays that overlap have a long message, and no source among the targets: as when
    /// ghosts follow the points that a rank owns.
    #[inline]
    fn may_lend_in_place(&self, source: *const u8, target: *const u8) -> bool {
        self.source[1..].iter().any(|parts| total_bytes(parts) >= LEAST_LENT) && {
            let (read, written) = (span(&self.source, source), span(&self.target, target));
            read.end <= written.start || written.end <= read.start
        }
    }
}

/// An exchange that has begun.
struct Flight {
    number: u64,
    task: Task,
    own: Own,
}

type Cached = ((Side, (Primitive, usize)), Arc<Compiled>);

pub(super) struct Engine {
    neighbours: Neighbours,
    /// The next task's ordinal.
    calls: u64,
    /// Keeps this forest's handles far from any other's.
    salt: u64,
    compiled: Vec<Cached>,
    flights: Vec<Flight>,
    /// For each group, the previous values of the fetch-op that is ending.
    replies: Vec<Vec<u8>>,
    mover: Mover,
}

impl Forest {
    #[inline]
    fn engine(&self) -> Result<MutexGuard<'_, Engine>> {
        self.team.node().check_open()?;
        let engine = locked(&self.engine);
        engine.neighbours.check().map(|()| engine)
    }

    /// A whole exchange, other than a fetch-op. An error in place of the values refuses it.
    ///
    /// # Safety
    /// Each array is null or as long as it says, or else as its side needs. They may overlap.
    pub(crate) unsafe fn run(
        &self,
        kind: Kind,
        values: Result<Values>,
        source: Array,
        target: Array,
    ) -> Result<()> {
        let run = |mut engine: MutexGuard<'_, Engine>| {
            let outcome = match engine.prepare(&self.graph, kind, values, source, &[target]) {
                // SAFETY: `prepare` has checked the arrays.
                Ok(task) => unsafe { engine.run(&self.graph, &task, source, target) },
                Err(error) => Err(error),
            };
            outcome.inspect_err(|_| engine.neighbours.see_failure_off())
        };
        self.engine().and_then(run)
    }

    /// Reads the source and returns the exchange's handle. Without `targets` it never waits. A
    /// caller that will end it at once gives them, so that the neighbours hear of their refusal.
    ///
    /// # Safety
    /// As [`run`](Self::run).
    pub(crate) unsafe fn begin(
        &self,
        kind: Kind,
        values: Result<Values>,
        source: Array,
        targets: &[Array],
    ) -> Result<u64> {
        let begin = |mut engine: MutexGuard<'_, Engine>| {
            let task = engine.prepare(&self.graph, kind, values, source, targets);
            if task.is_err() && !targets.is_empty() {
                engine.neighbours.see_failure_off();
            }
            let task = task?;
            // SAFETY: `prepare` has checked the source.
            let (number, own) = unsafe { engine.begin(&task, source) }?;
            engine.flights.push(Flight { number, task, own });
            Ok(engine.handle(number))
        };
        self.engine().and_then(begin)
    }

    /// Ends an exchange. A fetch-op has two `targets`, the roots and the previous values.
    ///
    /// # Safety
    /// As [`run`](Self::run).
    pub(crate) unsafe fn end(&self, handle: u64, targets: &[Array]) -> Result<()> {
        let mut engine = self.engine()?;
        let Some(Flight { number, task, mut own }) = engine.take_flight(handle) else {
            refuse!(Argument, "exchange {handle:#x} has ended or never began on this forest");
        };
        let outcome = match (check_targets(&self.graph, task.kind, task.values, targets), targets) {
            // SAFETY: the arrays have just been checked.
            (Ok(()), &[roots, previous]) => unsafe {
                engine.end_fetch(number, &task, &mut own, [roots, previous])
            },
            // SAFETY: as above.
            (Ok(()), _) => unsafe { engine.end(number, &task, &mut own, targets[0]) },
            (Err(error), _) => {
                engine.neighbours.discard(number);
                engine.let_go(Some(&task));
                Err(engine.refuse_reply(task.kind, task.ordinal, error))
            }
        };
        engine.recycle(own);
        outcome.inspect_err(|_| engine.neighbours.see_failure_off())
    }

    /// The side that an exchange in flight will write.
    pub(crate) fn target_of(&self, handle: u64) -> Option<Side> {
        let engine = locked(&self.engine);
        let flight = engine.flights.iter().find(|it| engine.handle(it.number) == handle)?;
        Some(flight.task.kind.sides().1)
    }

    /// Lets an exchange go without its result. It waits only for a neighbour that is far behind.
    pub(crate) fn abandon(&self, handle: u64) {
        if let Ok(mut engine) = self.engine()
            && let Some(Flight { number, task, own }) = engine.take_flight(handle)
        {
            let reason = Error::new(ErrorKind::Closed, "a fetch-op was dropped before its end");
            engine.give_up(number, task.kind, reason);
            engine.let_go(Some(&task));
            engine.recycle(own);
        }
    }
}

impl Engine {
    pub(super) fn new(neighbours: Neighbours, tag: u64) -> Self {
        // Multiples of the golden ratio stay evenly spread.
        let salt = tag.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 1;
        let (compiled, flights, replies, mover) = Default::default();
        Self { neighbours, calls: 0, salt, compiled, flights, replies, mover }
    }

    /// The caller's name for exchange `number`, never 0.
    #[inline]
    fn handle(&self, number: u64) -> u64 {
        self.salt.wrapping_add(number) | 1 << 63
    }

    /// The exchanges that could still be ended.
    pub(super) fn unfinished(&self) -> usize {
        self.neighbours.check().map_or(0, |()| self.flights.len())
    }

    /// Checks the arguments. If they are bad, the neighbours get the refusal in place of data.
    #[inline]
    fn prepare(
        &mut self,
        graph: &Graph,
        kind: Kind,
        values: Result<Values>,
        source: Array,
        targets: &[Array],
    ) -> Result<Task> {
        let ordinal = self.calls;
        self.calls += 1;
        let task = values.and_then(|values| {
            let (merge, (from, to)) = (Merge::new(values)?, kind.sides());
            if values.located && kind == Kind::Fetch {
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
    fn refuse(&mut self, kind: Kind, ordinal: u64, split: bool, error: Error) -> Error {
        if split && kind == Kind::Fetch {
            return self.neighbours.poison(error);
        }
        let error = self.neighbours.refuse(kind, ordinal, error);
        self.let_go(None);
        self.refuse_reply(kind, ordinal, error)
    }

    #[cold]
    fn refuse_reply(&mut self, kind: Kind, ordinal: u64, error: Error) -> Error {
        match kind {
            Kind::Fetch => self.neighbours.refuse(Kind::Reply, ordinal, error),
            _ => error,
        }
    }

    /// Lets go of an exchange that has sent its data and will not end. A fetch-op poisons the
    /// forest, as in [`refuse`](Self::refuse).
    #[cold]
    fn give_up(&mut self, number: u64, kind: Kind, error: Error) -> Error {
        self.neighbours.discard(number);
        if kind == Kind::Fetch { self.neighbours.poison(error) } else { error }
    }

    /// Keeps the messages of exchanges that are dropped or refused from piling up.
    #[cold]
    fn let_go(&mut self, task: Option<&Task>) {
        let sides = task.into_iter().flat_map(|task| [&task.source[1..], &task.target[1..]]);
        let bytes = sides.flatten().map(|parts| total_bytes(parts)).sum();
        let flights = &self.flights;
        self.neighbours.let_go(bytes, |number| flights.iter().any(|it| it.number == number));
    }

    #[inline]
    fn compile(&mut self, graph: &Graph, side: Side, values: Values) -> Result<Arc<Compiled>> {
        let key = (side, values.point());
        if let Some((_, compiled)) = self.compiled.iter().find(|cached| cached.0 == key) {
            return Ok(Arc::clone(compiled));
        }
        let compiled = graph.compile(side, key.1)?;
        check_room(&compiled, values.width)?;
        if self.compiled.len() == MOST_COMPILED {
            self.compiled.remove(0);
        }
        self.compiled.push((key, Arc::clone(&compiled)));
        Ok(compiled)
    }

    fn take_flight(&mut self, handle: u64) -> Option<Flight> {
        let place = self.flights.iter().position(|flight| self.handle(flight.number) == handle)?;
        Some(self.flights.swap_remove(place))
    }
}
