//! Runs a command to a deadline.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group, set_parent_process_death_signal};

pub(crate) const DEADLINE: Duration = Duration::from_secs(120);

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// Panics unless the command succeeded.
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(self.status.success(), "{self}");
        self
    }

    /// Panics unless the command failed and its standard error holds `text`.
    #[track_caller]
    pub fn failure(self, text: &str) -> Self {
        assert!(!self.status.success() && self.stderr.contains(text), "expected {text:?}\n{self}");
        self
    }

    /// Says once more each thing that the tests in the command skipped.
    pub(crate) fn repeat_skips(&self) {
        let skips = self.stderr.lines().filter(|line| line.starts_with("SKIPPED: "));
        skips.collect::<BTreeSet<_>>().into_iter().for_each(crate::skip::report);
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { command, status, stdout, stderr } = self;
        write!(out, "{command}\n{status}\n--- stdout\n{}\n--- stderr\n{stderr}", stdout.trim())
    }
}

/// A command with no input, which inherits no `SATEEN_*` setting but `SATEEN_LIBFABRIC`.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"SATEEN_") && name != "SATEEN_LIBFABRIC" {
            command.env_remove(name);
        }
    }
    command.stdin(Stdio::null());
    command
}

/// As [`execute`], with the usual deadline.
#[track_caller]
pub fn finish(command: &mut Command) -> Outcome {
    execute(command, DEADLINE)
}

/// Runs `command` to its end. At the deadline it ends the command's process group and panics.
#[track_caller]
pub fn execute(command: &mut Command, deadline: Duration) -> Outcome {
    // Files, unlike pipes, never fill up and are not held open by stragglers.
    let scratch = Scratch::new();
    let (stdout, stderr) = (scratch.join("stdout"), scratch.join("stderr"));
    command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
    let end_with_the_test = || Ok(set_parent_process_death_signal(Some(Signal::TERM))?);
    // SAFETY: the hook makes one system call.
    let spawned = unsafe { command.process_group(0).pre_exec(end_with_the_test) }.spawn();
    let mut child = spawned.unwrap_or_else(|cause| panic!("cannot start {command:?}: {cause}"));

    let in_time = exits_within(&mut child, deadline);
    if !in_time {
        let _ = kill_process_group(Pid::from_child(&child), Signal::TERM);
        if !exits_within(&mut child, Duration::from_secs(3)) {
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        }
    }
    let status = child.wait().unwrap();
    let text = |path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    let outcome = Outcome {
        command: format!("{command:?}"),
        status,
        stdout: text(stdout),
        stderr: text(stderr),
    };
    assert!(in_time, "still running after {deadline:?}: {outcome}");
    outcome
}

fn exits_within(child: &mut Child, limit: Duration) -> bool {
    let started = Instant::now();
    while child.try_wait().unwrap().is_none() {
        if started.elapsed() > limit {
            return false;
        }
        std::thread::sleep(
            (started.elapsed() / 16).clamp(Duration::from_millis(1), Duration::from_millis(20)),
        );
    }
    true
}

/// Polls `holds`. The limit only turns a hang into a failure.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_micros(100));
    }
}

/// A fresh folder outside the checkout, removed on drop.
pub struct Scratch(PathBuf);

impl Scratch {
    #[allow(clippy::new_without_default, reason = "it makes a folder")]
    pub fn new() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        loop {
            let count = COUNT.fetch_add(1, Ordering::Relaxed);
            let path =
                std::env::temp_dir().join(format!("sateen-test-{}-{count}", std::process::id()));
            match fs::create_dir(&path) {
                Ok(()) => return Self(path),
                Err(cause) => assert_eq!(cause.kind(), std::io::ErrorKind::AlreadyExists),
            }
        }
    }
}

impl std::ops::Deref for Scratch {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
