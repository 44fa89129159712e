//! What a caller may rely on, checked with real processes on every path and provider.
//!
//! `configurations` runs the checks that `suite` lists. The other tests need a job of their own.

// The datatype engine's own naive model.
#[allow(dead_code, unused_imports)]
#[path = "../../datatype/tests/datatype/support/mod.rs"]
mod model;
#[path = "../support/mod.rs"]
mod support;

mod configurations;
mod mirror;
mod rank;
mod suite;

mod adapters;
mod allocations;
mod atomics;
mod bad_input;
mod broken_provider;
mod completion;
mod devices;
mod field_cases;
mod floods;
mod good_manners;
mod kernel_copies;
mod lists;
mod locks;
mod order;
mod paths;
mod progress;
mod random_layouts;
mod regions;
mod registration;
mod requests;
mod shapes;
mod signals;
mod staging;
mod start_up;
mod teams;
mod threads;
mod windows;
