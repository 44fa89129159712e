//! Exchanges on a forest, whole and as begin and end.

use std::ffi::c_void;

use sateen::raw::ExchangeKind::{Broadcast, Fetch, Gather, Reduce, Scatter};
use sateen::raw::{Arrays, ExchangeKind, Side, Values};
use sateen::{Op, Result};

use crate::arguments::{Output, array, handle};
use crate::constants::{EXCHANGE, START_FLAGS};
use crate::element::{op_from, primitive_from, sateen_op, sateen_primitive};
use crate::forest::sateen_forest;

/// Joined by | to SATEEN_MIN, SATEEN_MAX or SATEEN_REPLACE in a forest's broadcast or reduce, it
/// makes each value a `struct { TYPE value; int64_t location; }`. The extreme value wins, and of
/// equal ones the lowest location. NaN beats every number.
pub const SATEEN_WITH_LOCATION: sateen_op = 1 << 21;

/// Names an exchange from its start to its wait, or from its begin to its end, on its own forest. A
/// start keeps both arrays until the wait. A begin reads its source, which is then free, and its end
/// takes the target. Neither waits. Neighbours start and begin exchanges in the same order, and each
/// may finish them in any. It is never 0, and another forest refuses it.
pub type sateen_exchange = u64;

/// Defined since the header has sateen_forest_start and its kin.
pub const SATEEN_HAS_FOREST_START: u32 = 1;

/// Which exchange: a SATEEN_EXCHANGE_* constant.
pub type sateen_exchange_kind = u32;
/// As sateen_forest_broadcast.
pub const SATEEN_EXCHANGE_BROADCAST: sateen_exchange_kind = 0x19_5a01;
/// As sateen_forest_reduce.
pub const SATEEN_EXCHANGE_REDUCE: sateen_exchange_kind = 0x19_5a02;
/// As sateen_forest_gather.
pub const SATEEN_EXCHANGE_GATHER: sateen_exchange_kind = 0x19_5a03;
/// As sateen_forest_scatter.
pub const SATEEN_EXCHANGE_SCATTER: sateen_exchange_kind = 0x19_5a04;

/// A flag of sateen_forest_start: the sources are free on return, at the price of copying long
/// messages. What the neighbours send then lands only inside the wait.
pub const SATEEN_START_FREE_SOURCES: u32 = 0x20_0400;

/// One source of an exchange and its target.
#[repr(C)]
pub struct sateen_forest_arrays {
    /// The type of the values.
    pub primitive: sateen_primitive,
    /// How they combine into the target.
    pub op: sateen_op,
    /// The values in a point.
    pub width: usize,
    /// What is read.
    pub source: *const c_void,
    /// What is written.
    pub target: *mut c_void,
}

#[inline(always)]
fn values(primitive: sateen_primitive, width: usize, op: sateen_op) -> Result<Values> {
    let plain =
        Values::new(primitive_from(primitive)?, width, op_from(op & !SATEEN_WITH_LOCATION)?);
    Ok(Values { located: op & SATEEN_WITH_LOCATION != 0, ..plain })
}

/// The values of an exchange that only moves them.
fn moved(primitive: sateen_primitive, width: usize) -> Result<Values> {
    Ok(Values::new(primitive_from(primitive)?, width, Op::Replace))
}

/// # Safety
/// The C contract.
#[inline(always)]
unsafe fn run(
    forest: *const sateen_forest,
    kind: ExchangeKind,
    values: Result<Values>,
    source: *const c_void,
    target: *mut c_void,
) -> Result<()> {
    let (from, to) = kind.sides();
    // SAFETY: the C contract.
    unsafe {
        let sateen_forest { forest, placement } = handle(forest, "forest")?;
        forest.run(kind, values, placement.array(from, source), &[placement.array(to, target)])
    }
}

/// # Safety
/// The C contract.
unsafe fn begin(
    forest: *const sateen_forest,
    kind: ExchangeKind,
    values: Result<Values>,
    source: *const c_void,
    exchange: *mut sateen_exchange,
) -> Result<()> {
    // SAFETY: the C contract.
    unsafe {
        let sateen_forest { forest, placement } = handle(forest, "forest")?;
        let values = Output::new(exchange, "exchange").and(values);
        let begun = forest.begin(kind, values, placement.array(kind.sides().0, source))?;
        Output::new(exchange, "exchange").map(|exchange| exchange.set(begun))
    }
}

/// An error in place of `arrays` refuses the exchange.
///
/// # Safety
/// The C contract, until the wait.
#[inline(always)]
unsafe fn start(
    forest: *const sateen_forest,
    kind: ExchangeKind,
    arrays: Result<&[sateen_forest_arrays]>,
    frees_sources: bool,
    exchange: *mut sateen_exchange,
) -> Result<()> {
    let (from, to) = kind.sides();
    // SAFETY: the C contract.
    unsafe {
        let sateen_forest { forest, placement } = handle(forest, "forest")?;
        let read = |it: &sateen_forest_arrays| {
            let (source, target) =
                (placement.array(from, it.source), placement.array(to, it.target));
            values(it.primitive, it.width, it.op).map(|values| Arrays { values, source, target })
        };
        let started = match Output::new(exchange, "exchange").and(arrays) {
            Ok(arrays) => forest.start(kind, arrays.iter().map(read), frees_sources),
            Err(error) => forest.start(kind, [Err(error)], frees_sources),
        }?;
        Output::new(exchange, "exchange").map(|exchange| exchange.set(started))
    }
}

calls!(
    /// Combines each root's values into each of its leaves; SATEEN_REPLACE copies them. In this and every
    /// exchange, source and target may be one array: each value read is the one from before the call.
    fn sateen_forest_broadcast(
        forest: *mut sateen_forest,
        primitive: sateen_primitive,
        width: usize,
        root_data: *const c_void,
        leaf_data: *mut c_void,
        op: sateen_op,
    ) {
        run(forest, Broadcast, values(primitive, width, op), root_data, leaf_data)
    }

    /// Combines each leaf's values into its root.
    fn sateen_forest_reduce(
        forest: *mut sateen_forest,
        primitive: sateen_primitive,
        width: usize,
        leaf_data: *const c_void,
        root_data: *mut c_void,
        op: sateen_op,
    ) {
        run(forest, Reduce, values(primitive, width, op), leaf_data, root_data)
    }

    /// Collects every leaf's values at its root. `gathered` holds root after root, each with as many
    /// points as its degree, in the order in which a reduce would combine them.
    fn sateen_forest_gather(
        forest: *mut sateen_forest,
        primitive: sateen_primitive,
        width: usize,
        leaf_data: *const c_void,
        gathered: *mut c_void,
    ) {
        run(forest, Gather, moved(primitive, width), leaf_data, gathered)
    }

    /// The reverse of sateen_forest_gather: each leaf gets its own point of `gathered`.
    fn sateen_forest_scatter(
        forest: *mut sateen_forest,
        primitive: sateen_primitive,
        width: usize,
        gathered: *const c_void,
        leaf_data: *mut c_void,
    ) {
        run(forest, Scatter, moved(primitive, width), gathered, leaf_data)
    }

    /// A reduce that also leaves in `previous`, at each leaf's index, what its root held just before
    /// that leaf's turn.
    fn sateen_forest_fetch_op(
        forest: *mut sateen_forest,
        primitive: sateen_primitive,
        width: usize,
        leaf_data: *const c_void,
        root_data: *mut c_void,
        previous: *mut c_void,
        op: sateen_op,
    ) {
        let sateen_forest { forest, placement } = handle(forest, "forest")?;
        let targets =
            [placement.array(Side::Roots, root_data), placement.array(Side::Leaves, previous)];
        let leaves = placement.array(Side::Leaves, leaf_data);
        forest.run(Fetch, values(primitive, width, op), leaves, &targets)
    }

    /// Starts a broadcast. Until sateen_forest_wait returns, nothing else may write the roots that have
    /// leaves, or use the leaves. The two calls cost no more than sateen_forest_broadcast.
    fn sateen_forest_start_broadcast(
        forest: *mut sateen_forest,
        primitive: sateen_primitive,
        width: usize,
        root_data: *const c_void,
        leaf_data: *mut c_void,
        op: sateen_op,
        exchange: *mut sateen_exchange,
    ) {
        let arrays =
            sateen_forest_arrays { primitive, op, width, source: root_data, target: leaf_data };
        start(forest, Broadcast, Ok(&[arrays]), false, exchange)
    }

    /// Starts a reduce likewise. Edges within this rank may combine at once, and all others do inside
    /// the wait.
    fn sateen_forest_start_reduce(
        forest: *mut sateen_forest,
        primitive: sateen_primitive,
        width: usize,
        leaf_data: *const c_void,
        root_data: *mut c_void,
        op: sateen_op,
        exchange: *mut sateen_exchange,
    ) {
        let arrays =
            sateen_forest_arrays { primitive, op, width, source: leaf_data, target: root_data };
        start(forest, Reduce, Ok(&[arrays]), false, exchange)
    }

    /// Starts an exchange of `count` pairs of arrays, of any types, in one message to each neighbour.
    /// No two targets overlap. `flags` is SATEEN_START_FREE_SOURCES or 0.
    fn sateen_forest_start(
        forest: *mut sateen_forest,
        kind: sateen_exchange_kind,
        count: usize,
        arrays: *const sateen_forest_arrays,
        flags: u32,
        exchange: *mut sateen_exchange,
    ) {
        let kinds = [Broadcast, Reduce, Gather, Scatter];
        let kind =
            EXCHANGE.decode(kind, |code| kinds.get(usize::from(code).wrapping_sub(1)).copied());
        let known =
            kind.clone().and(START_FLAGS.split(flags.into(), [SATEEN_START_FREE_SOURCES.into()]));
        let arrays = known.and_then(|_| array(arrays, count, "arrays"));
        start(forest, kind.unwrap_or(Broadcast), arrays, flags != 0, exchange)
    }

    /// Waits until an exchange that was started has written its targets, and has no more need of its
    /// sources. It is over whatever the status.
    fn sateen_forest_wait(forest: *mut sateen_forest, exchange: sateen_exchange) {
        handle(forest, "forest")?.forest.wait(exchange)
    }

    /// Begins a broadcast, whose end takes `leaf_data`.
    fn sateen_forest_begin_broadcast(
        forest: *mut sateen_forest,
        primitive: sateen_primitive,
        width: usize,
        root_data: *const c_void,
        op: sateen_op,
        exchange: *mut sateen_exchange,
    ) {
        begin(forest, Broadcast, values(primitive, width, op), root_data, exchange)
    }

    /// Begins a reduce, whose end takes `root_data`.
    fn sateen_forest_begin_reduce(
        forest: *mut sateen_forest,
        primitive: sateen_primitive,
        width: usize,
        leaf_data: *const c_void,
        op: sateen_op,
        exchange: *mut sateen_exchange,
    ) {
        begin(forest, Reduce, values(primitive, width, op), leaf_data, exchange)
    }

    /// Begins a gather, whose end takes `gathered`.
    fn sateen_forest_begin_gather(
        forest: *mut sateen_forest,
        primitive: sateen_primitive,
        width: usize,
        leaf_data: *const c_void,
        exchange: *mut sateen_exchange,
    ) {
        begin(forest, Gather, moved(primitive, width), leaf_data, exchange)
    }

    /// Begins a scatter, whose end takes `leaf_data`.
    fn sateen_forest_begin_scatter(
        forest: *mut sateen_forest,
        primitive: sateen_primitive,
        width: usize,
        gathered: *const c_void,
        exchange: *mut sateen_exchange,
    ) {
        begin(forest, Scatter, moved(primitive, width), gathered, exchange)
    }

    /// Begins a fetch-op, which sateen_forest_end_fetch_op ends. After a bad argument here, every later
    /// exchange on the forest fails.
    fn sateen_forest_begin_fetch_op(
        forest: *mut sateen_forest,
        primitive: sateen_primitive,
        width: usize,
        leaf_data: *const c_void,
        op: sateen_op,
        exchange: *mut sateen_exchange,
    ) {
        begin(forest, Fetch, values(primitive, width, op), leaf_data, exchange)
    }

    /// Waits for the neighbours to begin, and combines the values into `target`. The exchange is over
    /// whatever the status. A bad `target` fails only this rank.
    fn sateen_forest_end(
        forest: *mut sateen_forest,
        exchange: sateen_exchange,
        target: *mut c_void,
    ) {
        let sateen_forest { forest, placement } = handle(forest, "forest")?;
        // An unknown exchange is refused before any array.
        let side = if placement.is_host() { None } else { forest.target_of(exchange) };
        forest.end(exchange, &[placement.array(side.unwrap_or(Side::Roots), target)])
    }

    /// Ends a fetch-op. This sends the previous values back, and so takes a turn like a begin:
    /// neighbours call it at the same place among the exchanges that they begin. It waits for their
    /// ends, so they also keep one order with other forests' fetch-ops and with collectives.
    fn sateen_forest_end_fetch_op(
        forest: *mut sateen_forest,
        exchange: sateen_exchange,
        root_data: *mut c_void,
        previous: *mut c_void,
    ) {
        let sateen_forest { forest, placement } = handle(forest, "forest")?;
        forest.end(
            exchange,
            &[placement.array(Side::Roots, root_data), placement.array(Side::Leaves, previous)],
        )
    }
);
