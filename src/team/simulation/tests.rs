//! Barrier and broadcast on thousands of ranks.

use super::{logarithmic, measure, survive};

fn check_collectives(size: usize) {
    let barrier = measure("barrier", size, |rank_group| rank_group.barrier().unwrap());
    assert!(barrier.steps.max(barrier.messages) <= logarithmic(size));
    assert!(barrier.peak_heap <= 256 && barrier.kept_heap == 0);

    const BYTES: usize = 1000;
    let broadcast = measure("broadcast of 1000 bytes", size, |rank_group| {
        let root = rank_group.size() - 1;
        let data = [u8::from(rank_group.rank == root); BYTES];
        let received = rank_group.broadcast(root, &data).unwrap();
        assert_eq!(received, (rank_group.rank != root).then(|| vec![1; BYTES]));
    });
    // Only the ranks between the root and its host's partner get the data twice.
    assert!(broadcast.all_bytes_sent <= (size + logarithmic(size)) * BYTES);
}

#[test]
fn a_barrier_and_a_broadcast_take_logarithmic_steps_on_10_000_ranks() {
    [100, 1000, 10_000].into_iter().for_each(check_collectives);
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_a_barrier_and_a_broadcast_on_30_000_ranks() {
    check_collectives(30_000);
}

#[test]
fn no_barrier_hangs_wherever_a_rank_dies() {
    survive(|rank_group| rank_group.barrier());
}
