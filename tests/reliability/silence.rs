//! A silent host is given up at the deadline. A silent rank on a host that answers never is.

use std::time::{Duration, Instant};

use rustix::process::Pid;
use sateen::{Comparison, Context, Op, Window, WindowOptions};
use testkit::harm::{resume, stop};
use testkit::rank::{Rank, assert_same, contents, dense, refused};
use testkit::settings::{MANUAL, RINGS, SHM, TCP};
use testkit::{Lack, command, finish, job, set_link, side_by_side, skip};

use crate::harm::{names, until_failure};

const DEADLINE: (&str, &str) = ("SATEEN_TIMEOUT_SECONDS", "2");
/// Well beyond the deadline, and beyond the time for which a link may be stuck.
const ABSENCE: Duration = Duration::from_secs(5);
/// More than the sockets and the credits hold.
const BYTES: usize = 16 << 20;

fn two_hosts() -> testkit::Launch {
    job(2).with(&[TCP[0], DEADLINE]).hosts(2)
}

/// With `watched`, rank 1 waits long enough to have a keepalive connection before the cut.
fn cut_during_transfers(job: testkit::Launch, watched: bool) {
    let outcome = job.run(|| {
        let me = Rank::join();
        let (window, all) = (Window::allocate(&me, BYTES).unwrap(), dense::<u8>(BYTES));
        let (data, other) = (vec![1_u8; BYTES], me.next());
        if me.rank() == 1 {
            window.local().wait_until(0, Comparison::Equal, 1_u8).unwrap();
            set_link("eth0", "down");
        } else if watched {
            std::thread::sleep(Duration::from_millis(300));
        }
        let began = Instant::now();
        let outcome = until_failure(|| window.put(&data, other, 0, &all));
        println!("measured: rank {} noticed the cut after {:.1?}", me.rank(), began.elapsed());
        refused(outcome.clone(), sateen::ErrorKind::PeerFailed, &["SATEEN_TIMEOUT_SECONDS"]);
        names(other, outcome);
        names(other, me.barrier());
    });
    crate::harm::show_figures(outcome);
}

/// The link is down for longer than a failed search for a neighbour takes.
fn flap(job: testkit::Launch) {
    job.env(DEADLINE.0, "60").run_as_rank(|me| {
        let window = Window::allocate(me, 8).unwrap();
        me.barrier().unwrap();
        std::thread::scope(|threads| {
            if me.rank() == 1 {
                set_link("eth0", "down");
                threads.spawn(|| (std::thread::sleep(ABSENCE * 2 / 3), set_link("eth0", "up")));
            }
            if me.rank() == 0 {
                std::thread::sleep(ABSENCE / 10);
            }
            // One connection is made during the outage.
            for handle in [&window.on(&Context::new(me).unwrap()).unwrap(), &window] {
                handle.fetch_op(1_u64, me.next(), 0, Op::Sum).unwrap();
            }
            assert_eq!(me.settled::<u64>(&window), [2]);
        });
    });
}

/// Once the ranks are connected, `receiver` shrinks its MTU, and the link drops longer packets for it.
fn lose_long_packets(receiver: usize) {
    let me = Rank::join();
    let window = Window::allocate(&me, 1 << 16).unwrap();
    // A virtual link passes a packet of any length that is still to be cut into segments.
    let change = if me.rank() == receiver { ["mtu", "1000"] } else { ["gso_max_segs", "1"] };
    finish(command("ip").args(["link", "set", "eth0"]).args(change)).success();
    me.barrier().unwrap();
    let (mut data, all) = (vec![0_u8; 1 << 16], dense::<u8>(1 << 16));
    let outcome = match (me.rank(), receiver) {
        (0, 0) => window.get(&mut data, 1, 0, &all),
        (0, _) => window.put(&data, 1, 0, &all).and_then(|()| window.flush_all()),
        _ => window.local().wait_until(0, Comparison::Equal, 1_u8).map(drop),
    };
    match me.rank() == receiver {
        true => names(me.next(), outcome),
        false => {
            _ = refused(outcome, sateen::ErrorKind::Fabric, &[&format!("rank {receiver},"), "MTU"])
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Absence {
    Stopped,
    Traced,
    /// With no progress thread to answer for it.
    Computing,
    /// Half way through the job's last barrier.
    StoppedInFinalize,
}

/// Holds every thread of `process`, as a debugger does, during `meanwhile`.
fn in_a_debugger(process: Pid, meanwhile: impl FnOnce()) {
    let entries = std::fs::read_dir(format!("/proc/{process}/task")).unwrap();
    let threads: Vec<i32> = entries
        .map(|entry| entry.unwrap().file_name().to_str().unwrap().parse().unwrap())
        .collect();
    // SAFETY: these requests read and write no memory.
    let ask =
        |request, thread: i32| unsafe { libc::ptrace(request, thread, 0_usize, 0_usize) == 0 };
    for &thread in &threads {
        if !(ask(libc::PTRACE_SEIZE, thread) && ask(libc::PTRACE_INTERRUPT, thread)) {
            skip(Lack::Kernel, "this process may not trace another");
            break;
        }
        // SAFETY: the status is not asked for.
        unsafe { libc::waitpid(thread, std::ptr::null_mut(), libc::__WALL) };
    }
    meanwhile();
    threads.iter().for_each(|&thread| _ = ask(libc::PTRACE_DETACH, thread));
}

/// Rank 0 fills every buffer on the way to rank 1, on an old connection and on a new one.
fn awaits(job: testkit::Launch, absence: Absence) {
    job.with(&[DEADLINE])
        .with(if absence == Absence::Computing { &[MANUAL] } else { &[] })
        .run_as_rank(|me| {
            let window = WindowOptions::new().adopt(me, vec![5_u8; 2 * BYTES]).unwrap();
            let (peer, ones, all) = (me.process_of(1), vec![1_u8; BYTES], dense::<u8>(BYTES));
            let fresh = window.on(&Context::new(me).unwrap()).unwrap();
            me.barrier().unwrap();
            std::thread::scope(|threads| {
                let send_meanwhile = || {
                    threads.spawn(|| window.put(&ones, 1, 0, &all).unwrap());
                    threads.spawn(|| fresh.accumulate(&ones, 1, BYTES, &all, Op::Sum).unwrap());
                    std::thread::sleep(ABSENCE);
                };
                match (me.rank(), absence) {
                    (0, Absence::Stopped) => drop((stop(peer), send_meanwhile(), resume(peer))),
                    (0, Absence::Traced) => in_a_debugger(peer, send_meanwhile),
                    (0, Absence::Computing) => send_meanwhile(),
                    (_, Absence::Computing) => std::thread::sleep(ABSENCE),
                    _ => {}
                }
            });
            window.flush_all().and(fresh.flush_all()).and(me.barrier()).unwrap();
            if me.rank() == 1 {
                assert_same(
                    &contents::<u8>(&window),
                    &[ones, vec![6; BYTES]].concat(),
                    "the window",
                );
            }
        });
}

fn awaits_in_finalize(job: testkit::Launch) {
    job.with(&[DEADLINE]).run(|| {
        let me = Rank::join();
        let peer = me.process_of(1);
        std::thread::scope(|threads| {
            if me.rank() == 0 {
                std::thread::sleep(ABSENCE / 10);
                stop(peer);
                threads.spawn(|| (std::thread::sleep(ABSENCE), resume(peer)));
            }
            me.job.finalize().unwrap();
        });
    });
}

#[test]
fn a_cut_link_is_an_error_on_both_sides_and_a_short_outage_is_not() {
    side_by_side([Some(true), Some(false), None], |watched| match watched {
        Some(watched) => cut_during_transfers(two_hosts(), watched),
        None => flap(two_hosts()),
    });
}

#[test]
fn a_link_that_drops_long_packets_is_an_error_on_both_sides() {
    side_by_side([0, 1], |receiver| two_hosts().run(|| lose_long_packets(receiver)));
}

#[test]
fn a_stopped_traced_or_computing_rank_is_awaited_past_the_deadline() {
    use Absence::*;
    let far = [Stopped, Traced, Computing, StoppedInFinalize].map(|absence| (two_hosts(), absence));
    let near =
        [(job(2).with(RINGS), Traced), (job(2).over_tcp(), Stopped), (job(2).with(SHM), Stopped)];
    side_by_side(far.into_iter().chain(near), |(job, absence)| match absence {
        StoppedInFinalize => awaits_in_finalize(job),
        _ => awaits(job, absence),
    });
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_a_cut_link_is_an_error_at_the_default_deadline() {
    let job = || job(2).with(&TCP[..1]).hosts(2);
    side_by_side([true, false], |watched| cut_during_transfers(job(), watched));
}

/// TCP tries again after about 26 s and 53 s, and rank 1 answers pings in between.
#[test]
#[ignore = "long; run by make soak"]
fn soak_an_outage_just_short_of_the_deadline_is_no_error() {
    job(2).with(&TCP[..1]).hosts(2).deadline(crate::harm::SOAK_DEADLINE).run_as_rank(|me| {
        let window = Window::allocate(me, 8).unwrap();
        let add = || window.fetch_op(1_u64, 1, 0, Op::Sum).unwrap();
        let neighbour = |change: &str, to: &[&str]| {
            let entry = ["neighbour", change, "10.77.0.2", "dev", "eth0"];
            finish(command("ip").args(entry).args(to)).success();
        };
        if me.rank() == 0 {
            add();
            // Unlike a link that is down, this tells the kernel nothing.
            neighbour("replace", &["lladdr", "02:00:00:00:00:01"]);
            std::thread::scope(|threads| {
                threads.spawn(|| {
                    (std::thread::sleep(Duration::from_secs(28)), neighbour("delete", &[]))
                });
                add();
            });
        } else {
            // It must not wait for rank 0 meanwhile: its watch would date from before the outage.
            std::thread::sleep(Duration::from_secs(30));
        }
        assert_eq!(me.settled::<u64>(&window), [2 * me.rank() as u64]);
    });
}
