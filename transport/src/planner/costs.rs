//! The cost model, and the thresholds that follow from it.
//!
//! Both paths put the same bytes on the wire, so the model holds only what differs. For a transfer
//! that needs `n` provider operations, the native path pays `start + (n - 1) * operation`, and the
//! packed path pays `packing` for each KiB.

use sateen_datatype::Layout;

use super::{Access, Path};
use crate::fabric::Provider;
use crate::settings::Settings;

/// An operation of at most this many bytes may wait for company while the target is busy. The
/// model, which weighs one transfer alone, never sends a shorter one native.
pub(crate) const SMALL_BYTES: usize = 4 << 10;

/// The constants for one direction, in nanoseconds from 0 to [`MOST`](Self::MOST).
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
    pub const MOST: f64 = 1e12;

    fn threshold(&self) -> Threshold {
        let bytes = |price: f64| match self.packing {
            0.0 => usize::MAX,
            packing => (price / packing * 1024.0) as usize,
        };
        Threshold { first: bytes(self.start).max(SMALL_BYTES), further: bytes(self.operation) }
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
    fn built_in(provider: &Provider) -> Self {
        let prices = |(start, operation, packing)| Prices { start, operation, packing };
        // A software provider pays system calls for each operation, an adapter only a doorbell.
        // The adapters' prices are estimates; the others were measured within one host.
        let [put, get] = match provider.name() {
            _ if provider.limits().hardware => [(400.0, 400.0, 100.0); 2],
            "shm" => [(400.0, 1700.0, 65.0), (300.0, 2500.0, 60.0)],
            _ => [(3500.0, 16000.0, 140.0), (2000.0, 11000.0, 65.0)],
        }
        .map(prices);
        Self { put, get }
    }
}

/// The bytes whose packing costs as much as the first provider operation, and as each further one.
#[derive(Clone, Copy, Debug)]
struct Threshold {
    first: usize,
    further: usize,
}

/// A provider's limits and thresholds.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    local_segments: usize,
    remote_segments: usize,
    put: Threshold,
    get: Threshold,
    pub(super) forced: Option<Path>,
}

impl Costs {
    /// The costs of `provider` under `settings`.
    pub fn new(provider: &Provider, settings: &Settings) -> Self {
        let (limits, tuned) = (provider.limits(), settings.tuning.providers.get(provider.name()));
        let model = tuned.copied().unwrap_or_else(|| Model::built_in(provider));
        Self::of(&model, (limits.local_segments, limits.remote_segments), settings)
    }

    /// The costs of the kernel's copies between processes. It pins each block's pages separately,
    /// so a block counts as an operation.
    pub(crate) fn of_kernel_copy(settings: &Settings) -> Self {
        let prices = Prices { start: 4000.0, operation: 1000.0, packing: 125.0 };
        Self::of(&Model { put: prices, get: prices }, (1, 1), settings)
    }

    pub(super) fn of(model: &Model, segments: (usize, usize), settings: &Settings) -> Self {
        let given = settings.native_bytes.map(|bytes| Threshold { first: bytes, further: bytes });
        Self {
            local_segments: segments.0.max(1),
            remote_segments: segments.1.max(1),
            put: given.unwrap_or(model.put.threshold()),
            get: given.unwrap_or(model.get.threshold()),
            forced: settings.path,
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
        // Most transfers need one, and are spared the division.
        let lists = |blocks: usize, most| if blocks <= most { 1 } else { blocks.div_ceil(most) };
        lists(origin.block_count(), self.local_segments)
            .max(lists(target.block_count(), self.remote_segments))
    }

    /// The bytes from which a transfer of so many `operations` is cheaper native.
    #[inline]
    pub(super) fn break_even(&self, access: Access, operations: usize) -> usize {
        let Threshold { first, further } = if access == Access::Read { self.get } else { self.put };
        further.saturating_mul(operations - 1).saturating_add(first)
    }
}
