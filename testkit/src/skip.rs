//! Tests that cannot run here.

use std::io::Write;

/// What a skipped test lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lack {
    /// Instructions, cores, memory or a device.
    Hardware,
    /// A feature of the kernel, or the permission to use it.
    Kernel,
    /// A program, a library or a Cargo feature: anything that can be installed or built.
    Software,
}

/// Says that a test, or a part of one, cannot run here. The test runner does not capture it.
/// Where `TEST_STRICT` is set, as in CI, a lack of software fails the test.
#[track_caller]
pub fn skip(lack: Lack, reason: impl std::fmt::Display) {
    let is_strict = std::env::var_os("TEST_STRICT").is_some_and(|value| !value.is_empty());
    assert!(lack != Lack::Software || !is_strict, "TEST_STRICT forbids this skip: {reason}");
    if !crate::replay::is_replaying() {
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        report(&format!("SKIPPED: {reason} ({test})"));
    }
}

pub(crate) fn report(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Whether `name` is on the search path, or is the full path of a file. If not, it says that the test is skipped.
#[track_caller]
#[must_use]
pub fn needs_program(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).any(|folder| folder.join(name).is_file());
    if !found {
        skip(Lack::Software, format_args!("{name} is not installed"));
    }
    found
}

/// The path of a libfabric 2.x. Without one, it says that the test is skipped.
#[track_caller]
pub fn libfabric_2() -> Option<String> {
    let path = std::env::var("TEST_LIBFABRIC_2").ok().filter(|path| !path.is_empty());
    if path.is_none() {
        skip(Lack::Software, "libfabric 2.x: set TEST_LIBFABRIC_2 to its libfabric.so.1");
    }
    path
}
