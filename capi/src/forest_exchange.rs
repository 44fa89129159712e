//! Exchanges on a forest, whole and as begin and end.

use std::ffi::c_void;

use sateen::raw::ExchangeKind::{Broadcast, Fetch, Gather, Reduce, Scatter};
use sateen::raw::{ExchangeKind, Side, Values};
use sateen::{Op, Result};

use crate::arguments::{Output, handle};
use crate::element::{op_from, primitive_from, sateen_op, sateen_primitive};
use crate::forest::sateen_forest;

/// Joined by | to SATEEN_MIN, SATEEN_MAX or SATEEN_REPLACE in a forest's broadcast or reduce, it
/// makes each value a `struct { TYPE value; int64_t location; }`. The extreme value wins, and of
/// equal ones the lowest location. NaN beats every number.
pub const SATEEN_WITH_LOCATION: sateen_op = 1 << 21;

/// Names an exchange from its begin to its end, on its own forest. A begin reads its source and
/// never waits; the source is then free. Neighbours begin exchanges in the same order, and each may
/// end them in any. It is never 0, and another forest refuses it.
pub type sateen_exchange = u64;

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
