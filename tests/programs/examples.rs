//! The one-sided examples. Each checks its own data; these tests check that it got that far.

use testkit::{example, job};

/// The sorted lines that an example prints, over shared memory and over TCP.
fn outputs(name: &str, ranks: usize, arguments: &[&str]) -> [Vec<String>; 2] {
    [job(ranks), job(ranks).over_tcp()].map(|job| {
        let outcome = job.program(example(name), arguments).success();
        let mut lines: Vec<_> = outcome.stdout.lines().map(String::from).collect();
        lines.sort();
        lines
    })
}

#[test]
fn overlap_loses_no_update() {
    for lines in outputs("overlap", 3, &[]) {
        assert_eq!(lines, ["11.3, 102.4, 3.1, 24.3, 235.6, 6.1"]);
    }
    job(2).program(example("overlap"), &[]).failure("needs three ranks");
}

#[test]
fn column_reaches_the_neighbour() {
    for lines in outputs("column", 3, &[]) {
        let expected = [
            "rank 0 got [200.0, 204.0, 208.0, 212.0] from rank 2",
            "rank 1 got [0.0, 4.0, 8.0, 12.0] from rank 0",
            "rank 2 got [100.0, 104.0, 108.0, 112.0] from rank 1",
        ];
        assert_eq!(lines, expected);
    }
}

#[test]
fn column_fits_in_twenty_lines() {
    assert!(include_str!("../../examples/column.rs").lines().count() <= 20);
}

#[test]
fn transpose_is_right_with_uneven_and_empty_shares() {
    for (ranks, order) in [(1, "7"), (3, "401"), (4, "2")] {
        for lines in outputs("transpose", ranks, &[order]) {
            let start = format!("transposed {order} × {order} on {ranks} ranks, every entry right");
            assert!(lines.len() == 1 && lines[0].starts_with(&start), "{lines:?}");
        }
    }
    job(1).program(example("transpose"), &["many"]).failure("is a number");
}

#[test]
fn symmetric_heap_delivers_before_its_signals() {
    for lines in outputs("symmetric_heap", 4, &[]) {
        let line = |rank| format!("rank {rank} has the right column from each of 4 ranks");
        assert_eq!(lines, [0, 1, 2, 3].map(line));
    }
}

#[test]
fn work_stealing_runs_each_task_once() {
    for lines in outputs("work_stealing", 3, &[]) {
        let start = "78498 primes below a million; each of 100 tasks ran once";
        assert!(lines.len() == 1 && lines[0].starts_with(start), "{lines:?}");
    }
}

#[test]
fn particles_reach_their_owners() {
    for lines in [1, 4].into_iter().flat_map(|ranks| outputs("particles", ranks, &[])) {
        assert_eq!(lines, ["20000 particles are with their owners after 40 steps"]);
    }
}
