//! Sateen's transport: path choice, shared memory, the fabric, bootstrap and the protocol.
//!
//! This crate serves the `sateen` crate alone, which pins its exact version. Its items are not a
//! stable interface.

pub mod bootstrap;
pub mod buffer;
mod error;
pub mod fabric;
pub mod host;

pub use error::{Error, ErrorKind, Result};
