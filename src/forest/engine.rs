//! Exchanges on untyped memory: checks the arguments, sends, and merges what arrives in a fixed order.

use std::sync::{Arc, MutexGuard};

use sateen_datatype::{Combine, Layout, Op, Primitive};
use sateen_transport::mailbox::pack_parts;
use sateen_transport::{Error, ErrorKind, Result, locked, refuse};

use super::Forest;
use super::call::{Call, Kind, Side, Values};
use super::graph::{Compiled, Graph};
use super::merge::Merge;
use super::neighbours::{Neighbours, send_bytes};

/// The compiled sides that a forest keeps; the oldest makes way.
const MOST_COMPILED: usize = 24;

/// A caller's array.
#[derive(Clone, Copy)]
pub(crate) struct Array {
    start: *mut u8,
    /// `None` if the caller vouches for the size.
    bytes: Option<usize>,
}

impl Array {
    #[inline]
    pub(super) fn of<T>(data: *const [T]) -> Self {
        Self { start: data.cast_mut().cast(), bytes: Some(data.len() * size_of::<T>()) }
    }

    #[inline]
    pub(crate) fn vouched<T>(start: *const T) -> Self {
        Self { start: start.cast_mut().cast(), bytes: None }
    }
}

/// The arguments of an exchange, checked and compiled.
struct Task {
    kind: Kind,
    values: Values,
    merge: Merge,
    source: Arc<Compiled>,
    target: Arc<Compiled>,
}

/// An exchange that has begun.
struct Flight {
    number: u64,
    task: Task,
    /// The sources of the edges within this rank, packed.
    own: Vec<u8>,
}

type Cached = ((Side, (Primitive, usize)), Arc<Compiled>);

pub(super) struct Engine {
    neighbours: Neighbours,
    compiled: Vec<Cached>,
    flights: Vec<Flight>,
    /// For each group, the previous values of the fetch-op that is ending.
    replies: Vec<Vec<u8>>,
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
            let task = engine.prepare(&self.graph, kind, values, source, &[target])?;
            // SAFETY: `prepare` has checked the arrays.
            unsafe { engine.run(&self.graph, &task, source.start, target.start) }
        };
        self.engine().and_then(run)
    }

    /// Reads the source and returns the exchange's number. It never waits. Any `targets` that are
    /// known already are checked now, so that the neighbours hear of a refusal.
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
            let task = engine.prepare(&self.graph, kind, values, source, targets)?;
            // SAFETY: `prepare` has checked the source.
            let (number, own) = unsafe { engine.begin(&task, source.start) }?;
            engine.flights.push(Flight { number, task, own });
            Ok(number)
        };
        self.engine().and_then(begin)
    }

    /// Ends exchange `number`. A fetch-op has two `targets`, the roots and the previous values.
    ///
    /// # Safety
    /// As [`run`](Self::run).
    pub(crate) unsafe fn end(&self, number: u64, targets: &[Array]) -> Result<()> {
        let mut engine = self.engine()?;
        let Some(Flight { task, own, .. }) = engine.take_flight(number) else {
            refuse!(Argument, "exchange {number} of this forest has ended or never began");
        };
        let outcome = match (check_targets(&self.graph, task.kind, task.values, targets), targets) {
            // SAFETY: the arrays have just been checked.
            (Ok(()), [roots, previous]) => unsafe {
                engine.end_fetch(number, &task, &own, roots.start, previous.start)
            },
            // SAFETY: as above.
            (Ok(()), _) => unsafe { engine.end(number, &task, &own, targets[0].start) },
            (Err(error), _) => Err(engine.give_up(number, task.kind, error)),
        };
        engine.neighbours.spare.push(own);
        outcome
    }

    /// Lets an exchange go without its result. It never waits.
    pub(crate) fn abandon(&self, number: u64) {
        if let Ok(mut engine) = self.engine()
            && let Some(Flight { task, own, .. }) = engine.take_flight(number)
        {
            let reason = Error::new(ErrorKind::Closed, "it was dropped before its end");
            engine.give_up(number, task.kind, reason);
            engine.neighbours.spare.push(own);
        }
    }
}

impl Engine {
    pub(super) fn new(neighbours: Neighbours) -> Self {
        Self { neighbours, compiled: Vec::new(), flights: Vec::new(), replies: Vec::new() }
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
            Ok(Task { kind, values, merge, source, target: self.compile(graph, to, values)? })
        });
        task.map_err(|error| self.refuse(kind, error))
    }

    #[cold]
    fn refuse(&mut self, kind: Kind, error: Error) -> Error {
        let error = self.neighbours.refuse(kind, error);
        if kind == Kind::Fetch { self.neighbours.refuse(Kind::Reply, error) } else { error }
    }

    #[cold]
    fn give_up(&mut self, number: u64, kind: Kind, error: Error) -> Error {
        self.neighbours.discard(number);
        if kind == Kind::Fetch { self.neighbours.refuse(Kind::Reply, error) } else { error }
    }

    #[inline]
    fn compile(&mut self, graph: &Graph, side: Side, values: Values) -> Result<Arc<Compiled>> {
        let key = (side, values.point());
        if let Some((_, compiled)) = self.compiled.iter().find(|cached| cached.0 == key) {
            return Ok(Arc::clone(compiled));
        }
        let compiled = graph.compile(side, key.1)?;
        if self.compiled.len() == MOST_COMPILED {
            self.compiled.remove(0);
        }
        self.compiled.push((key, Arc::clone(&compiled)));
        Ok(compiled)
    }

    fn take_flight(&mut self, number: u64) -> Option<Flight> {
        let place = self.flights.iter().position(|flight| flight.number == number)?;
        Some(self.flights.swap_remove(place))
    }

    /// # Safety
    /// Both arrays hold their sides.
    #[inline]
    unsafe fn run(
        &mut self,
        graph: &Graph,
        task: &Task,
        source: *const u8,
        target: *mut u8,
    ) -> Result<()> {
        let (from, to) = task.kind.sides();
        let end = |start: usize, side| start.saturating_add(bytes_of(graph, side, task.values));
        let apart =
            end(source.addr(), from) <= target.addr() || end(target.addr(), to) <= source.addr();
        // SAFETY: as the caller promises, and the direct kernel gets arrays that are apart.
        unsafe {
            if task.source[0].is_empty() || apart && task.merge.has_direct_kernel() {
                let number = self.send(task, source)?;
                task.merge.direct((target, &task.target[0]), (source, &task.source[0]));
                return self.end(number, task, &[], target);
            }
            let (number, own) = self.begin(task, source)?;
            let outcome = self.end(number, task, &own, target);
            self.neighbours.spare.push(own);
            outcome
        }
    }

    /// # Safety
    /// The source holds its side.
    #[inline]
    unsafe fn send(&mut self, task: &Task, source: *const u8) -> Result<u64> {
        let call = Call::new(task.kind, task.values, 0);
        // SAFETY: as the caller promises.
        self.neighbours
            .send(|i, mailbox| unsafe { mailbox.send(call.0, source, &task.source[i + 1]) })
    }

    /// Sends, and packs the sources of the edges within this rank.
    ///
    /// # Safety
    /// The source holds its side.
    unsafe fn begin(&mut self, task: &Task, source: *const u8) -> Result<(u64, Vec<u8>)> {
        let mut own = self.neighbours.spare.pop().unwrap_or_default();
        // SAFETY: as the caller promises.
        let number = unsafe { self.send(task, source) }?;
        // SAFETY: as above.
        let packed = unsafe { pack_parts(&mut own, source, &task.source[0]) };
        packed.map(|()| (number, own)).map_err(|error| self.give_up(number, task.kind, error))
    }

    /// # Safety
    /// The target holds its side.
    #[inline]
    unsafe fn end(&mut self, number: u64, task: &Task, own: &[u8], target: *mut u8) -> Result<()> {
        // SAFETY: as the caller promises.
        let merge = |group: usize, body: &[u8], first| unsafe {
            task.merge.packed((target, &task.target[group]), (body, first), None)
        };
        let call = Call::new(task.kind, task.values, 0);
        receive(&mut self.neighbours, &self.flights, (number, call), &task.target, own, merge)
    }

    /// # Safety
    /// `roots` and `previous` hold the roots and the leaves.
    unsafe fn end_fetch(
        &mut self,
        number: u64,
        task: &Task,
        own: &[u8],
        roots: *mut u8,
        previous: *mut u8,
    ) -> Result<()> {
        let Self { neighbours, flights, replies, .. } = self;
        let combine = Combine::new(task.values.primitive, task.values.op)?;
        replies.resize_with(task.target.len(), Vec::new);
        for (reply, parts) in replies.iter_mut().zip(task.target.iter()) {
            reply.resize(total_bytes(parts), 0);
        }
        let fetch = |group: usize, body: &[u8], first| {
            let reply = Some((replies[group].as_mut_ptr(), &combine));
            // SAFETY: the caller vouches for the roots, and the reply has their size.
            unsafe { task.merge.packed((roots, &task.target[group]), (body, first), reply) }
        };
        let call = Call::new(Kind::Fetch, task.values, 0);
        receive(neighbours, flights, (number, call), &task.target, own, fetch)
            .map_err(|error| neighbours.refuse(Kind::Reply, error))?;

        let call = Call::new(Kind::Reply, Values { op: Op::Replace, ..task.values }, number);
        let number = neighbours.send(|i, mailbox| send_bytes(mailbox, call, &replies[i + 1]))?;
        // SAFETY: the caller vouches for `previous`.
        let store = |group: usize, body: &[u8], first| unsafe {
            Merge::Replace.packed((previous, &task.source[group]), (body, first), None)
        };
        receive(neighbours, flights, (number, call), &task.source, &replies[0], store)
    }
}

/// Hands `merge` each group's data in the order of combining: `own` first.
#[inline]
fn receive(
    neighbours: &mut Neighbours,
    flights: &[Flight],
    exchange: (u64, Call),
    target: &Compiled,
    own: &[u8],
    mut merge: impl FnMut(usize, &[u8], usize),
) -> Result<()> {
    merge(0, own, 0);
    neighbours.receive(
        exchange,
        |number| flights.iter().any(|flight| flight.number == number),
        |i| total_bytes(&target[i + 1]),
        |i, body, first| merge(i + 1, body, first),
    )
}

#[inline]
fn total_bytes(parts: &[Layout]) -> usize {
    parts.iter().map(Layout::bytes).sum()
}

/// The size of an array of `side`, or `usize::MAX`.
#[inline]
fn bytes_of(graph: &Graph, side: Side, values: Values) -> usize {
    let (primitive, width) = values.point();
    graph.extent(side).saturating_mul(width).saturating_mul(primitive.size())
}

#[inline]
fn check_targets(graph: &Graph, kind: Kind, values: Values, targets: &[Array]) -> Result<()> {
    match (kind, targets) {
        (Kind::Fetch, &[roots, previous]) => check_array(graph, Side::Roots, values, roots)
            .and_then(|()| check_array(graph, Side::Leaves, values, previous)),
        (Kind::Fetch, _) => refuse!(Argument, "it ends with the roots and the previous values"),
        (_, &[target]) => check_array(graph, kind.sides().1, values, target),
        _ => refuse!(Argument, "it has no previous values to end with"),
    }
}

#[inline]
fn check_array(graph: &Graph, side: Side, values: Values, array: Array) -> Result<()> {
    let needed = bytes_of(graph, side, values);
    let held = if array.start.is_null() { 0 } else { array.bytes.unwrap_or(isize::MAX as usize) };
    if needed <= held { Ok(()) } else { Err(too_short(graph, side, values, array)) }
}

#[cold]
fn too_short(graph: &Graph, side: Side, values: Values, array: Array) -> Error {
    let (points, width) = (graph.extent(side), values.width);
    let name = match side {
        Side::Roots => "root",
        Side::Leaves => "leaf",
        Side::Gathered => "gathered",
    };
    let size = if values.located { 16 } else { values.primitive.size() };
    let (kind, fault) = match array.bytes {
        _ if array.start.is_null() => (ErrorKind::Argument, "is a null pointer".into()),
        Some(bytes) => (ErrorKind::Bounds, format!("has {} values", bytes / size)),
        None => (ErrorKind::Argument, "cannot exist".into()),
    };
    let need = format_args!("must hold {points} points of width {width}");
    Error::new(kind, format_args!("the {name} array {fault}, but {need}"))
}
