//! The planner's costs for each way to a target, from the provider's limits, the tuning and the settings.

use crate::fabric::Provider;
use crate::planner::{Costs, Model, Prices};
use crate::settings::Settings;

impl Costs {
    /// The costs of `provider` under `settings`.
    pub fn new(provider: &Provider, settings: &Settings) -> Self {
        let (limits, tuned) = (provider.limits(), settings.tuning.providers.get(provider.name()));
        let model = tuned.copied().unwrap_or_else(|| Model::built_in(provider));
        let segments = (limits.local_segments, limits.remote_segments);
        let costs = Self::of(&model, segments, settings.native_bytes).forcing(settings.path);
        if limits.pins {
            costs.pinning(limits.rdma && settings.native_bytes.is_none())
        } else {
            costs
        }
    }

    /// The costs of the kernel's copies between processes. It pins each block's pages separately,
    /// so a block counts as an operation.
    pub(crate) fn of_kernel_copy(settings: &Settings) -> Self {
        let prices = Prices { start: 4000.0, operation: 1000.0, packing: 125.0 };
        Self::of(&Model { put: prices, get: prices }, (1, 1), settings.native_bytes)
            .forcing(settings.path)
    }
}
