//! The cost model, and the thresholds that follow from it.
//!
//! Both paths put the same bytes on the wire, so the model holds only what differs. For a transfer
//! that needs `n` provider operations, the native path pays `start + (n - 1) * operation`, and the
//! packed path pays `packing` for each KiB. A provider that pins memory also pays for registering
//! the caller's, unless the transfer is small enough to pass through a registered pool.

use sateen_datatype::Layout;

use super::{Access, Path, Plan, Reason};
use crate::fabric::Provider;

/// An operation of at most this many bytes may wait for company while the target is busy. The
/// model, which weighs one transfer alone, sends a shorter one native only by RDMA.
pub(crate) const SMALL_BYTES: usize = 4 << 10;

/// The nanoseconds charged for a registration: a quarter of the 21 µs that a miss in the provider's
/// cache costs on mlx5, since programs use most buffers again.
const REGISTRATION: f64 = 21_000.0 / 4.0;
/// The largest transfer that passes through the registered pool.
const MAX_POOLED_BYTES: usize = 64 << 10;
/// So few RDMA operations are worth their price at any size, since they need nothing of the target.
const FEW_OPERATIONS: usize = 8;
/// A span is registered only if at least this part of it is data. Its gaps get pinned too.
const MAX_SPAN_PER_BYTE: u64 = 4;

/// The constants for one direction, in nanoseconds from 0 to [`MAX`](Self::MAX).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Prices {
    /// By how much a transfer's first provider operation costs more than a message.
    pub start: f64,
    /// Each further provider operation.
    pub operation: f64,
    /// What packing and unpacking add for each KiB.
    pub packing: f64,
}

impl Prices {
    /// The highest price.
    pub const MAX: f64 = 1e12;

    fn threshold(&self) -> Threshold {
        let bytes = |price: f64| match self.packing {
            0.0 => usize::MAX,
            packing => (price / packing * 1024.0) as usize,
        };
        let (first, further) = (bytes(self.start).max(SMALL_BYTES), bytes(self.operation));
        Threshold { first, further, registration: bytes(REGISTRATION) }
    }
}

/// The constants of one provider.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Model {
    /// For puts.
    pub put: Prices,
    /// For gets.
    pub get: Prices,
}

impl Model {
    /// What holds until `sateen tune` has run.
    pub(crate) fn built_in(provider: &Provider) -> Self {
        let prices = |(start, operation, packing)| Prices { start, operation, packing };
        // A software provider pays system calls for each operation, an adapter only a doorbell.
        // The adapters' prices are estimates; the others were measured within one host.
        let [put, get] = match provider.name() {
            _ if provider.limits().hardware => [(400.0, 400.0, 100.0); 2],
            "shm" => [(400.0, 1700.0, 65.0), (300.0, 2500.0, 60.0)],
            _ => [(1500.0, 12000.0, 75.0), (1500.0, 5500.0, 75.0)],
        }
        .map(prices);
        Self { put, get }
    }
}

/// The bytes whose packing costs as much as the first provider operation, as each further one,
/// and as a registration.
#[derive(Clone, Copy, Debug)]
struct Threshold {
    first: usize,
    further: usize,
    registration: usize,
}

/// A provider's limits and thresholds.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    local_segments: usize,
    remote_segments: usize,
    put: Threshold,
    get: Threshold,
    pins: bool,
    /// Up to so many operations through the pool are native at any size.
    free_operations: usize,
    forced: Option<Path>,
}

impl Costs {
    /// The same costs for a provider that pins memory, and that takes small transfers by `rdma`.
    pub(crate) fn pinning(self, rdma: bool) -> Self {
        Self { pins: true, free_operations: if rdma { FEW_OPERATIONS } else { 0 }, ..self }
    }

    /// `native_bytes`, if given, replaces the thresholds of the model.
    pub(crate) fn of(model: &Model, segments: (usize, usize), native_bytes: Option<usize>) -> Self {
        let given =
            native_bytes.map(|bytes| Threshold { first: bytes, further: bytes, registration: 0 });
        Self {
            local_segments: segments.0.max(1),
            remote_segments: segments.1.max(1),
            put: given.unwrap_or(model.put.threshold()),
            get: given.unwrap_or(model.get.threshold()),
            pins: false,
            free_operations: 0,
            forced: None,
        }
    }

    /// The same costs with `path` forced, or none.
    #[must_use]
    pub fn forcing(self, path: Option<Path>) -> Self {
        Self { forced: path, ..self }
    }

    /// How many provider operations the two layouts need, at least 1.
    #[inline]
    pub fn operations(&self, origin: &Layout, target: &Layout) -> usize {
        lists(origin.block_count(), self.local_segments)
            .max(lists(target.block_count(), self.remote_segments))
    }

    /// The cheaper path for a put or a get, unless one is forced.
    #[inline]
    pub(super) fn choose(&self, access: Access, origin: &Layout, target: &Layout) -> Plan {
        let plan = |path, reason| Plan { path, pooled: false, reason };
        if self.forced == Some(Path::Packed) {
            return plan(Path::Packed, Reason::Forced);
        }
        let (bytes, forced) = (target.bytes(), self.forced == Some(Path::Native));
        let weigh = |operations, break_even| match bytes >= break_even {
            _ if forced => plan(Path::Native, Reason::Forced),
            true => plan(Path::Native, Reason::Cost { bytes, operations, break_even }),
            false => plan(Path::Packed, Reason::Cost { bytes, operations, break_even }),
        };
        let operations = self.operations(origin, target);
        let break_even = self.break_even(access, operations);
        if !self.pins {
            return weigh(operations, break_even);
        }
        let break_even = break_even.saturating_add(self.threshold(access).registration);
        let bounds = origin.bounds();
        let is_dense = bounds.end.abs_diff(bounds.start) / MAX_SPAN_PER_BYTE <= bytes as u64;
        if is_dense && (bytes >= break_even || bytes > MAX_POOLED_BYTES) {
            return weigh(operations, break_even);
        }
        if bytes > MAX_POOLED_BYTES {
            return plan(Path::Packed, Reason::Sparse);
        }
        let operations = lists(target.block_count(), self.remote_segments);
        let pooled = match operations <= self.free_operations {
            true => plan(Path::Native, Reason::Rdma),
            false => weigh(operations, self.break_even(access, operations)),
        };
        Plan { pooled: pooled.path == Path::Native, ..pooled }
    }

    /// The bytes from which a transfer of so many `operations` is cheaper native, registration apart.
    #[inline]
    pub(super) fn break_even(&self, access: Access, operations: usize) -> usize {
        let Threshold { first, further, .. } = self.threshold(access);
        further.saturating_mul(operations - 1).saturating_add(first)
    }

    #[inline]
    fn threshold(&self, access: Access) -> Threshold {
        if access == Access::Read { self.get } else { self.put }
    }
}

/// The lists of at most `most` that hold `blocks`. Most transfers need one, and are spared the division.
#[inline]
fn lists(blocks: usize, most: usize) -> usize {
    if blocks <= most { 1 } else { blocks.div_ceil(most) }
}
