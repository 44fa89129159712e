//! Ranks of one machine that may not open each other's files: a container for each, or a program
//! that is not dumpable.

use std::time::{Duration, Instant};

use rustix::process::{DumpableBehavior, Pid, Signal, getpid, kill_process, set_dumpable_behavior};
use sateen::{Job, Layout, Level, Path, Primitive, Window, WindowOptions};
use testkit::harm::{await_stop, die, resume, stop};
use testkit::{Lack, command, finish, job, skip};

const USER: &[&str] = &["unshare", "--map-root-user"];
/// The shell is the namespace's first process, which could not be sent a signal from within.
const PID: &[&str] =
    &["unshare", "-rpf", "--mount-proc", "--kill-child", "sh", "-c", "\"$@\"; exit", "sh"];
const WARNING: &str = "sateen: warning: ranks 0 and 2 run on one machine but share no memory";

/// Jobs with a user namespace for each rank, and with a pid namespace too.
fn contained(ranks: usize) -> impl Iterator<Item = testkit::Launch> {
    let allowed = |words: &&[&str]| {
        let mut probe = command(words[0]);
        let allowed = finish(probe.args(&words[1..]).arg("true"));
        if !allowed.status.success() {
            skip(Lack::Kernel, format_args!("cannot run under {words:?} here"));
        }
        allowed.status.success()
    };
    [USER, PID].into_iter().filter(allowed).map(move |words| job(ranks).wrapper(words))
}

fn serves_files() -> bool {
    let name = |task: std::fs::DirEntry| std::fs::read_to_string(task.path().join("comm"));
    let mut tasks = std::fs::read_dir("/proc/self/task").unwrap();
    tasks.any(|task| name(task.unwrap()).is_ok_and(|name| name == "sateen-files\n"))
}

/// Rank 0 makes no call until the others have written to its piece and woken it.
fn share_memory_while_the_owner_computes() {
    let job = Job::init().unwrap();
    assert!(serves_files());
    assert_eq!(job.split_by(Level::Host).unwrap().size(), job.size());
    assert!(testkit::gauges::listeners().is_empty());
    let window = Window::allocate(&job, 8 * job.size()).unwrap();
    let word = Layout::contiguous(Primitive::U64, 1).unwrap();
    window.put(&[7_u64], 0, 8 * job.rank(), &word).unwrap();
    window.flush_all().unwrap();
    assert_eq!(job.counters().operations(Path::Direct), 1);
    let (began, mut words) = (Instant::now(), vec![0_u64; job.size()]);
    while job.rank() == 0 && words.contains(&0) {
        assert!(began.elapsed() < Duration::from_secs(60));
        window.local().read(0, &mut words).unwrap();
    }
    window.free().unwrap();
    // The team outlives the job.
    let _team = job.split_by(Level::Host).unwrap();
    job.finalize().unwrap();
    // A thread that has been joined may stay listed for a moment.
    while serves_files() {
        assert!(began.elapsed() < Duration::from_secs(60));
    }
}

#[test]
fn a_container_for_each_rank_keeps_shared_memory_and_prints_nothing() {
    for job in contained(3) {
        for progress in ["thread", "manual"] {
            let job = job.clone().env("SATEEN_PROGRESS", progress);
            if let Some(outcome) = job.run(share_memory_while_the_owner_computes) {
                assert_eq!(outcome.stderr, "");
            }
        }
    }
}

#[test]
fn a_program_that_is_not_dumpable_keeps_shared_memory() {
    job(3).run(|| {
        // Root would open the files all the same.
        let mut capabilities = rustix::thread::capabilities(None).unwrap();
        capabilities.effective = rustix::thread::CapabilitySet::empty();
        rustix::thread::set_capabilities(None, capabilities).unwrap();
        set_dumpable_behavior(DumpableBehavior::NotDumpable).unwrap();
        share_memory_while_the_owner_computes();
    });
}

#[test]
fn an_ordinary_job_starts_no_file_server() {
    job(2).run_in_job(|_| assert!(!serves_files()));
}

#[test]
fn long_puts_reach_a_contained_rank_s_own_memory_while_it_sleeps() {
    const BYTES: usize = 1 << 20;
    for job in contained(2) {
        job.run_in_job(|job| {
            let window = WindowOptions::new().adopt(job, vec![0_u8; BYTES]).unwrap();
            if job.rank() == 0 {
                std::thread::sleep(Duration::from_millis(50));
                let whole = Layout::contiguous(Primitive::U8, BYTES).unwrap();
                window.put(&vec![9_u8; BYTES][..], 1, 0, &whole).unwrap();
                window.flush_all().unwrap();
            } else {
                std::thread::sleep(Duration::from_millis(300));
            }
            job.barrier().unwrap();
            let mut own = vec![1_u8; BYTES];
            window.local().read(0, &mut own).unwrap();
            assert!(own == vec![9 * job.rank() as u8; BYTES]);
            window.free().unwrap();
        });
    }
}

#[test]
fn a_contained_rank_that_is_late_is_awaited_and_one_that_is_killed_is_named() {
    for job in contained(2) {
        job.survive(1, || {
            let job = Job::init().unwrap();
            std::thread::sleep(Duration::from_millis(900 * job.rank() as u64));
            job.barrier().unwrap();
            if job.rank() == 1 {
                die();
            }
            assert_eq!(job.barrier().unwrap_err().peer(), Some(1));
        });
    }
}

#[test]
fn a_stopped_rank_that_has_offered_rings_holds_up_no_one_else() {
    // The ranks signal each other, so they stay in one pid namespace.
    for job in contained(3).take(1) {
        job.deadline(Duration::from_secs(40)).run_in_job(|job| {
            let pids = job.all_gather(&[getpid().as_raw_pid()]).unwrap();
            let pid = |rank: usize| Pid::from_raw(pids[rank]).unwrap();
            let window = WindowOptions::new().adopt(job, vec![0_u64; 1]).unwrap();
            let word = Layout::contiguous(Primitive::U64, 1).unwrap();
            // A channel that is open already, so that only the new context's rings are missing.
            window.get(&mut [0_u64], 0, 0, &word).unwrap();
            job.barrier().unwrap();
            if job.rank() == 1 {
                // Rank 2 needs rank 0 until it has left the barrier.
                let mut has_left = [0_u64];
                while has_left == [0] {
                    window.get(&mut has_left, 2, 0, &word).unwrap();
                }
                stop(pid(0));
                let context = sateen::Context::new(job).unwrap();
                let own = window.on(&context).unwrap();
                own.put(&[7_u64], 0, 0, &word).unwrap();
                kill_process(getpid(), Signal::STOP).unwrap();
                own.flush_all().unwrap();
            } else if job.rank() == 2 {
                window.local().write(0, &[1_u64]).unwrap();
                await_stop(pid(1));
                resume(pid(0));
                (0..20).for_each(|_| window.get(&mut [0_u64], 0, 0, &word).unwrap());
                resume(pid(1));
            }
            job.barrier().unwrap();
            let mut arrived = [0_u64];
            window.get(&mut arrived, 0, 0, &word).unwrap();
            assert_eq!(arrived, [7]);
            window.free().unwrap();
        });
    }
}

#[test]
fn a_machine_split_by_network_namespaces_is_reported_once() {
    let one_machine = r#"umount /proc/sys/kernel/random/boot_id; exec "$@""#;
    let split = job(4).hosts(2).shell(one_machine);
    let wished = split.clone().env("SATEEN_SHARED_MEMORY", "off");
    for (job, warnings) in [(split, 1), (wished, 0), (job(4).hosts(2), 0)] {
        if let Some(outcome) = job.run_in_job(|_| ()) {
            assert_eq!(outcome.stderr.matches(WARNING).count(), warnings, "{outcome}");
            assert_eq!(outcome.stderr.lines().count(), warnings);
        }
    }
}

/// The second all-gather begins with rank 0's ticket for its control block.
#[test]
fn a_ticket_as_it_crosses_the_network_opens_nothing() {
    use sateen_transport::shared::{Pages, SharedMemory};
    for job in contained(2).take(1) {
        job.run(|| {
            let mut launcher =
                sateen_transport::bootstrap::from_environment(Duration::MAX).unwrap();
            let mut told = Vec::new();
            let job =
                testkit::rank::job_through(&mut *launcher, |all| told.push(all.to_vec())).unwrap();
            let ticket = bytemuck::pod_read_unaligned(&told[1][..24]);
            let refusal = SharedMemory::open(&ticket, 64, Pages::Small).err().expect("it opened");
            assert!(refusal.to_string().contains("reset by peer"), "{refusal}");
            job.finalize().unwrap();
        });
    }
}
