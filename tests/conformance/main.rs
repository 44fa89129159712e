//! What a caller may rely on, checked with real processes on every path and provider.
//!
//! `configurations` runs the checks that `suite` lists. The other tests need a job of their own.

/// Calls a generic function once for each element type.
macro_rules! for_every_type {
    ($function:ident $arguments:tt) => {
        for_every_type!(@ $function $arguments u8, i8, u16, i16, u32, i32, u64, i64,
            f32, f64, sateen::Complex<f32>, sateen::Complex<f64>)
    };
    (@ $function:ident $arguments:tt $($type:ty),+) => {
        [$($function::<$type> $arguments),+]
    };
}

mod configurations;
mod mirror;
mod suite;

mod adapters;
mod allocations;
mod atomics;
mod bad_input;
mod broken_provider;
mod checking;
mod collectives;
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
mod views;
mod waiting;
mod windows;
