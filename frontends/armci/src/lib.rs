//! ARMCI on Sateen's public interface: a replacement for ARMCI-MPI under Global Arrays.
//!
//! The crate's interface is the C headers in `include/`. *ARMCI's contract*, in the safety notes
//! here, is what they ask of a caller: pointers are valid for the lengths given with them, local
//! buffers are left alone until their operation is complete, and nothing is used after it is freed.

#[macro_use]
#[path = "../../common/arguments.rs"]
mod call;
#[macro_use]
mod boundary;

mod completion;
mod group;
mod job;
mod memory;
mod message;
mod mpi;
mod mutex;
mod nodes;
mod runtime;
mod transfer;
