//! Stops and kills the ranks of a test's own job.

use rustix::process::{Pid, Signal, getpid, kill_process};

use crate::eventually;

pub fn die() -> ! {
    kill_process(getpid(), Signal::KILL).unwrap();
    unreachable!()
}

pub fn stop(process: Pid) {
    kill_process(process, Signal::STOP).unwrap();
    await_stop(process);
}

/// Returns once every thread of the process has stopped.
pub fn await_stop(process: Pid) {
    let is_stopped = |task: std::fs::DirEntry| {
        std::fs::read_to_string(task.path().join("stat")).is_ok_and(|stat| stat.contains(") T "))
    };
    let tasks = || std::fs::read_dir(format!("/proc/{process}/task")).unwrap();
    eventually(|| tasks().flatten().all(is_stopped));
}

pub fn resume(process: Pid) {
    kill_process(process, Signal::CONT).unwrap();
}
