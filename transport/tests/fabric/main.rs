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

/// In a process of its own, since two copies of libfabric would share a soname and `shm` names.
#[test]
fn everything_passes_on_libfabric_2() {
    let Some(library) = testkit::libfabric_2() else { return };
    let variables = [("SATEEN_LIBFABRIC", &*library), ("STRICT_FABRIC_LIBRARY", &library)];
    testkit::rerun(&["--skip", "everything_passes_on_libfabric_2"], &variables);
}
