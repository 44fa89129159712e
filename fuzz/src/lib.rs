//! What must hold for any bytes given to each of Sateen's parsers. A fuzzer calls these functions,
//! and so does `cargo test`, with the inputs in `samples/`.

mod bootstrap;
mod input;
mod message;
#[cfg(test)]
mod replay;

use sateen_datatype::{Layout, Primitive};
use sateen_transport::fuzzing::{parse_tuning, run_streams};
use testkit::heap::{Metered, within};
use testkit::model::wire;

#[cfg(fuzzing)]
#[doc(hidden)]
pub use libfuzzer_sys::fuzz_target;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

/// A layout's wire form, and the kernels on whatever it describes.
pub fn layout(bytes: &[u8]) {
    within(in_step_with(bytes), || drop(Layout::from_bytes(bytes)));
    wire::check(bytes);
}

/// The messages of the packed protocol, and the state machines at both ends.
pub fn message(bytes: &[u8]) {
    within(8 << 20, || message::check(bytes));
}

/// Two-sided messages between three ranks, where each choice takes a byte or two.
pub fn streams(bytes: &[u8]) {
    let mut input = input::Input::new(bytes);
    let forges = input.byte() % 4 == 3;
    let mut choose = |bound: usize| if bound > 256 { input.short() } else { input.byte() } % bound;
    within(1 << 20, || run_streams(&mut choose, bytes.len() / 2, forges));
}

/// A layout as `sateen explain` reads it, after one byte that picks the type.
pub fn notation(bytes: &[u8]) {
    let mut input = input::Input::new(bytes);
    let (primitive, text) = (input.pick(Primitive::ALL), String::from_utf8_lossy(input.rest()));
    match within(in_step_with(bytes), || sateen_cli::parse_layout(&text, primitive)) {
        Ok(layout) => {
            assert_eq!(layout.primitive(), primitive);
            wire::check_description(&layout);
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

/// PMI-1 as the client and the server read it, and the records that ranks exchange at start-up.
pub fn bootstrap(bytes: &[u8]) {
    within(1 << 20, || bootstrap::check(bytes));
}

/// A tuning file, which must also come back from the text that it displays as.
pub fn tuning(bytes: &[u8]) {
    match within(16 * in_step_with(bytes), || parse_tuning(bytes)) {
        Ok(tuning) => assert_eq!(parse_tuning(tuning.to_string().as_bytes()), Ok(tuning)),
        Err(fault) => assert!(fault.contains("at line "), "{fault}"),
    }
}

/// The memory that a parser may take for `bytes`.
fn in_step_with(bytes: &[u8]) -> usize {
    (16 << 10) + 256 * bytes.len()
}

/// Makes a program of one of the functions above. Built without a fuzzer, it runs the files that
/// its arguments name.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        #[cfg(fuzzing)]
        $crate::fuzz_target!(|bytes: &[u8]| $crate::$name(bytes));

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            let mut paths = std::env::args_os().skip(1);
            paths.try_for_each(|path| std::fs::read(path).map(|bytes| $crate::$name(&bytes)))
        }
    };
}
