//! The heat example gives the result of a serial loop in each language, on 1 and 3 ranks.

use std::path::Path;

use testkit::{compile_c, example, job};

const EXPECTED: &str = include_str!("../../examples/heat/expected.txt");

pub fn assert_gives_the_serial_result(program: &Path, source: &str) {
    for launch in [job(1), job(3), job(3).over_tcp()] {
        assert_eq!(launch.program(program, &[]).success().stdout, EXPECTED);
    }
    assert!(source.lines().count() <= 80);
}

#[test]
fn the_expected_line_is_that_of_a_serial_loop() {
    let mut u = [[0.0_f64; 42]; 62];
    let points = || (1..=60).flat_map(|i| (1..=40).map(move |j| (i, j)));
    points().for_each(|(i, j)| u[i][j] = ((7 * (i - 1) + 13 * (j - 1)) % 100) as f64);
    for _ in 0..100 {
        let old = u;
        for (i, j) in points() {
            let around = old[i - 1][j] + old[i + 1][j] + old[i][j - 1] + old[i][j + 1];
            u[i][j] += 0.2 * (around - 4.0 * old[i][j]);
        }
    }
    let values = u.as_flattened().iter().copied();
    let (total, peak) = (values.clone().sum::<f64>(), values.fold(0.0, f64::max));
    assert_eq!(format!("after 100 steps: total {total:.4}, peak {peak:.4}\n"), EXPECTED);
}

#[test]
fn in_rust() {
    assert_gives_the_serial_result(&example("heat"), include_str!("../../examples/heat/heat.rs"));
}

#[test]
fn in_c() {
    let program = compile_c("examples/heat/heat.c");
    assert_gives_the_serial_result(&program, include_str!("../../examples/heat/heat.c"));
}
