//! The C form of the exchanges.

use testkit::{Lack, compile_c, device_queue, skip};

use crate::devices::TWO_DEVICES;
use crate::transports;

#[test]
fn every_call_works_from_c() {
    let program = compile_c("tests/forest/c_interface.c");
    for launch in transports(3) {
        assert_eq!(launch.program(&program, &[]).success().stdout.matches("passed").count(), 3);
    }
}

#[test]
fn device_arrays_work_from_c() {
    let (program, queue) = (compile_c("tests/forest/devices.c"), device_queue());
    for launch in transports(2) {
        let launch = launch.env(TWO_DEVICES.0, TWO_DEVICES.1);
        let outcome = launch.program(&program, &[&queue.device().info().name]).success();
        assert_eq!(outcome.stdout.matches("passed").count(), 2);
        if !outcome.stdout.contains("refused another device") {
            skip(Lack::Hardware, "memory of another device: it needs two OpenCL devices");
        }
    }
}
