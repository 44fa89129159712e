//! Ranks spin only where each has a CPU.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use sateen::Job;
use testkit::{Lack, skip};

#[test]
fn ranks_are_counted_against_the_union_of_their_masks() {
    let allowed = sched_getaffinity(None).unwrap();
    let cpus: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)).collect();
    if cpus.len() < 2 {
        return skip(Lack::Hardware, "needs two CPUs");
    }
    let cases: [(&[&[usize]], bool); 4] = [
        (&[&[0], &[1]], true),
        (&[&[0], &[0, 1]], true),
        (&[&[0], &[0]], false),
        (&[&[0], &[1], &[0, 1]], false),
    ];
    for (masks, spins) in cases {
        testkit::job(masks.len()).run(|| {
            let rank: usize = std::env::var("PMI_RANK").unwrap().parse().unwrap();
            let mut mask = CpuSet::new();
            masks[rank].iter().for_each(|&index| mask.set(cpus[index]));
            sched_setaffinity(None, &mask).unwrap();
            let job = Job::init().unwrap();
            assert_eq!(job.may_busy_wait(), spins);
            job.finalize().unwrap();
        });
    }
}
