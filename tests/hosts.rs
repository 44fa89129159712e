//! Jobs across hosts, which are network namespaces here; `support/hosts.sh` describes their network.

mod support;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use sateen::{Comparison, ErrorKind, Job, Layout, Level, Op, Path, Primitive, Window};
use support::job;

/// The addresses on which this process listens for TCP.
fn listening_addresses() -> BTreeSet<String> {
    let descriptors = std::fs::read_dir("/proc/self/fd").unwrap();
    let targets = descriptors.filter_map(|entry| std::fs::read_link(entry.ok()?.path()).ok());
    let own: Vec<_> = targets.map(|target| target.display().to_string()).collect();
    let tables =
        ["tcp", "tcp6"].map(|name| std::fs::read_to_string(format!("/proc/self/net/{name}")));
    let listener = |row: &str| {
        let fields: Vec<_> = row.split_whitespace().collect();
        if fields[3] != "0A" || !own.contains(&format!("socket:[{}]", fields[9])) {
            return None;
        }
        let (address, _port) = fields[1].split_once(':')?;
        let ipv4 = u32::from_str_radix(address, 16).ok().filter(|_| address.len() == 8);
        Some(ipv4.map_or(address.to_owned(), |raw| IpAddr::from(raw.to_ne_bytes()).to_string()))
    };
    tables.iter().flatten().flat_map(|table| table.lines()).filter_map(listener).collect()
}

/// Sets one of this rank's own host's interfaces down.
fn cut(interface: &str) {
    let mut ip = support::command("ip");
    support::execute(ip.args(["link", "set", interface, "down"]), Duration::from_secs(30))
        .success();
}

#[track_caller]
fn assert_names(error: sateen::Error, rank: usize) {
    assert_eq!((error.kind(), error.peer()), (ErrorKind::PeerFailed, Some(rank)), "{error}");
    assert!(error.to_string().contains(&format!("rank {rank}")), "{error}");
}

fn until_failure<T>(mut call: impl FnMut() -> sateen::Result<T>) -> sateen::Error {
    loop {
        match call() {
            Ok(_) => std::thread::sleep(Duration::from_millis(5)),
            Err(error) => return error,
        }
    }
}

#[test]
fn one_window_spans_shared_memory_and_the_fabric_and_loses_no_update() {
    const ROUNDS: i64 = 200;
    let newer =
        std::env::var_os("TEST_LIBFABRIC_2").map(|path| job(4).env("SATEEN_LIBFABRIC", path));
    if newer.is_none() {
        support::skip("TEST_LIBFABRIC_2 names no libfabric 2.x");
    }
    for job in [job(4)].into_iter().chain(newer) {
        job.hosts(2).run(|| {
            let job = Job::init().unwrap();
            let host = job.rank() / 2;
            assert_eq!(job.split_by(Level::Host).unwrap().world_rank(0).unwrap(), 2 * host);
            assert_eq!(listening_addresses(), [format!("10.77.0.{}", host + 1)].into());

            let window = Window::allocate(&job, 2 * 500 * 8).unwrap();
            let every_other = Layout::vector(Primitive::I64, 500, 1, 2).unwrap();
            for _ in 0..ROUNDS {
                for owner in [0, 3] {
                    window.accumulate(&[1_i64; 500], owner, 0, &every_other, Op::Sum).unwrap();
                    window.fetch_op(1_i64, owner, 0, Op::Sum).unwrap();
                }
            }
            let counters = job.counters();
            for path in [Path::Direct, Path::Packed] {
                assert_eq!(counters.operations(path), 2 * ROUNDS as u64, "{counters}");
            }
            for rank in 0..4 {
                assert_eq!(window.direct_pointer(rank).unwrap().is_some(), rank / 2 == host);
            }
            window.flush_all().unwrap();
            job.barrier().unwrap();

            let mut expected = [4 * ROUNDS, 0].repeat(500);
            expected[0] *= 2;
            for owner in [0, 3] {
                let mut sums = [0_i64; 1000];
                window
                    .get(&mut sums, owner, 0, &Layout::contiguous(Primitive::I64, 1000).unwrap())
                    .unwrap();
                assert_eq!(sums[..], expected);
            }
            window.free().unwrap();
            job.finalize().unwrap();
        });
    }
}

#[test]
fn collectives_and_long_transfers_cross_hosts_of_unequal_size() {
    job(5).hosts(3).run(|| {
        let job = Job::init().unwrap();
        assert_eq!(job.all_gather(&[job.rank()]).unwrap(), [0, 1, 2, 3, 4]);
        let leaders = job.leaders(Level::Host).unwrap();
        assert_eq!(leaders.map(|team| team.size()), job.rank().is_multiple_of(2).then_some(3));

        let bytes = 1 << 20;
        let window = Window::allocate(&job, bytes).unwrap();
        let whole = Layout::contiguous(Primitive::U8, bytes).unwrap();
        window
            .put(&vec![job.rank() as u8 + 1; bytes][..], (job.rank() + 2) % 5, 0, &whole)
            .unwrap();
        window.flush_all().unwrap();
        assert_eq!(job.counters().operations(Path::Native), 1);
        job.barrier().unwrap();
        let mut arrived = vec![0_u8; bytes];
        window.local().read(0, &mut arrived).unwrap();
        assert!(arrived == vec![(job.rank() as u8 + 3) % 5 + 1; bytes]);
        window.free().unwrap();
        job.finalize().unwrap();
    });
}

#[test]
fn the_setting_overrides_the_choice_of_interface() {
    job(2).hosts(2).env("SATEEN_INTERFACE", "eth1").run(|| {
        let job = Job::init().unwrap();
        assert_eq!(listening_addresses(), [format!("10.78.0.{}", job.rank() + 1)].into());
        cut("eth0");
        assert_eq!(job.all_gather(&[job.rank()]).unwrap(), [0, 1]);
        job.finalize().unwrap();
    });
}

#[test]
fn an_interface_that_cannot_work_is_refused_on_every_rank() {
    let cases = [
        ("ib7", "eth0 (10.77.0."),
        ("docker0", "cannot reach each other"),
        ("lo", "cannot reach each other"),
        // Only the first host has it.
        ("10.77.0.1", "SATEEN_INTERFACE=10.77.0.1"),
    ];
    for (interface, expected) in cases {
        job(2).hosts(2).env("SATEEN_INTERFACE", interface).run(|| {
            let error = Job::init().unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        });
    }
}

#[test]
fn a_job_on_one_host_listens_on_loopback_or_not_at_all() {
    for (job, expected) in [(job(2), None), (job(2).over_tcp(), Some("127.0.0.1".to_owned()))] {
        job.hosts(1).run(|| {
            let job = Job::init().unwrap();
            job.barrier().unwrap();
            assert_eq!(listening_addresses(), expected.into_iter().collect());
            job.finalize().unwrap();
        });
    }
}

#[test]
fn a_killed_rank_is_named_on_its_own_host_and_on_others() {
    let outcome = job(4).hosts(2).keep_going().outcome(|| {
        let job = Job::init().unwrap();
        let window = Window::allocate(&job, 8).unwrap();
        let others = job.split(Some((job.rank() == 3).into()), 0).unwrap().unwrap();
        match job.rank() {
            3 => {
                // Not before the others have left the collective calls above.
                window.local().wait_until(0, Comparison::Equal, 3_u64).unwrap();
                rustix::process::kill_process(
                    rustix::process::getpid(),
                    rustix::process::Signal::KILL,
                )
                .unwrap();
            }
            rank => {
                let error = window.fetch_op(1_u64, 3, 0, Op::Sum).and_then(|_| match rank {
                    0 => Err(until_failure(|| window.fetch::<u64>(3, 0))),
                    _ => window.local().wait_until(0, Comparison::Equal, 1_u64),
                });
                assert_names(error.unwrap_err(), 3);
                others.barrier().unwrap();
                println!("survived");
            }
        }
    });
    let Some(outcome) = outcome else { return };
    assert_eq!(outcome.stdout.matches("survived").count(), 3, "{outcome}");
    outcome.failure("rank 3 was killed by signal 9");
}

#[test]
fn a_cut_link_becomes_an_error_on_both_sides() {
    job(2).hosts(2).run(|| {
        let job = Job::init().unwrap();
        let window = Window::allocate(&job, 8).unwrap();
        let other = 1 - job.rank();
        if job.rank() == 1 {
            // The wait is long enough to make a lifeline; rank 0 has to make one after the cut.
            window.local().wait_until(0, Comparison::Equal, 1_u64).unwrap();
            cut("eth0");
        } else {
            std::thread::sleep(Duration::from_millis(300));
        }
        assert_names(until_failure(|| window.swap(1_u64, other, 0)), other);
        assert_names(job.barrier().unwrap_err(), other);
    });
}

#[test]
fn a_stopped_rank_on_another_host_is_awaited() {
    job(2).hosts(2).run(|| {
        let job = Job::init().unwrap();
        let window = Window::allocate(&job, 8).unwrap();
        if job.rank() == 1 {
            // Longer than a host may stay silent.
            let script = "kill -STOP $PPID; sleep 13; kill -CONT $PPID";
            support::execute(support::command("sh").args(["-c", script]), Duration::from_secs(60))
                .success();
            window.swap(1_u64, 0, 0).unwrap();
        } else {
            while window.local().test(0, Comparison::Equal, 1_u64).unwrap().is_none() {
                window.fetch::<u64>(1, 0).unwrap();
            }
        }
        window.free().unwrap();
        job.finalize().unwrap();
    });
}
