//! The C interface. `include/sateen.h` is generated from these files, in the order of the modules
//! below, by `UPDATE_HEADER=1 cargo test --test header`; their doc comments are the header's.
//!
//! `calls!` runs a function inside [`status::boundary`]. It turns its arguments into Rust values with
//! [`arguments`] before it changes anything. Arguments run handle, inputs, outputs. A collective
//! reads them inside [`arguments::on_all`], so that the call fails on all ranks and none hangs.
//! A handle is a `Box` of the struct that bears its C name.
//!
//! # Safety
//! Every exported function has one contract, *the C contract*: a pointer is null or is what the
//! header says it is. A handle is live, an array has its count, and a buffer holds its layout.

#![allow(non_camel_case_types)]

// Failures.
#[macro_use]
#[allow(dead_code, reason = "only the header uses most of its constants")]
mod status;

mod arguments;
mod constants;
mod held_locks;
mod operation;
mod placement;
mod short;

// Jobs and teams.
mod job;
mod team;

// What a team offers.
mod collectives;
mod idle;
mod information;

// Data.
#[allow(dead_code, reason = "only the header uses most of its constants")]
mod element;
mod layout;
mod layout_composition;
mod layout_queries;
mod pack;

// Devices.
mod device;
mod device_kernel;

// Windows.
mod window;

// Other ways to a window.
mod context;
mod region;

// Blocking operations.
mod transfer;

// Their other forms.
mod atomics;
mod iovec;
mod nonblocking;
mod signal;
mod strided;

// Completion and exclusion.
mod lock;
mod request;
mod synchronise;
mod wait;

// Forests.
mod forest;
#[allow(dead_code, reason = "only the header uses some of its constants")]
mod forest_exchange;
mod forest_listed;
mod forest_neighbourhood;
mod grid;

// What derives from forests.
mod forest_algebra;
mod forest_distribution;

// Assembly.
mod colouring;

// Forests on devices.
mod forest_device;
