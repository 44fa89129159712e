//! Tells the idle helpers of libraries, such as MPI's, from threads that may be at work.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Whole names, since a thread that has none takes the program's.
const OURS: [&str; 3] = ["sateen-progress", "sateen-files", "sateen-check"];

const POLLS: &[libc::c_long] = &[
    libc::SYS_ppoll,
    libc::SYS_epoll_pwait,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_poll,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_epoll_wait,
];

/// The process's threads at one moment, each with its state and counts of context switches.
pub struct OtherThreads(BTreeMap<PathBuf, String>);

impl OtherThreads {
    /// As they are now.
    pub fn now() -> Self {
        Self(others().into_iter().flatten().map(|task| (task.clone(), activity(&task))).collect())
    }

    /// Whether each is ours, or was there before and either waits for descriptors or has slept since.
    pub fn are_idle(&self) -> bool {
        let is_idle = |task: PathBuf| {
            let polls = || {
                read(&task, "syscall")
                    .split(' ')
                    .next()?
                    .parse()
                    .ok()
                    .filter(|call| POLLS.contains(call))
            };
            let has_slept =
                |before: &String| before.contains("sleeping") && *before == activity(&task);
            OURS.contains(&read(&task, "comm").trim_end())
                || self.0.get(&task).is_some_and(|before| polls().is_some() || has_slept(before))
        };
        others().is_some_and(|mut tasks| tasks.all(is_idle))
    }
}

fn others() -> Option<impl Iterator<Item = PathBuf>> {
    let own = rustix::thread::gettid().as_raw_nonzero().to_string();
    let tasks = std::fs::read_dir("/proc/self/task").ok()?.flatten();
    Some(tasks.filter(move |task| task.file_name() != *own).map(|task| task.path()))
}

fn read(task: &Path, file: &str) -> String {
    std::fs::read_to_string(task.join(file)).unwrap_or_default()
}

fn activity(task: &Path) -> String {
    let tells = |line: &&str| line.starts_with("State:") || line.contains("ctxt_switches");
    read(task, "status").lines().filter(tells).collect()
}
