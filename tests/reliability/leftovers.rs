//! However a job ends, none of its processes and none of its files remain.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use sateen::{Op, Window};
use testkit::harm::{die, stop};
use testkit::rank::Rank;
use testkit::settings::SHM;
use testkit::{eventually, gauges, job};

/// Marks every process of a job, the launcher's own included.
const MARK: &str = "TEST_LEFTOVERS";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Finalize,
    Error,
    Abort,
    Killed,
    /// While the other rank is stopped.
    CtrlC,
    KilledLauncher,
    /// Each rank runs under a wrapper that leaves the launcher's process group.
    KilledLauncherOfWrappers,
}

fn launcher() -> Pid {
    // SAFETY: the launcher leaves this descriptor open in every rank.
    let socket =
        unsafe { BorrowedFd::borrow_raw(std::env::var("PMI_FD").unwrap().parse().unwrap()) };
    rustix::net::sockopt::socket_peercred(socket).unwrap().pid
}

fn names_in(folder: &str) -> impl Iterator<Item = String> {
    std::fs::read_dir(folder)
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
}

fn files_of(process: &str) -> usize {
    names_in("/dev/shm").filter(|name| name.starts_with(&format!("{process}:"))).count()
}

fn end(me: Rank, ending: Ending) {
    let (window, other) = (Window::allocate(&me, 8).unwrap(), me.process_of(1));
    window.fetch_op(1_u64, me.next(), 0, Op::Sum).unwrap();
    let own = std::process::id().to_string();
    assert_ne!(files_of(&own), 0, "the provider's file has another name");
    println!("process {own}");
    // A child that nobody waits for.
    std::mem::forget(testkit::command("sleep").arg("100").spawn().unwrap());
    let forwarded = || std::fs::read_to_string(format!("/proc/{}/fd/1", launcher())).unwrap();
    eventually(|| forwarded().matches("process ").count() == 2);
    me.barrier().unwrap();
    match (ending, me.rank()) {
        (Ending::Finalize, _) => return me.job.finalize().unwrap(),
        (_, 1) => {}
        (Ending::Error, _) => std::process::exit(3),
        (Ending::Abort, _) => std::process::abort(),
        (Ending::Killed, _) => die(),
        (Ending::CtrlC, _) => {
            stop(other);
            kill_process(launcher(), Signal::INT).unwrap();
        }
        _ => kill_process(launcher(), Signal::KILL).unwrap(),
    }
    std::thread::sleep(Duration::from_secs(100));
}

/// One after another, since any launcher removes the files of the dead.
#[test]
fn no_ending_leaves_a_process_or_a_file() {
    use Ending::*;
    for ending in [Finalize, Error, Abort, Killed, CtrlC, KilledLauncher, KilledLauncherOfWrappers]
    {
        let mark = format!("{}-{ending:?}", std::process::id());
        // Background jobs ignore Ctrl-C, and their children inherit that.
        let job = job(2).with(SHM).env(MARK, &mark).wrapper(["env", "--default-signal"]);
        let job = match ending {
            CtrlC => job.keep_going(),
            KilledLauncherOfWrappers => job.wrapper(["timeout", "100"]),
            _ => job,
        };
        let job = job.deadline(Duration::from_secs(60));
        let Some(outcome) = job.outcome(|| end(Rank::join(), ending)) else { continue };
        assert_eq!(outcome.status.success(), ending == Finalize, "{outcome}");

        let ranks: Vec<_> =
            outcome.stdout.lines().filter_map(|line| line.strip_prefix("process ")).collect();
        assert_eq!(ranks.len(), 2, "{outcome}");
        let is_marked = |process: &String| {
            let environment = std::fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
            String::from_utf8_lossy(&environment).contains(&format!("{MARK}={mark}\0"))
        };
        let is_clean = || {
            !names_in("/proc").any(|process| is_marked(&process))
                && ranks.iter().all(|rank| matches!(gauges::state_of(rank), None | Some('Z')))
                && ranks.iter().all(|rank| files_of(rank) == 0)
        };
        // A launcher that lives cleans up before it exits.
        match ending {
            KilledLauncher | KilledLauncherOfWrappers => eventually(is_clean),
            _ => assert!(is_clean(), "{ending:?}: {outcome}"),
        }
    }
}
