//! The planner: which path an operation takes, and why.

mod costs;

use std::fmt;

use sateen_datatype::{Layout, raw};

pub(crate) use self::costs::SMALL_BYTES;
pub use self::costs::{Costs, Model, Prices};

/// How an operation's data travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Path {
    /// One kernel from layout to layout, into a window that is mapped here.
    Direct,
    /// The provider's own writes and reads, or within a host the kernel's, with lists of segments.
    Native,
    /// Packed chunks that the owner unpacks or combines.
    Packed,
    /// The provider's own atomics, with lists of segments.
    ProviderAtomic,
}

impl Path {
    /// Every path.
    pub const ALL: &[Self] = &[Self::Direct, Self::Native, Self::Packed, Self::ProviderAtomic];
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Direct => "direct",
            Self::Native => "native",
            Self::Packed => "packed",
            Self::ProviderAtomic => "provider-atomic",
        })
    }
}

/// What the planner knows of the way to a target.
#[derive(Clone, Copy, Debug)]
pub enum Reach {
    /// The memory is mapped here.
    Mapped,
    /// Only its owner can touch the memory.
    Owner,
    /// The provider, or within a host the kernel, can write and read the memory.
    Registered {
        /// What its operations cost.
        costs: Costs,
        /// Whether every accumulate must be one of the provider's atomics.
        atomics: bool,
    },
}

/// What an operation does to its target, as far as the choice of path goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A put.
    Write,
    /// A get.
    Read,
    /// An accumulate or a scalar atomic.
    Atomic,
}

/// A decision. It displays as its reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The chosen path.
    pub path: Path,
    /// Whether a native transfer's data pass through registered buffers, in place of the caller's.
    pub(crate) pooled: bool,
    reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reason {
    Mapped,
    Unregistered,
    Accumulate,
    WindowAtomics,
    Repeats,
    Served,
    Forced,
    Rdma,
    Sparse,
    Cost { bytes: usize, operations: usize, break_even: usize },
}

/// Picks the path for moving data between `origin` here and `target` there.
pub fn plan(reach: &Reach, access: Access, origin: &Layout, target: &Layout) -> Plan {
    let decided = |path, reason| Plan { path, pooled: false, reason };
    let costs = match (reach, access) {
        (Reach::Mapped, _) => return decided(Path::Direct, Reason::Mapped),
        (Reach::Owner, _) => return decided(Path::Packed, Reason::Unregistered),
        (Reach::Registered { atomics: true, .. }, Access::Atomic) => {
            return decided(Path::ProviderAtomic, Reason::WindowAtomics);
        }
        (_, Access::Atomic) => return decided(Path::Packed, Reason::Accumulate),
        (Reach::Registered { costs, .. }, _) => costs,
    };
    let wanted = costs.choose(access, origin, target);
    // Last, because a list may need analysis to rule repeats out.
    let repeats = || raw::may_repeat(target) || access == Access::Read && raw::may_repeat(origin);
    if wanted.path == Path::Native && repeats() {
        return decided(Path::Packed, Reason::Repeats);
    }
    wanted
}

impl Plan {
    /// Within a host, a native transfer goes packed after all if its owner `serves` it better than
    /// the kernel would. That is asked only then.
    #[inline]
    pub(crate) fn unless_served(self, serves: impl FnOnce() -> bool) -> Self {
        match self.path == Path::Native && serves() {
            true => Self { path: Path::Packed, pooled: false, reason: Reason::Served },
            false => self,
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.reason {
            Reason::Mapped => "the target's window is mapped here, so one kernel moves the data",
            Reason::Unregistered => "only the owner can touch this memory, so it runs the kernel",
            Reason::Accumulate => "the owner combines the data, under the window's atomicity",
            Reason::WindowAtomics => "every accumulate in this window is a provider atomic",
            Reason::Repeats => "the layout may repeat an element, and providers keep no order",
            Reason::Served => "the owner is in a call, or the kernel may not copy its memory",
            Reason::Forced => "SATEEN_PATH forces it",
            Reason::Rdma => "the adapter moves a few small blocks by itself, from a registered pool",
            Reason::Sparse => "the origin's span is mostly gaps, which registering it would pin",
            Reason::Cost { break_even: usize::MAX, .. } => "a provider operation would never pay",
            Reason::Cost { bytes, operations, break_even } => {
                let (per_operation, break_even) =
                    (bytes / operations, break_even.div_ceil(operations));
                return write!(
                    f,
                    "a provider operation would carry {per_operation} bytes, and pays from {break_even}"
                );
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use sateen_datatype::Primitive::U8;

    use super::*;

    /// Those of an adapter with these limits on its local and remote segments.
    fn costs(segments: (usize, usize)) -> Costs {
        let prices = Prices { start: 400.0, operation: 400.0, packing: 100.0 };
        Costs::of(&Model { put: prices, get: prices }, segments, None)
    }

    fn path(costs: Costs, access: Access, block: usize, stride: i64) -> Path {
        let target = Layout::vector(U8, 16, block, stride).unwrap();
        let origin = Layout::contiguous(U8, target.elements()).unwrap();
        plan(&Reach::Registered { costs, atomics: false }, access, &origin, &target).path
    }

    #[test]
    fn the_segment_limit_moves_the_crossover() {
        assert_eq!(path(costs((4, 4)), Access::Write, 1024, 9000), Path::Native);
        assert_eq!(path(costs((1, 1)), Access::Write, 1024, 9000), Path::Packed);
        assert_eq!(path(costs((1, 1)), Access::Read, 4096, 9000), Path::Native);
    }

    #[test]
    fn thresholds_follow_from_the_prices_unless_a_setting_gives_one() {
        let put = Prices { start: 2000.0, operation: 16000.0, packing: 250.0 };
        let thresholds = |get, native_bytes| {
            let costs = Costs::of(&Model { put, get }, (4, 4), native_bytes);
            [(Access::Write, 1), (Access::Write, 3), (Access::Read, 1), (Access::Read, 3)]
                .map(|(access, operations)| costs.break_even(access, operations))
        };
        let free_operations = Prices { packing: 1.0, ..Prices::default() };
        assert_eq!(thresholds(free_operations, None), [8 << 10, 136 << 10, 4096, 4096]);
        assert_eq!(thresholds(Prices::default(), None)[2..], [usize::MAX; 2]);
        assert_eq!(thresholds(Prices::default(), Some(100)), [100, 300, 100, 300]);
    }

    #[test]
    fn an_adapter_pools_small_transfers_registers_dense_ones_and_packs_the_rest() {
        let way = |rdma, (count, block, stride), target_is_scattered| {
            let scattered = Layout::vector(U8, count, block, stride).unwrap();
            let dense = Layout::contiguous(U8, count * block).unwrap();
            let target = if target_is_scattered { &scattered } else { &dense };
            let reach = Reach::Registered { costs: costs((4, 1)).pinning(rdma), atomics: false };
            let plan = plan(&reach, Access::Write, &scattered, target);
            (plan.path, plan.pooled)
        };
        let [pooled, registered, packed] =
            [(Path::Native, true), (Path::Native, false), (Path::Packed, false)];
        assert_eq!(way(true, (1, 8, 8), true), pooled);
        assert_eq!(way(true, (8, 8, 1 << 20), true), pooled);
        assert_eq!(way(true, (9, 8, 1 << 20), true), packed);
        assert_eq!(way(true, (1000, 8, 1 << 20), false), pooled);
        assert_eq!(way(true, (1, 32 << 10, 0), true), pooled, "a copy is cheaper than registering");
        assert_eq!(way(true, (1, 1 << 20, 0), true), registered);
        assert_eq!(way(true, (100, 16 << 10, 64 << 10), true), registered);
        assert_eq!(way(true, (100, 16 << 10, 80 << 10), true), packed);
        assert_eq!(way(false, (1, 8, 8), true), packed, "emulated, so a message is quicker");
    }

    #[test]
    fn repeats_and_accumulates_never_go_native() {
        let native = costs((4, 4)).forcing(Some(Path::Native));
        assert_eq!(path(native, Access::Write, 1, 2), Path::Native);
        assert_eq!(path(native, Access::Write, 8192, 100), Path::Packed);
        assert_eq!(path(native, Access::Atomic, 8192, 9000), Path::Packed);
    }
}
