//! The CPUs on which a rank may run.

use bytemuck::{Pod, Zeroable};
use rustix::thread::{CpuSet, sched_getaffinity};

/// An affinity mask, in a form that ranks can exchange.
#[repr(C)]
#[derive(Pod, Zeroable, Clone, Copy)]
pub(crate) struct Affinity([u64; CpuSet::MAX_CPU / 64]);

impl Affinity {
    /// The calling thread's mask, or a full one where the machine has more CPUs than fit.
    pub(crate) fn current() -> Self {
        let allowed = sched_getaffinity(None).ok();
        Self::of((0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_none_or(|set| set.is_set(cpu))))
    }

    fn of(cpus: impl IntoIterator<Item = usize>) -> Self {
        let mut mask = Self::zeroed();
        cpus.into_iter().for_each(|cpu| mask.0[cpu / 64] |= 1 << (cpu % 64));
        mask
    }

    /// Whether the ranks of one machine, which have these masks, outnumber the CPUs in their union.
    pub(crate) fn oversubscribed<'a>(masks: impl Iterator<Item = &'a Self>) -> bool {
        let (mut ranks, mut union) = (0_u32, Self::zeroed());
        for mask in masks {
            ranks += 1;
            union.0.iter_mut().zip(mask.0).for_each(|(all, word)| *all |= word);
        }
        ranks > union.0.iter().map(|word| word.count_ones()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_counted_against_the_union_of_their_masks() {
        let oversubscribed = |masks: &[[usize; 2]]| {
            let masks: Vec<_> = masks.iter().copied().map(Affinity::of).collect();
            Affinity::oversubscribed(masks.iter())
        };
        assert!(!oversubscribed(&[[0, 64], [1, 65], [2, 66]]), "a core of two threads each");
        assert!(!oversubscribed(&[[0, 64], [0, 64]]));
        assert!(oversubscribed(&[[0, 64], [0, 64], [0, 64]]));
    }
}
