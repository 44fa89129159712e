//! What exchanges leave resident.

use sateen::{Forest, Job, Op, Root};
use testkit::gauges::{MIB, memory};
use testkit::job;

use crate::transports;

fn pair(job: &Job) -> Forest {
    Forest::new(job, 1, None, &[Root { rank: 1 - job.rank(), index: 0 }]).unwrap()
}

#[test]
fn a_single_long_exchange_keeps_no_copy() {
    for launch in transports(2) {
        launch.run_in_job(|job| {
            let bytes = 60 * MIB;
            let (root, mut leaf) = (vec![1u8; bytes], vec![2; bytes]);
            let before = memory("RssAnon");
            pair(job).broadcast(bytes, &root, &mut leaf, Op::Replace).unwrap();
            job.barrier().unwrap();
            let kept = memory("RssAnon").saturating_sub(before);
            assert!(leaf == root && kept < bytes / 2, "{kept} bytes were kept");
        });
    }
}

#[test]
fn bursts_of_short_messages_do_not_multiply_long_ones() {
    job(2).run_in_job(|job| {
        let forest = pair(job);
        let burst = || {
            let begun = [(); 40].map(|()| forest.begin_broadcast(1, &[1u8], Op::Sum).unwrap());
            begun.into_iter().for_each(|exchange| exchange.end(&mut [0]).unwrap());
            // These bring the credit up to date.
            (0..2).for_each(|_| forest.broadcast(1, &[1u8], &mut [0], Op::Sum).unwrap());
        };
        let before = memory("RssShmem");
        let growth_by = |bytes| {
            let (root, mut leaf) = (vec![1u8; bytes], vec![0; bytes]);
            (0..66).for_each(|_| forest.broadcast(bytes, &root, &mut leaf, Op::Replace).unwrap());
            memory("RssShmem").saturating_sub(before)
        };
        // Each rank maps a slot buffer for each direction.
        burst();
        let grown = growth_by(5 * MIB);
        assert!(grown < 40 * MIB, "{grown} bytes after an earlier burst");
        burst();
        let grown = growth_by(5 * MIB);
        assert!(grown < 2 * 128 * MIB, "{grown} bytes after a later burst");
    });
}
