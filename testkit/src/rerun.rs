//! Runs tests of this program again in a process of their own.

use std::ffi::OsString;
use std::time::Duration;

use crate::{Outcome, command, execute};

const RERUN: &str = "TEST_RERUN";

/// The command line of this program. The kernel may not know how to start one of an emulated machine.
pub(crate) fn this_program() -> Vec<OsString> {
    let emulator = std::env::var_os("TEST_EMULATOR");
    emulator.into_iter().chain([std::env::current_exe().unwrap().into()]).collect()
}

/// The name of the test whose thread this is.
pub(crate) fn this_test() -> String {
    std::thread::current().name().expect("this is the test's own thread").to_owned()
}

/// Whether [`rerun`] started this process.
pub fn is_rerun() -> bool {
    std::env::var_os(RERUN).is_some()
}

/// Runs the tests that the runner's `arguments` select, with these variables. Panics unless there
/// are some and all pass.
#[track_caller]
pub fn rerun(arguments: &[&str], variables: &[(&str, &str)]) -> Outcome {
    let words = this_program();
    let mut tests = command(&words[0]);
    tests.args(&words[1..]).args(arguments).env(RERUN, "1").envs(variables.iter().copied());
    let outcome = execute(&mut tests, Duration::from_secs(1800)).success();
    assert!(!outcome.stdout.contains(" 0 passed"), "no test ran\n{outcome}");
    outcome.repeat_skips();
    outcome
}

/// Runs the calling test again, alone, with these variables. In that process it returns `None`.
#[track_caller]
pub fn rerun_alone(variables: &[(&str, &str)]) -> Option<Outcome> {
    const ALONE: &str = "TEST_ALONE";
    if std::env::var_os(ALONE).is_some() {
        return None;
    }
    let arguments = ["--exact", &this_test(), "--nocapture", "--include-ignored"];
    Some(rerun(&arguments, &[variables, &[(ALONE, "1")]].concat()))
}
