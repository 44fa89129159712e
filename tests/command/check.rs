//! `sateen check`, on healthy hosts and on one that `faulty_host.c` spoils.

use testkit::{compile_preload, needs_hosts, sateen_command};

use super::*;

const QUICK: [&str; 3] = ["check", "--milliseconds", "1"];
const JSON: [&str; 4] = ["check", "--milliseconds", "1", "--json"];
const BETWEEN: &str = "between hosts";
const WITHIN: &str = "within a host";

/// Runs the command on `job`'s ranks, spread over network namespaces.
fn across(job: testkit::Launch, hosts: usize, arguments: &[&str]) -> Option<Outcome> {
    needs_hosts().then(|| job.hosts(hosts).env(TCP.0, TCP.1).program(sateen_command(), arguments))
}

/// A job whose rank 1 has this fault.
fn faulty(ranks: usize, fault: &str) -> testkit::Launch {
    let shim = compile_preload("tests/command/faulty_host.c");
    job(ranks).wrapper(["env", &format!("LD_PRELOAD={}", shim.display())]).env("TEST_FAULT", fault)
}

/// The name of a namespace, from 1.
fn host(number: usize) -> String {
    format!("{}#{number}", rustix::system::uname().nodename().to_string_lossy())
}

/// Panics unless each check was right in `scope`, and had operations on its path.
#[track_caller]
fn assert_ran(job: &Value, scope: &str, checks: &[(&str, &str)]) {
    for &(check, path) in checks {
        let found = rows(&job["checks"], &[("check", check), ("scope", scope)]);
        let took = |row: &Value| path.is_empty() || row["operations"][path].as_u64() > Some(0);
        assert!(matches!(found[..], [row] if took(row) && row["wrong"] == 0), "{check}: {job:#}");
    }
}

const ON_SHARED_MEMORY: &[(&str, &str)] = &[
    ("collectives", ""),
    ("forest exchanges", ""),
    ("puts and gets", "direct"),
    ("accumulates", "direct"),
    ("signals", "direct"),
    ("atomics", "direct"),
    ("lock-free atomics", "direct"),
    ("caller's memory", "rings"),
    ("freed and re-made windows", "direct"),
];

const ON_THE_PROVIDER: &[(&str, &str)] = &[
    ("collectives", ""),
    ("forest exchanges", ""),
    ("puts and gets", "native"),
    ("accumulates", "packed"),
    ("signals", "native"),
    ("atomics", "packed"),
    ("lock-free atomics", "packed"),
    ("caller's memory", "native"),
    ("freed and re-made windows", "native"),
    ("forced native, small", "native"),
    ("forced native, large", "native"),
    ("forced packed", "packed"),
];

#[test]
fn alone_it_checks_shared_memory_and_then_the_provider() {
    let settings = [
        ("SATEEN_PROVIDER", "shm"),
        ("SATEEN_PATH", "auto"),
        ("FI_PSM2_UUID", "1234"),
        ("FI_UNIVERSE_SIZE", "16"),
    ];
    let report = parsed(&sateen(&settings, &JSON).success());
    let [shared, provider] = &report["jobs"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!(report["passed"], true);
    assert_ran(shared, WITHIN, ON_SHARED_MEMORY);
    assert_ran(provider, WITHIN, ON_THE_PROVIDER);
    assert_ran(provider, WITHIN, &[("provider atomics", "provider-atomic")]);

    let (kind, info) = (&provider["kinds"][0], parsed(&sateen(&settings, &["info", "--json"])));
    assert_eq!(kind["libfabric"], json!([info["libfabric"]["version"]]));
    assert_eq!(kind["provider"], json!(["shm"]));
    let shown = [
        "FI_PSM2_UUID=(hidden)",
        "FI_UNIVERSE_SIZE=16",
        "SATEEN_PROVIDER=shm",
        "SATEEN_SHARED_MEMORY=off",
    ];
    assert_eq!(kind["settings"], json!(shown));
}

#[test]
fn without_libfabric_it_checks_shared_memory_and_says_so() {
    let outcome = sateen(&[NO_FABRIC], &QUICK).success();
    assert!(outcome.stderr.contains("checking shared memory alone"), "{outcome}");
    assert_shows(&outcome, &["provider none"]);
    assert_shows(&outcome, &["forced packed -"]);
    assert!(outcome.stdout.contains("No provider atomics: "), "{outcome}");
    assert_eq!(outcome.stdout.matches("Passed").count(), 1, "{outcome}");
    sateen(&[NO_FABRIC, TCP], &QUICK).failure("libfabric");
}

#[test]
fn every_path_runs_between_and_within_hosts_of_unequal_size() {
    // The last host differs from the others.
    let script = r#"[ "$PMI_RANK" != 4 ] || ulimit -l 64; exec "$@""#;
    let Some(outcome) = across(job(5).shell(script), 3, &JSON) else {
        return;
    };
    let job = &parsed(&outcome.success())["jobs"][0];
    assert_eq!([&job["ranks"], &job["hosts"]], [5, 3]);
    assert_ran(job, BETWEEN, ON_THE_PROVIDER);
    assert_ran(job, WITHIN, ON_SHARED_MEMORY);
    assert_ran(job, "within a rank", &[("puts and gets", "direct")]);

    let [usual, odd] = &job["kinds"].as_array().unwrap()[..] else { panic!("{job:#}") };
    assert_eq!([&usual["hosts"], &odd["hosts"]], [&json!([host(1), host(2)]), &json!([host(3)])]);
    assert_eq!(odd["locked_memory"], json!(["64 KiB"]));
    assert!(usual["adapters"][0].as_str().unwrap().contains("eth0"), "{usual}");
    let links = job["speeds"]["links"].as_array().unwrap();
    assert_eq!(links.len(), 3 + 2, "{job:#}");
    assert!(links.iter().all(|link| link["bytes_per_second"].as_f64() > Some(0.0)), "{job:#}");
}

#[test]
fn it_runs_under_srun() {
    let Some(srun) = testkit::launchers::slurm(3, "pmi2") else { return };
    let outcome = srun.over_tcp().program(sateen_command(), &QUICK).success();
    assert!(outcome.stdout.starts_with("3 ranks on 1 host\n"), "{outcome}");
    assert_shows(&outcome, &["provider tcp"]);
    assert_shows(&outcome, &["forced native, large ok native 18", "forced packed ok packed 48"]);
    assert!(outcome.stdout.contains("\nPassed: "), "{outcome}");
}

#[test]
fn wrong_data_are_reported_with_their_path_and_hosts() {
    let Some(outcome) = across(faulty(3, "flip"), 3, &QUICK) else { return };
    let route = format!("by the native path, from {} (rank 1) to {} (rank 2): ", host(2), host(3));
    let outcome =
        outcome.failure(&format!("wrong data: puts and gets: a get of a large block {route}"));
    assert_eq!(outcome.status.code(), Some(1), "{outcome}");
    assert_shows(&outcome, &["collectives WRONG ok", "forest exchanges WRONG ok"]);
    assert_shows(&outcome, &["forced native, small ok native 30 -"]);
    assert_shows(
        &outcome,
        &["forced native, large WRONG native 18 -", "forced packed WRONG packed 48 -"],
    );
    assert!(outcome.stdout.contains("\nFAILED: "), "{outcome}");
}

#[test]
fn the_slowest_host_is_named() {
    let Some(outcome) = across(faulty(4, "slow"), 4, &JSON) else { return };
    let speeds = &parsed(&outcome.success())["jobs"][0]["speeds"];
    let bandwidth = rows(&speeds["summary"], &[("scope", BETWEEN), ("figure", "bandwidth")])[0];
    let slowest = &bandwidth["slowest_host"];
    assert!(slowest["host"] == host(2) && slowest["value"].as_f64() < Some(11e6), "{speeds:#}");
}

#[test]
fn a_failed_call_names_its_hosts() {
    let Some(outcome) = across(faulty(2, "kill").keep_going(), 2, &QUICK) else { return };
    let outcome = outcome.failure("sateen: failed call: ");
    assert!(outcome.stderr.contains(&format!("the peer is {} (rank 1)", host(2))), "{outcome}");
    assert_shows(&outcome, &["provider tcp"]);
}

#[test]
fn a_call_that_never_ends_is_given_up() {
    let job = faulty(2, "stop").env("SATEEN_TIMEOUT_SECONDS", "2");
    let Some(outcome) = across(job, 2, &QUICK) else { return };
    outcome.failure("sateen: no end after ").failure(&format!("{} (rank 0)", host(1)));
}
