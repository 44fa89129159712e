//! The C interface. `include/sateen.h` is generated from these files, in the order of the modules
//! below, by `UPDATE_HEADER=1 cargo test --test header`; their doc comments are the header's.
//!
//! A function runs inside [`status::boundary`], and turns its arguments into Rust values with
//! [`arguments`] before it changes anything. Arguments run handle, inputs, outputs. A collective
//! hands its bad arguments on as an `Err`, so that the call fails on all ranks and none hangs.
//! A handle is a `Box` of the struct that bears its C name.
//!
//! # Safety
//! Every exported function has one contract, *the C contract*: a pointer is null or is what the
//! header says it is. A handle is live, an array has its count, and a buffer holds its layout.

#![allow(non_camel_case_types)]
#![allow(dead_code, reason = "the header is the only user of most constants")]

mod arguments;

// Calls and their failures.
mod status;

// Jobs and teams.
mod job;
mod team;

// Data.
mod element;
mod layout;
mod pack;

// Memory.
mod window;

// Operations.
mod transfer;

// Atomics.
mod atomics;

// Completion.
mod synchronise;
