//! Runs each target on its file in `samples/`, which has one input a line, in hexadecimal.

use sateen_transport::bootstrap::pmi_line::from_hex;

macro_rules! replay {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            let samples = include_str!(concat!("../samples/", stringify!($name), ".hex"));
            assert!(samples.lines().count() >= 50, "too few samples to mean anything");
            for (index, line) in samples.lines().enumerate() {
                // Shown only after a failure, where the last line names the input.
                println!("line {}", index + 1);
                crate::$name(&from_hex(line).expect("hexadecimal"));
            }
        }
    )*};
}

replay!(layout message streams notation bootstrap tuning);
