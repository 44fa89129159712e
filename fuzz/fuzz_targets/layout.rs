//! Feeds any bytes to `Layout::from_bytes`, and runs the kernels on whatever it accepts.

#![no_main]

#[path = "../src/layout.rs"]
mod layout;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| layout::check(bytes));
