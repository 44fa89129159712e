//! The real protocol code on a simulated network, checked against a serial model.
//!
//! One seed gives one *schedule*: a few ranks with channels between them, tiny limits, a random
//! program for each channel, and a network that delays, reorders, refuses and kills. A schedule
//! panics if the protocol breaks a promise.

mod audit;
mod channel;
mod coverage;
mod model;
mod network;
mod program;
mod provider;
mod rank;
mod refusals;
mod tests;
mod world;
