//! Random layouts, a naive model of them, and memory that catches stray accesses.

pub mod arena;
pub mod arithmetic;
pub mod recipe;
pub mod wire;
