//! Exchanges of megabytes, whose sources a blocking call reads while it also writes its targets.

use sateen::{ErrorKind, Forest, Job, Op, Root};
use testkit::job;

use crate::{fails, launches, transports};

/// More than a slot buffer's ring or a fabric's credit holds, and no multiple of a word.
const LONG: usize = 5_600_003;

/// Bytes that tell their rank, round and place apart.
fn pattern(rank: usize, round: usize, bytes: usize) -> Vec<u8> {
    let period: Vec<u8> =
        (0..4099).map(|at| (at + at / 256 + 31 * rank + 7 * round) as u8).collect();
    let mut all = period.repeat(bytes.div_ceil(period.len()));
    all.truncate(bytes);
    all
}

/// One root, and a leaf on the root of each of `ranks`.
fn star(job: &Job, ranks: &[usize]) -> Forest {
    let roots: Vec<Root> = ranks.iter().map(|&rank| Root { rank, index: 0 }).collect();
    Forest::new(job, 1, None, &roots).unwrap()
}

#[test]
fn a_source_is_free_on_return_whichever_way_the_neighbours_call() {
    for launch in launches(3) {
        launch.run_in_job(|job| {
            let others = [1, 2].map(|step| (job.rank() + step) % 3);
            let forest = star(job, &others);
            for (round, width) in
                [LONG, LONG, LONG, LONG - 3, 1 << 20, 40_000].into_iter().enumerate()
            {
                let (mut root, mut leaves) =
                    (pattern(job.rank(), round, width), vec![0; 2 * width]);
                if round == job.rank() + 2 {
                    let exchange = forest.begin_broadcast(width, &root, Op::Replace).unwrap();
                    root.fill(0);
                    exchange.end(&mut leaves).unwrap();
                } else {
                    forest.broadcast(width, &root, &mut leaves, Op::Replace).unwrap();
                    root.fill(0);
                }
                assert!(
                    leaves == others.map(|rank| pattern(rank, round, width)).concat(),
                    "round {round}"
                );
            }
        });
    }
}

#[test]
fn scattered_data_go_one_way_and_sum_back() {
    for launch in launches(2) {
        launch.run_in_job(|job| {
            let (points, width) = (701, 1000);
            let roots: Vec<Root> = (0..points).map(|at| Root { rank: 0, index: 2 * at }).collect();
            let forest = Forest::new(job, 2 * points, None, &roots[..job.rank() * points]).unwrap();
            let start: Vec<u64> = (0..2 * points * width).map(|at| at as u64).collect();
            let (mut roots, mut leaves) = (start.clone(), vec![0; points * width]);
            for _ in 0..3 {
                forest.broadcast(width, &roots, &mut leaves, Op::Replace).unwrap();
                forest.reduce(width, &leaves, &mut roots, Op::Sum).unwrap();
            }
            let factor = |at: u64| {
                if job.rank() == 0 && (at as usize / width).is_multiple_of(2) { 8 } else { 1 }
            };
            assert!(roots.iter().zip(start).all(|(&sum, at)| sum == factor(at) * at));
        });
    }
}

#[test]
fn one_array_gives_the_values_from_before_the_call() {
    for launch in transports(2) {
        launch.run_in_job(|job| {
            let other = 1 - job.rank();
            // Ghosts follow the roots; or the first to arrive lands on the last to leave.
            for leaves in [[2, 3], [1, 0]] {
                let roots = [0, 1].map(|index| Root { rank: other, index });
                let forest = Forest::new(job, 2, Some(&leaves), &roots).unwrap();
                for round in 0..3 {
                    let mut x = pattern(job.rank(), round, 4 * LONG);
                    let (mut expected, theirs) = (x.clone(), pattern(other, round, 4 * LONG));
                    for (leaf, root) in leaves.into_iter().zip(roots) {
                        expected[leaf * LONG..][..LONG]
                            .copy_from_slice(&theirs[root.index * LONG..][..LONG]);
                    }
                    forest.broadcast_in_place(LONG, &mut x, Op::Replace).unwrap();
                    assert!(x == expected, "round {round}");
                }
            }
        });
    }
}

/// Rank 1 reads rank 0 first, which begins only after rank 2 has returned.
#[test]
fn a_blocking_call_waits_only_for_its_neighbours_to_begin() {
    for launch in launches(3) {
        launch.run_in_job(|job| {
            let ranks: &[usize] = if job.rank() == 1 { &[0, 2] } else { &[1] };
            let (forest, outer) =
                (star(job, ranks), job.split(Some(job.rank() as u64 % 2), 0).unwrap().unwrap());
            for round in 0..4 {
                let (root, mut leaves) =
                    (pattern(job.rank(), round, LONG), vec![0; ranks.len() * LONG]);
                if job.rank() == 0 {
                    outer.barrier().unwrap();
                }
                if job.rank() == 1 && round == 3 {
                    let exchange = forest.begin_broadcast(LONG, &root, Op::Replace).unwrap();
                    job.barrier().unwrap();
                    exchange.end(&mut leaves).unwrap();
                } else {
                    forest.broadcast(LONG, &root, &mut leaves, Op::Replace).unwrap();
                    if job.rank() == 2 {
                        outer.barrier().unwrap();
                    }
                    if round == 3 {
                        job.barrier().unwrap();
                    }
                }
                assert!(
                    leaves
                        .chunks(LONG)
                        .zip(ranks)
                        .all(|(leaf, &rank)| leaf == pattern(rank, round, LONG))
                );
            }
        });
    }
}

#[test]
fn neighbours_that_disagree_on_a_long_exchange_both_fail() {
    for launch in launches(2) {
        launch.run_in_job(|job| {
            let forest = star(job, &[1 - job.rank()]);
            let (root, mut leaf) = (pattern(0, 0, LONG), vec![0; LONG]);
            (0..2).for_each(|_| forest.broadcast(LONG, &root, &mut leaf, Op::Max).unwrap());
            let op = [Op::Sum, Op::Replace][job.rank()];
            fails(
                forest.broadcast(LONG, &root, &mut leaf, op),
                ErrorKind::Mismatch,
                "in exchange 2",
            );
            assert!(leaf == root);
        });
    }
}

/// Rank 1 makes no call between its begin and its end until rank 0 has returned.
#[test]
fn a_rank_with_a_thread_does_not_wait_for_one_without() {
    let sign = std::env::temp_dir()
        .join(format!("sateen-returned-{}", std::os::unix::process::parent_id()));
    let second_is_manual = r#"[ "$PMI_RANK" = 0 ] || export SATEEN_PROGRESS=manual; exec "$@""#;
    job(2).over_tcp().shell(second_is_manual).run_in_job(|job| {
        let forest = star(job, &[0][..job.rank()]);
        let (root, mut leaf) = (pattern(0, 0, 4 * LONG), vec![0; 4 * LONG]);
        if job.rank() == 0 {
            forest.broadcast(root.len(), &root, &mut leaf, Op::Replace).unwrap();
            std::fs::write(&sign, "").unwrap();
        } else {
            let exchange = forest.begin_broadcast(root.len(), &root, Op::Replace).unwrap();
            testkit::eventually(|| std::fs::remove_file(&sign).is_ok());
            exchange.end(&mut leaf).unwrap();
            assert!(leaf == root);
        }
    });
}
