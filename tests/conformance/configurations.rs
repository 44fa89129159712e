//! The whole suite, once for each path, provider and setting that changes how data travel.

use std::time::Duration;

use testkit::settings::*;
use testkit::strict_layer;

use crate::suite;

pub const TINY_CHUNKS: (&str, &str) = ("SATEEN_CHUNK_BYTES", "4K");

/// Far more than a launch needs on an idle machine.
const DEADLINE: Duration = Duration::from_secs(600);

pub fn conforms(sizes: &[usize], base: Settings, more: Settings) {
    for &size in sizes {
        let job = testkit::job(size).with(base).with(more);
        job.deadline(DEADLINE).run(suite::run);
    }
}

macro_rules! configurations {
    ($($name:ident: $sizes:expr, $base:expr, $more:expr;)*) => {$(
        #[test]
        fn $name() {
            conforms(&$sizes, $base, &$more);
        }
    )*};
}

configurations! {
    direct: [1, 2, 4], &[], [];
    rings: [1, 2, 4], RINGS, [];
    tcp: [1, 2, 4], TCP, [];
    tcp_native: [1, 2, 4], TCP, [NATIVE];
    tcp_packed: [1, 2, 4], TCP, [PACKED];
    shm_native: [1, 2, 4], SHM, [NATIVE];
    shm_packed: [1, 2, 4], SHM, [PACKED];
    layered_tcp: [2], TCP, [("SATEEN_PROVIDER", "tcp;ofi_rxm")];
    direct_with_provider_atomics: [3], &[], [("SATEEN_PROVIDER", "shm")];
    direct_with_portable_kernels: [2], &[], [("SATEEN_SIMD", "portable")];
    direct_with_manual_progress: [3], &[], [MANUAL];
    tcp_with_manual_progress: [2], TCP, [MANUAL];
    direct_and_checked: [3], &[], [CHECKED];
    tcp_and_checked: [2], TCP, [CHECKED, MANUAL];
    rings_with_tiny_chunks: [3], RINGS, [TINY_CHUNKS];
    tcp_with_tiny_chunks: [2], TCP, [TINY_CHUNKS];
}

/// Shared memory within each host and TCP between them, in every window.
#[test]
fn two_hosts() {
    testkit::job(4).hosts(2).env("SATEEN_PROVIDER", "tcp").deadline(DEADLINE).run(suite::run);
}

#[test]
fn strict_layer_over_tcp() {
    conforms(&[3], TCP, &[("SATEEN_LIBFABRIC", strict_layer()), ("SATEEN_NATIVE_BYTES", "256")]);
}

/// With the planner's own choice, small transfers go through the registered pool.
#[test]
fn strict_layer_with_pooled_transfers() {
    conforms(&[2], TCP, &[("SATEEN_LIBFABRIC", strict_layer()), ("STRICT_FABRIC_QUIET_ENDS", "1")]);
}

/// libfabric's real provider and registration cache, over adapters that threads play.
#[test]
fn software_adapters() {
    let Some(adapters) = testkit::adapters::Adapters::new() else { return };
    adapters.job(2, 2).deadline(DEADLINE).run(suite::run);
}

/// The real provider, as a cluster would give it.
#[test]
#[ignore = "needs an RDMA device; run by make test-rdma"]
fn verbs() {
    conforms(&[2], VERBS, &[]);
}

#[test]
#[ignore = "needs an RDMA device; run by make test-rdma"]
fn verbs_on_three_ranks_with_manual_progress() {
    let checks = "order::,signals::,completion::,registration::,progress::,floods::";
    conforms(&[3], VERBS, &[MANUAL, ("TEST_CHECKS", checks)]);
}

#[test]
fn strict_layer_over_shm() {
    conforms(&[2], SHM, &[("SATEEN_LIBFABRIC", strict_layer()), NATIVE]);
}

/// Software providers keep writes and messages in one order, which would hide a missing wait.
#[test]
fn messages_overtake_writes() {
    let late = [("SATEEN_LIBFABRIC", strict_layer()), ("STRICT_FABRIC_DELAY_MS", "20")];
    for native_bytes in ["256", ""] {
        let checks = [
            ("TEST_CHECKS", "order::,signals::,completion::"),
            ("SATEEN_NATIVE_BYTES", native_bytes),
        ];
        conforms(&[2], TCP, &[late, checks].concat());
    }
}

#[test]
fn libfabric_2() {
    let Some(library) = testkit::libfabric_2() else { return };
    for provider in [TCP, SHM] {
        conforms(&[2], provider, &[("SATEEN_LIBFABRIC", &library), ("SATEEN_NATIVE_BYTES", "256")]);
    }
}
