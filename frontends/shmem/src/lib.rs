//! OpenSHMEM on Sateen's public interface.
//!
//! The crate's interface is the C headers in `include/`. `families.c` defines each typed function as a
//! jump to the `family_` function for its kind. *OpenSHMEM's contract*, in the safety notes here, is what
//! the specification asks of a caller: local buffers are valid for their lengths and are left alone until
//! their operation is complete, and no handle is used after it is destroyed.

#[macro_use]
#[path = "../../common/arguments.rs"]
mod call;
#[macro_use]
mod boundary;

mod atomics;
mod collectives;
mod context;
mod family;
mod heap;
mod job;
mod layouts;
mod lock;
mod memory;
mod order;
mod settings;
mod start;
mod team;
mod teams;
mod transfer;
mod wait;
