//! The crate's tests, in one program that needs neither Cargo nor the source tree. They run on the
//! device that `TEST_DEVICE` names, by default `opencl`.

mod callers;
mod errors;
mod kernels;
mod mirror;
mod mock_cuda;
mod nvrtc;
mod opencl;
mod queues;
mod shapes;
mod staging;
mod user_kernels;

use sateen_device::{Device, ErrorKind, Result};
use testkit::device_queue as queue;

fn device() -> Device {
    queue().device().clone()
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let Err(error) = result else { panic!("no error with {words:?}") };
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}
