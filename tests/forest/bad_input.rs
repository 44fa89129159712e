//! Every rank concerned gets an error that names the cause, and none hangs.

use sateen::ErrorKind::*;
use sateen::{
    Forest, Grid, Job, Layout, Located, Neighbourhood, Op, Primitive, Result, Root, Team,
};

use crate::fails;
use crate::transports;

/// Ranks in a row: each but the first has one leaf, on the one root of the rank before.
fn chain(team: &Team) -> Forest {
    let before = team.rank().checked_sub(1).map(|rank| Root { rank, index: 0 });
    Forest::new(team, 1, None, before.as_slice()).unwrap()
}

fn broadcast(forest: &Forest) -> Result<()> {
    let (rank, mut leaf) = (forest.team().rank() as i32, [-1]);
    forest.broadcast(1, &[rank], &mut leaf, Op::Replace).map(|()| assert_eq!(leaf, [rank - 1]))
}

fn bad_set_up(job: &Team) {
    let (odd, good) = (job.rank() == 1, Root { rank: 0, index: 0 });
    let new = |leaves: &[usize], root: Root| match odd {
        true => Forest::new(job, 2, Some(leaves), &[good, root]),
        false => Forest::new(job, 2, None, &[good]),
    };
    let missing = "leaf 7 of rank 1 points at root 0 of rank 3, but the team has 3 ranks";
    fails(new(&[4, 7], Root { rank: 3, index: 0 }), Rank, missing);
    for rank in [1, 2] {
        let past = format!("leaf 7 of rank 1 points at root 2 of rank {rank}, which has 2 roots");
        fails(new(&[4, 7], Root { rank, index: 2 }), Bounds, &past);
    }
    fails(new(&[4, 4], good), Argument, "leaf 4 of rank 1 is named twice, by edges 0 and 1");
    fails(new(&[4], good), Argument, "1 leaves but 2 roots");
    fails(new(&[0, usize::MAX], good), Bounds, "must fit 63 bits");

    let first = 10 * job.rank();
    let unowned = "leaf 0 of rank 1 points at global index 5, which no rank owns";
    fails(
        Forest::from_global(job, first..first + 5, None, &[5 * usize::from(odd)]),
        Bounds,
        unowned,
    );
    fails(
        Forest::from_global(job, first..first + 11, None, &[]),
        Mismatch,
        "overlaps rank 1's 10..21",
    );

    let grid = Grid::new(&[9]).overlap(1 + usize::from(odd));
    fails(Forest::halo(job, &grid), Mismatch, "ranks 0 and 1 differ in overlap");

    let pair = |send: Layout, receive: Layout| match job.rank() {
        0 => Neighbourhood::new(job, &[(1, send)], &[]),
        1 => Neighbourhood::new(job, &[], &[(0, receive)]),
        _ => Neighbourhood::new(job, &[], &[]),
    };
    let row = |count| Layout::contiguous(Primitive::I32, count).unwrap();
    fails(pair(row(2), row(3)), Mismatch, "sends 2 elements of i32 to rank 1, which expects 3");
    fails(pair(row(0), row(3)), Mismatch, "rank 0 sends nothing to rank 1");
    fails(pair(row(2), row(0)), Mismatch, "which expects nothing");
    fails(
        pair(row(2), Layout::contiguous(Primitive::F32, 2).unwrap()),
        Mismatch,
        "2 elements of f32",
    );
    fails(
        pair(Layout::vector(Primitive::I32, 2, 1, -1).unwrap(), row(2)),
        Bounds,
        "before its buffer",
    );
    let wrong_type = pair(row(2), row(2)).unwrap().reduce_in_place(&mut [0.0; 2], Op::Sum);
    if job.rank() < 2 {
        fails(wrong_type, Mismatch, "the layouts are of i32 but the buffer is of f64");
    }
}

/// Rank 1 neighbours both others.
fn refusals_leave_the_forest_usable(job: &Team) {
    let (forest, middle) = (chain(job), job.rank() == 1);
    let held = if middle { 1 } else { 2 };
    let short = "array has 1 values, but must hold 1 points of width 2";
    for _ in 0..3 {
        let mut data = [7; 2];
        fails(forest.reduce(2, &[1, 1], &mut data[..held], Op::Sum), Bounds, short);
        assert!(!middle || data == [7; 2]);
        fails(forest.fetch_op(2, &[1, 1], &mut data, &mut [0; 2][..held], Op::Sum), Bounds, short);
        fails(forest.reduce(1, &[1.0], &mut [1.0], Op::BitOr), Argument, "no meaning for f64");
        broadcast(&forest).unwrap();

        // Once it has sent its own data, a rank's mistake is its own.
        let ended = forest.begin_reduce(2, &[1, 1], Op::Sum).unwrap().end(&mut data[..held]);
        assert_eq!(ended.is_err(), middle);
        let fetch = forest.begin_fetch_op(1, &[1], Op::Sum).unwrap();
        match middle {
            true => fails(fetch.end(&mut [], &mut [0]), Bounds, "root array has 0 values"),
            false => fails(fetch.end(&mut [0], &mut [0]), Bounds, "rank 1 refused it"),
        }
        broadcast(&forest).unwrap();
    }
    let forgotten = forest.begin_broadcast(1, &[0], Op::Sum);
    std::mem::forget(forgotten);
    fails(forest.free(), Argument, "1 exchanges not ended");
}

/// Rank 0 makes the `odd` call. Rank 2 is not its neighbour, and hears at its next exchange.
fn disagreement_poisons(job: &Team, text: &str, odd: impl Fn(&Forest) -> Result<()>) {
    for earlier in [0, 4] {
        let forest = chain(job);
        (0..earlier).for_each(|_| broadcast(&forest).unwrap());
        match job.rank() {
            0 => fails(odd(&forest), Mismatch, text),
            1 => fails(broadcast(&forest), Mismatch, text),
            _ => broadcast(&forest).unwrap(),
        }
        fails(broadcast(&forest), Poisoned, text);
        fails(broadcast(&forest), Poisoned, "can only be freed");
        forest.free().unwrap();
    }
}

fn fetches_ended_in_different_orders(job: &Team) {
    let forest = chain(job);
    let mut fetches = [(); 2].map(|()| forest.begin_fetch_op(1, &[1], Op::Sum).unwrap());
    fetches.rotate_left(job.rank() % 2);
    let [first, _] = fetches;
    fails(first.end(&mut [0], &mut [0]), Mismatch, "the end of fetch-op number 1");
}

/// Rank 1's fetch-op will not end, while its neighbours begin two broadcasts before they end theirs.
fn a_lost_fetch_op_shifts_no_data(job: &Team) {
    let middle = job.rank() == 1;
    for (leaves, cause) in [(&[][..], "leaf array has 0 values"), (&[1][..], "was dropped")] {
        let forest = chain(job);
        let fetch = forest.begin_fetch_op(1, if middle { leaves } else { &[1] }, Op::Sum);
        let _fetch = fetch.ok().filter(|_| !middle);
        let [x, _y] = [10, 20].map(|value| forest.begin_broadcast(1, &[value], Op::Replace));
        let mut leaf = [0];
        fails(x.and_then(|x| x.end(&mut leaf)), Poisoned, cause);
        assert_eq!(leaf, [0]);
    }

    // A whole fetch-op that is refused takes both its turns at once.
    let forest = chain(job);
    let _fetch = (!middle).then(|| forest.begin_fetch_op(1, &[1], Op::Sum).unwrap());
    if middle {
        fails(forest.fetch_op(1, &[], &mut [0], &mut [0], Op::Sum), Bounds, "has 0 values");
    }
    let [x, y] = [10, 20].map(|value| forest.begin_broadcast(1, &[value], Op::Replace).unwrap());
    let mut leaf = [0];
    fails(if middle { x } else { y }.end(&mut leaf), Mismatch, "out of step");
    assert_eq!(leaf, [0]);
}

fn vast_root_counts_cost_no_memory(job: &Team) {
    for count in [1 << 40, 1 << 62] {
        let rank = job.rank();
        let roots = [7, 2, 7].map(|index| Root { rank: (rank + 1) % 3, index });
        let forest = Forest::new(job, count, None, &roots).unwrap();
        let (mut gathered, mut back) = ([0; 3], [0; 3]);
        forest.gather(1, &[10, 20, 30], &mut gathered).unwrap();
        forest.scatter(1, &gathered, &mut back).unwrap();
        assert_eq!((gathered, back), ([20, 10, 30], [10, 20, 30]));
        fails(forest.degrees(), System, "no memory");
    }
}

/// Rank 1 has many leaves on rank 0's root, and one on rank 2's.
fn a_message_beyond_memory_is_refused(job: &Team) {
    let (many, width) = (100_000, 1 << 24);
    let mut roots = vec![Root { rank: 0, index: 0 }; many];
    roots[0].rank = 2;
    let forest = Forest::new(job, 1, None, if job.rank() == 1 { &roots } else { &[] }).unwrap();
    let mut leaves = vec![0; many];
    match job.rank() {
        0 => fails(forest.begin_broadcast(width, &vec![0u64; width], Op::Sum), Argument, "memory"),
        1 => fails(forest.broadcast(1, &[0u64], &mut leaves, Op::Sum), Argument, "rank 0 refused"),
        _ => forest.broadcast(1, &[0u64], &mut [], Op::Sum).unwrap(),
    }
    forest.broadcast(1, &[5], &mut leaves, Op::Replace).unwrap();
    assert!(job.rank() != 1 || leaves == vec![5; many]);
}

fn a_neighbour_drops_the_forest(job: &Team) {
    for earlier in [0, 4] {
        let forest = chain(job);
        (0..earlier).for_each(|_| broadcast(&forest).unwrap());
        if job.rank() != 1 {
            fails(broadcast(&forest), Closed, "rank 1 takes no part");
        }
    }
}

#[test]
fn bad_input_fails_on_every_rank_concerned() {
    for launch in transports(3) {
        launch.run_in_job(|job| {
            bad_set_up(job);
            refusals_leave_the_forest_usable(job);
            disagreement_poisons(job, "rank 0 called reduce of i32", |f| {
                f.reduce(1, &[], &mut [0], Op::Replace)
            });
            disagreement_poisons(job, "of u32", |f| f.broadcast(1, &[0u32], &mut [], Op::Replace));
            disagreement_poisons(job, "width 2", |f| f.broadcast(2, &[0, 0], &mut [], Op::Replace));
            disagreement_poisons(job, "by sum", |f| f.broadcast(1, &[0], &mut [], Op::Sum));
            disagreement_poisons(job, "fetch-op", |f| {
                f.fetch_op(1, &[], &mut [0], &mut [], Op::Sum)
            });
            disagreement_poisons(job, "with location", |f| {
                f.broadcast(1, &[Located::new(0, 0)], &mut [], Op::Replace)
            });
            fetches_ended_in_different_orders(job);
            a_lost_fetch_op_shifts_no_data(job);
            vast_root_counts_cost_no_memory(job);
            a_message_beyond_memory_is_refused(job);
            a_neighbour_drops_the_forest(job);
        });
    }
}

#[test]
fn a_death_reaches_ranks_beyond_its_neighbours() {
    for launch in transports(3) {
        launch.survive(2, || {
            let job = Job::init().unwrap();
            let (forest, survivors) = (chain(&job), job.split(Some(job.rank().min(1) as u64), 0));
            (0..5).for_each(|_| broadcast(&forest).unwrap());
            if job.rank() == 0 {
                testkit::harm::die();
            }
            let error = (0..3).find_map(|_| broadcast(&forest).err()).unwrap();
            assert_eq!((error.kind(), error.peer()), (PeerFailed, Some(0)), "{error}");
            // Rank 1 stays until rank 2 has heard; rank 2 may be gone before the barrier's end.
            // It may succeed or fail.
            let _ = survivors.unwrap().unwrap().barrier();
        });
    }
}

#[test]
fn a_forest_that_outlives_its_job_is_closed() {
    testkit::job(2).run(|| {
        let job = Job::init().unwrap();
        let forest = chain(&job);
        job.finalize().unwrap();
        fails(broadcast(&forest), Closed, "finalised");
    });
}
