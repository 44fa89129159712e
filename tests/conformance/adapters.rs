//! Which adapter a job takes, what it says when that is a slow one, and what it registers there.

use sateen::{
    Atomicity, Counters, ErrorKind, Job, Layout, Op, Path, Primitive::U8, Source, Window,
};
use testkit::adapters::Adapters;
use testkit::rank::{assert_same, dense, refused};
use testkit::settings::{NATIVE, Settings};
use testkit::{Outcome, side_by_side};

use crate::paths::takes;

/// libfabric 1.17 does not know its speed.
const FAST: &str = "mlx5_1 (eth1";
const SLOW: &str = "mlx5_0 (eth0, 25 Gb/s)";
const QUICK: (&str, &str) = ("SATEEN_TIMEOUT_SECONDS", "2");

/// Runs a job that moves data and says where. It must take `adapter`, and warn once if with `words`.
#[track_caller]
fn takes_adapter(job: testkit::Launch, adapter: &str, words: &[&str]) {
    let ranks = job.ranks();
    let outcome = job.run_as_rank(|me| {
        let window = me.window_of(&[0_u64]);
        window.put(&[7_u64], me.next(), 0, &dense::<u64>(1)).unwrap();
        assert_eq!(me.settled::<u64>(&window), [7]);
        println!("took {} on {}", me.provider().unwrap(), me.adapter().unwrap());
    });
    let Some(outcome) = outcome else { return };
    let took = match adapter {
        "tcp" => "took tcp on ".into(),
        _ => format!("took verbs;ofi_rxm on {adapter}"),
    };
    assert_eq!(outcome.stdout.matches(&took).count(), ranks, "{outcome}");
    warns(&outcome, words);
}

#[track_caller]
fn warns(outcome: &Outcome, words: &[&str]) {
    assert_eq!(outcome.stderr.lines().count(), usize::from(!words.is_empty()), "{outcome}");
    assert!(words.iter().all(|word| outcome.stderr.contains(word)), "{words:?}\n{outcome}");
}

#[test]
fn a_job_takes_the_fastest_adapter_or_the_named_one_in_silence() {
    let Some(adapters) = Adapters::new() else { return };
    let cases = [
        (2, "", FAST),
        (2, "eth0", SLOW),
        (2, "mlx5_0", SLOW),
        (2, " mlx5_0:1", SLOW),
        (1, "10.77.0.1", SLOW),
    ];
    side_by_side(cases, |(hosts, name, adapter)| {
        takes_adapter(adapters.job(3, hosts).env("SATEEN_INTERFACE", name), adapter, &[]);
    });
    takes_adapter(adapters.job(2, 2).env("SATEEN_PROVIDER", "tcp"), "tcp", &[]);
}

#[test]
fn a_job_falls_back_to_the_next_adapter_and_then_to_tcp_with_one_warning() {
    let Some(adapters) = Adapters::new() else { return };
    let cases: [(Settings, _, &[_]); 7] = [
        (&[("SOFTVERBS_DEAD", "2")], SLOW, &["runs on mlx5_0", "mlx5_1", "no connection"]),
        (&[("SOFTVERBS_CLOSED", "2")], SLOW, &["runs on mlx5_0", "mlx5_1", "cannot open"]),
        (&[("SOFTVERBS_DEAD", "3")], "tcp", &["runs on TCP", "no connection", "SATEEN_INTERFACE"]),
        (&[("SOFTVERBS_CLOSED", "3")], "tcp", &["runs on TCP", "cannot open", "SATEEN_PROVIDER"]),
        (&[("SOFTVERBS_CLOSED", "3"), ("SATEEN_LOG", "off")], "tcp", &[]),
        (&[("SOFTVERBS_MEMLOCK", "1000000")], "tcp", &["runs on TCP", "`ulimit -l`"]),
        (&[("SATEEN_INTERFACE", "lo")], "tcp", &["runs on TCP", "SATEEN_INTERFACE=lo"]),
    ];
    side_by_side(cases, |(settings, adapter, words)| {
        let hosts = if settings[0].1 == "lo" { 1 } else { 2 };
        takes_adapter(adapters.job(2, hosts).with(&[QUICK]).with(settings), adapter, words);
    });
}

#[test]
fn a_wish_that_cannot_be_met_is_refused_with_its_cause() {
    let Some(adapters) = Adapters::new() else { return };
    let job = adapters.job(2, 2).env("SATEEN_PROVIDER", "verbs").env("SOFTVERBS_CLOSED", "3");
    job.run(|| _ = refused(Job::init(), ErrorKind::Fabric, &["mlx5_1", "cannot open"]));
    let job = adapters.job(2, 2).env("SATEEN_INTERFACE", "mlx5_7");
    job.run(|| _ = refused(Job::init(), ErrorKind::Setting, &["mlx5_7", "eth0 (10.77.", FAST]));
}

/// Shows each rank a kernel with two adapters whose links are up, `mlx5_N` on NUMA node `N`.
const DESCRIBE_ADAPTERS: &str = r#"mount -t tmpfs adapters /sys/class && for n in 0 1; do
    at=/sys/class/infiniband/mlx5_$n; mkdir -p $at/device $at/ports/1
    echo '200 Gb/sec (4X HDR)' > $at/ports/1/rate
    echo $n > $at/device/numa_node; echo '4: ACTIVE' > $at/ports/1/state
done && exec "$@""#;

#[test]
fn among_equal_adapters_a_rank_takes_the_nearest() {
    let Some(adapters) = Adapters::new() else { return };
    side_by_side([0, 1], |node| {
        let job = adapters.job(2, 2).shell(DESCRIBE_ADAPTERS).env("SOFTVERBS_EQUAL", "1");
        let nearest = format!("mlx5_{node} (eth{node}, 200 Gb/s)");
        takes_adapter(job.env("SATEEN_TOPOLOGY", node.to_string()), &nearest, &[]);
    });
}

#[test]
fn an_adapter_that_libfabric_does_not_offer_is_named() {
    let job = testkit::job(2).hosts(2).shell(DESCRIBE_ADAPTERS);
    let job = job.env("SATEEN_SHARED_MEMORY", "off").env("FI_PROVIDER", "^verbs");
    takes_adapter(job, "tcp", &["runs on TCP", "no provider for mlx5_0", "ibverbs-providers"]);
}

#[test]
fn a_window_that_cannot_be_pinned_goes_packed_with_one_warning() {
    const BYTES: usize = 80 << 20;
    let Some(adapters) = Adapters::new() else { return };
    let job = adapters.job(2, 2).env("SOFTVERBS_MEMLOCK", BYTES.to_string());
    let outcome = job.run_as_rank(|me| {
        let data = vec![3_u8; 1 << 20];
        for _ in 0..2 {
            let (window, all) = (Window::allocate(me, BYTES).unwrap(), dense::<u8>(data.len()));
            takes(me, Path::Packed, data.len(), || window.put(&data, me.next(), 0, &all).unwrap());
            assert_same(&me.settled::<u8>(&window)[..data.len()], &data, "the window");
            window.free().unwrap();
        }
    });
    if let Some(outcome) = outcome {
        warns(&outcome, &["goes without RDMA", "`ulimit -l`"]);
    }
}

/// With the provider's cache, and without: then each of the ten puts registers once.
#[test]
fn a_patch_is_registered_once_and_not_row_by_row() {
    const ROWS: usize = 2048;
    const ROW: usize = 4096;
    let Some(adapters) = Adapters::new() else { return };
    side_by_side(["1024", "0"], |cache| {
        let settings = [NATIVE, ("SOFTVERBS_LOG", "1"), ("FI_MR_CACHE_MAX_COUNT", cache)];
        let job = adapters.job(2, 2).with(&settings);
        let outcome = job.run_as_rank(|me| {
            let source = vec![1_u8; 2 * ROWS * ROW];
            let window = Window::allocate(me, source.len()).unwrap();
            let rows = Layout::vector(U8, ROWS, ROW, 2 * ROW as i64).unwrap();
            for _ in (0..10).filter(|_| me.rank() == 0) {
                takes(me, Path::Native, ROWS * ROW, || {
                    window.put(Source::new(&source, &rows), 1, 0, &rows).unwrap();
                });
            }
        });
        let Some(outcome) = outcome else { return };
        let counts = outcome.stderr.split(", ").filter_map(|it| it.strip_suffix(" registrations"));
        let counts: Vec<usize> = counts.map(|count| count.parse().unwrap()).collect();
        assert!(counts.len() == 2 && counts.iter().all(|&count| count < 50), "{outcome}");
    });
}

/// Longer ones get stuck on Soft-RoCE within seconds, where the answer can overtake the send's completion.
#[test]
fn the_providers_atomics_are_short_enough_to_be_sent_inline() {
    let Some(adapters) = Adapters::new() else { return };
    adapters.job(2, 2).run_as_rank(|me| {
        let window = me.allocate_with(Atomicity::Provider, 9600);
        let add = || {
            window.accumulate(&[1_u64; 1200], me.next(), 0, &dense::<u64>(1200), Op::Sum).unwrap()
        };
        assert_eq!(me.spends(Counters::provider_operations, add), 100);
        assert_eq!(me.settled::<u64>(&window), [1; 1200]);
    });
}
