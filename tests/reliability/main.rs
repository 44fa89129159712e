//! Real processes that die, stop, flood, run short and meet strangers.
//!
//! Each `soak_` test is the long version of a test beside it, and prints what it measured.

mod harm;

mod budgets;
mod descriptors;
mod endings;
mod failures;
mod floods;
mod forks;
mod growth;
mod leaks;
mod leftovers;
mod limits;
mod phases;
mod resets;
mod silence;
mod sizes;
mod strangers;
mod verbs;
