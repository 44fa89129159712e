//! Shares the cores out among the ranks.

use std::collections::BTreeMap;

use rustix::thread::{CpuSet, sched_getaffinity};

/// Each rank's CPUs, or `None` if there are fewer cores than ranks. A rank gets its whole share and
/// not just one core, since it may run threads.
pub fn shares(ranks: usize) -> Option<Vec<CpuSet>> {
    let allowed = sched_getaffinity(None).ok()?;
    let mut cores = BTreeMap::<_, Vec<usize>>::new();
    for cpu in (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)) {
        let package = first_number(cpu, "physical_package_id").unwrap_or(0);
        let first_thread = first_number(cpu, "thread_siblings_list").unwrap_or(cpu);
        cores.entry((package, first_thread)).or_default().push(cpu);
    }
    divide(&cores.into_values().collect::<Vec<_>>(), ranks)
}

fn first_number(cpu: usize, file: &str) -> Option<usize> {
    let text = std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{file}"));
    text.ok()?.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

fn divide(cores: &[Vec<usize>], ranks: usize) -> Option<Vec<CpuSet>> {
    let share = |rank: usize| {
        let mut set = CpuSet::new();
        let own = &cores[rank * cores.len() / ranks..(rank + 1) * cores.len() / ranks];
        own.iter().flatten().for_each(|&cpu| set.set(cpu));
        set
    };
    (ranks <= cores.len()).then(|| (0..ranks).map(share).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_get_whole_neighbouring_cores_or_nothing() {
        let cores = [vec![0, 3], vec![1, 4], vec![2, 5]];
        let cpus = |set: &CpuSet| (0..6).filter(|&cpu| set.is_set(cpu)).collect::<Vec<_>>();
        let shares: Vec<_> = divide(&cores, 2).unwrap().iter().map(cpus).collect();
        assert_eq!(shares, [vec![0, 3], vec![1, 2, 4, 5]]);
        assert!(divide(&cores, 4).is_none());
    }
}
