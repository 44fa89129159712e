//! The forest examples, which check their own results, give the same ones on 1 to 4 ranks.

use testkit::{Scratch, device_queue, example, job};

#[test]
fn poisson_converges_alike_on_any_ranks() {
    let solve = |launch: testkit::Launch| {
        launch.program(example("poisson"), &["--side", "64"]).success().stdout
    };
    let serial = solve(job(1));
    let rows = serial.lines().skip(1).map(|line| line.split_whitespace().collect::<Vec<_>>());
    let iterations: Vec<usize> = rows.map(|row| row[2].parse().unwrap()).collect();
    assert_eq!(iterations.len(), 3, "{serial}");
    assert!(iterations.iter().all(|&count| count <= iterations[0] + 1), "{serial}");
    for launch in [job(2), job(3), job(4), job(3).over_tcp()] {
        assert_eq!(solve(launch), serial);
    }
}

#[test]
fn poisson_on_a_device_gives_the_hosts_answer() {
    let (poisson, device) = (example("poisson"), device_queue().device().info().name.clone());
    let on_host = job(1).program(&poisson, &["--side", "32"]).success().stdout;
    assert_eq!(on_host.lines().count(), 3, "{on_host}");
    for launch in [job(1), job(3)] {
        let outcome = launch.program(&poisson, &["--side", "32", "--device", &device]).success();
        assert_eq!(outcome.stdout, on_host);
    }
    job(1).program(&poisson, &["--device", "abacus"]).failure("use auto");
}

#[test]
fn device_halo_smooths_its_wave_in_forty_lines() {
    let device = device_queue().device().info().name.clone();
    for launch in [job(1), job(3), job(2).over_tcp()] {
        let ranks = launch.ranks();
        let outcome = launch.program(example("device_halo"), &[&device]).success();
        assert_eq!(outcome.stdout.matches("smoothed points").count(), ranks, "{outcome}");
    }
    assert!(include_str!("../../examples/device_halo.rs").lines().count() <= 40);
}

#[test]
fn poisson_draws_every_cell_twice() {
    let scratch = Scratch::new();
    let path = scratch.join("poisson.svg");
    let arguments = ["--side", "32", "--picture", path.to_str().unwrap()];
    job(3).program(example("poisson"), &arguments).success();
    assert_eq!(std::fs::read_to_string(path).unwrap().matches("<polygon").count(), 2 * 32 * 32);
    job(1).program(example("poisson"), &["--side", "48"]).failure("power of two");
}

#[test]
fn redistribute_gives_the_serial_product() {
    for launch in [job(1), job(2), job(3), job(4), job(3).over_tcp()] {
        let outcome = launch.program(example("redistribute"), &[]).success();
        assert!(outcome.stdout.contains("equals the serial one"), "{outcome}");
    }
}
