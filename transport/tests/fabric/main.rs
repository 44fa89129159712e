//! Endpoints on real providers, over loopback: natively, and behind the strict layer that makes the
//! demands of RDMA hardware. `SATEEN_LIBFABRIC` names the library, or else it is the system's.

#[macro_use]
mod support;

mod atomics;
mod messages;
mod process;
mod rma;
mod selection;
mod strict_layer;

use std::process::Command;

/// In a process of its own, since two copies of libfabric would share a soname and `shm` names.
#[test]
fn everything_passes_on_libfabric_2() {
    let Some(library) = std::env::var_os("TEST_LIBFABRIC_2").filter(|path| !path.is_empty()) else {
        return support::skip(
            "endpoints on libfabric 2.x: set TEST_LIBFABRIC_2 to its libfabric.so.1",
        );
    };
    support::passes(
        Command::new(std::env::current_exe().unwrap())
            .args(["--skip", "everything_passes_on_libfabric_2"])
            .env("SATEEN_LIBFABRIC", &library)
            .env("STRICT_FABRIC_LIBRARY", &library),
    );
}
