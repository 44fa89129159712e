//! Jobs across hosts, which are network namespaces here; the testkit's `hosts.sh` describes their network.

use std::collections::BTreeSet;

use sateen::{Job, Layout, Level, Op, Path, Primitive, Window};
use testkit::job;

/// The addresses on which this process listens for TCP.
fn listening_addresses() -> BTreeSet<String> {
    testkit::gauges::listeners().iter().map(|address| address.ip().to_string()).collect()
}

#[test]
fn one_window_spans_shared_memory_and_the_fabric_and_loses_no_update() {
    const ROUNDS: i64 = 200;
    let newer = testkit::libfabric_2().map(|path| job(4).env("SATEEN_LIBFABRIC", path));
    for job in [job(4)].into_iter().chain(newer) {
        job.hosts(2).run_in_job(|job| {
            let host = job.rank() / 2;
            assert_eq!(job.split_by(Level::Host).unwrap().world_rank(0).unwrap(), 2 * host);
            assert_eq!(listening_addresses(), [format!("10.77.0.{}", host + 1)].into());

            let window = Window::allocate(job, 2 * 500 * 8).unwrap();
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
        });
    }
}

#[test]
fn collectives_and_long_transfers_cross_hosts_of_unequal_size() {
    job(5).hosts(3).run_in_job(|job| {
        assert_eq!(job.all_gather(&[job.rank()]).unwrap(), [0, 1, 2, 3, 4]);
        let leaders = job.leaders(Level::Host).unwrap();
        assert_eq!(leaders.map(|team| team.size()), job.rank().is_multiple_of(2).then_some(3));

        let bytes = 1 << 20;
        let window = Window::allocate(job, bytes).unwrap();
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
    });
}

#[test]
fn the_setting_overrides_the_choice_of_interface() {
    job(2).hosts(2).env("SATEEN_INTERFACE", "eth1").run_in_job(|job| {
        assert_eq!(listening_addresses(), [format!("10.78.0.{}", job.rank() + 1)].into());
        testkit::set_link("eth0", "down");
        assert_eq!(job.all_gather(&[job.rank()]).unwrap(), [0, 1]);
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
        job.hosts(1).run_in_job(|job| {
            job.barrier().unwrap();
            assert_eq!(listening_addresses(), expected.into_iter().collect());
        });
    }
}
