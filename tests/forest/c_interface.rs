//! The C form of the exchanges.

use crate::support::compile_c;
use crate::transports;

#[test]
fn every_call_works_from_c() {
    let program = compile_c("tests/forest/c_interface.c");
    for launch in transports(3) {
        assert_eq!(launch.program(&program, &[]).success().stdout.matches("passed").count(), 3);
    }
}
