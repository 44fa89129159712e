//! The untyped description of a collective, under the typed calls and every front end.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ptr::NonNull;

use sateen_transport::message::Messenger;
use sateen_transport::{Result, refuse};

use super::agreement::Among;
use super::call::{Call, Kind};
use super::combiner::Combiner;
use super::rank_group::RankGroup;
use super::run::Run;

/// How a buffer is cut into one part for each member, with no gaps and in rank order.
#[derive(Clone, Copy, Debug)]
pub enum Parts<'a> {
    /// Each has so many bytes.
    Equal(usize),
    /// Each has its count of elements of this size.
    Counts(&'a [usize], usize),
}

/// The byte at which each part begins, and last their size.
pub(super) enum Starts {
    Every(usize),
    Listed(Vec<usize>),
}

impl Starts {
    #[inline]
    pub(super) fn of(&self, part: usize) -> usize {
        match self {
            Self::Every(bytes) => part * bytes,
            Self::Listed(starts) => starts[part],
        }
    }
}

impl Parts<'_> {
    #[inline]
    pub(super) fn bytes(self, part: usize) -> usize {
        match self {
            Self::Equal(bytes) => bytes,
            Self::Counts(counts, size) => counts[part] * size,
        }
    }

    #[inline]
    pub(super) fn starts(self) -> Starts {
        match self {
            Self::Equal(bytes) => Starts::Every(bytes),
            Self::Counts(counts, _) => {
                let parts = self.within(std::ptr::null_mut(), counts.len());
                Starts::Listed(
                    [0].into_iter()
                        .chain(parts.map(|(_, start, bytes)| start.addr() + bytes))
                        .collect(),
                )
            }
        }
    }

    /// Each part of the buffer at `start`: its member, address and size.
    fn within(
        self,
        start: *mut u8,
        members: usize,
    ) -> impl Iterator<Item = (usize, *mut u8, usize)> + Clone {
        (0..members).scan(start, move |next, rank| {
            let bytes = self.bytes(rank);
            Some((rank, std::mem::replace(next, next.wrapping_add(bytes)), bytes))
        })
    }

    /// The size of the whole buffer, in a team of `members`.
    #[inline]
    pub fn total(self, members: usize) -> Result<usize> {
        let total = match self {
            Self::Equal(bytes) => bytes.checked_mul(members),
            Self::Counts(counts, _) if counts.len() != members => {
                refuse!(
                    Argument,
                    "there are {} counts for a team of {members}; give one for each member",
                    counts.len()
                )
            }
            Self::Counts(counts, size) => counts
                .iter()
                .try_fold(0, |sum: usize, count| sum.checked_add(count.checked_mul(size)?)),
        };
        let Some(total) = total.filter(|&total| total <= MAX_BYTES) else {
            refuse!(Argument, "the parts are larger than any memory; check the counts");
        };
        Ok(total)
    }
}

/// No buffer is this long. Larger counts are negative numbers or uninitialised variables.
pub(super) const MAX_BYTES: usize = 1 << 43;

/// One member's arguments to a collective, for [`Team::run`](super::Team::run). A pointer to no bytes
/// may be null. What only the root uses is ignored elsewhere.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each variant describes its fields")]
#[non_exhaustive]
pub enum Collective<'a> {
    /// Ends once every member has begun it.
    Barrier,
    /// Copies the root's `data`, which are only read there, to all others.
    Broadcast { root: usize, data: *mut [u8] },
    /// Leaves the combination of all members' `data` in each.
    AllReduce { data: *mut [u8], combiner: Combiner<'a> },
    /// The same at the root alone. The others' data are only read.
    Reduce { root: usize, data: *mut [u8], combiner: Combiner<'a> },
    /// Leaves in each member the combination of the `data` of the ranks up to its own. If it
    /// `is_exclusive`, its own are left out, and rank 0's stay as they are.
    Scan { data: *mut [u8], combiner: Combiner<'a>, is_exclusive: bool },
    /// Makes each member's part of `all` a copy of its `mine`, which may lie in `all`.
    AllGather { mine: *const u8, all: *mut u8, parts: Parts<'a> },
    /// The same at the root alone.
    Gather { root: usize, mine: *const [u8], all: *mut u8, parts: Parts<'a> },
    /// Copies each part of the root's `all` to its member's `mine`, which at the root may lie in `all`.
    Scatter { root: usize, all: *const u8, parts: Parts<'a>, mine: *mut [u8] },
    /// Copies each part of `source` to its member, where it becomes this rank's part of `target`. The
    /// two may not overlap.
    AllToAll { source: *const u8, sent: Parts<'a>, target: *mut u8, received: Parts<'a> },
}

/// Checks a buffer, and gives one of no bytes an address.
#[inline]
fn check_buffer(start: *const u8, bytes: usize, name: &str) -> Result<*mut u8> {
    match NonNull::new(start.cast_mut()) {
        _ if bytes > MAX_BYTES => refuse!(
            Argument,
            "`{name}` cannot have {bytes} bytes, which is more than any memory holds"
        ),
        None if bytes != 0 => {
            refuse!(Argument, "`{name}` is a null pointer, but should have {bytes} bytes")
        }
        start => Ok(start.unwrap_or(NonNull::dangling()).as_ptr()),
    }
}

#[inline]
fn check_slice(slice: *const [u8], name: &str) -> Result<*mut [u8]> {
    check_buffer(slice.cast(), slice.len(), name)
        .map(|start| std::ptr::slice_from_raw_parts_mut(start, slice.len()))
}

fn check_own(given: usize, due: usize) -> Result<()> {
    if given != due {
        refuse!(
            Mismatch,
            "this rank's own part has {given} bytes at one end, but {due} at the other"
        );
    }
    Ok(())
}

impl Collective<'_> {
    #[inline]
    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::Barrier => Kind::Barrier,
            Self::Broadcast { .. } => Kind::Broadcast,
            Self::AllReduce { .. } => Kind::AllReduce,
            Self::Reduce { .. } => Kind::Reduce,
            Self::Scan { is_exclusive: false, .. } => Kind::Scan,
            Self::Scan { is_exclusive: true, .. } => Kind::ExclusiveScan,
            Self::AllGather { .. } => Kind::AllGather,
            Self::Gather { .. } => Kind::Gather,
            Self::Scatter { .. } => Kind::Scatter,
            Self::AllToAll { .. } => Kind::AllToAll,
        }
    }

    /// What the members must agree on. It leaves no pointer null.
    #[inline(always)]
    pub(super) fn check(&mut self, group: &RankGroup<impl Messenger>) -> Result<Call> {
        let (rank, size, mut call) = (group.rank, group.size(), Call::new(self.kind(), 0, 0));
        if let Self::Broadcast { root, .. }
        | Self::Reduce { root, .. }
        | Self::Gather { root, .. }
        | Self::Scatter { root, .. } = *self
        {
            call.root = group.world_rank(root).map(|_| root)?;
        }
        match self {
            Self::Barrier => {}
            Self::Broadcast { data, .. } => {
                (*data, call.bytes) = (check_slice(*data, "data")?, data.len())
            }
            Self::AllReduce { data, combiner }
            | Self::Reduce { data, combiner, .. }
            | Self::Scan { data, combiner, .. } => {
                combiner.check(data.len())?;
                (*data, call.bytes, call.detail) =
                    (check_slice(*data, "data")?, data.len(), combiner.code());
            }
            Self::AllGather { mine, all, parts } => {
                let total = parts.total(size)?;
                (*mine, *all) = (
                    check_buffer(*mine, parts.bytes(rank), "mine")?,
                    check_buffer(*all, total, "all")?,
                );
                call.bytes = parts.bytes(0);
                if matches!(parts, Parts::Counts(..))
                    && (0..size).any(|it| parts.bytes(it) != call.bytes)
                {
                    let mut hasher = DefaultHasher::new();
                    (0..size).for_each(|it| parts.bytes(it).hash(&mut hasher));
                    (call.bytes, call.detail) = (total, hasher.finish() | 1);
                }
            }
            Self::Gather { root, mine, all, parts } => {
                *mine = check_slice(*mine, "mine")?;
                if *root == rank {
                    *all = check_buffer(*all, parts.total(size)?, "all")?;
                    check_own(mine.len(), parts.bytes(rank))?;
                }
            }
            Self::Scatter { root, all, parts, mine } => {
                *mine = check_slice(*mine, "mine")?;
                if *root == rank {
                    *all = check_buffer(*all, parts.total(size)?, "all")?;
                    check_own(parts.bytes(rank), mine.len())?;
                }
            }
            Self::AllToAll { source, sent, target, received } => {
                let (read, written) = (sent.total(size)?, received.total(size)?);
                (*source, *target) = (
                    check_buffer(*source, read, "source")?,
                    check_buffer(*target, written, "target")?,
                );
                check_own(sent.bytes(rank), received.bytes(rank))?;
                if source.addr().max(target.addr())
                    < (source.addr() + read).min(target.addr() + written)
                {
                    refuse!(Argument, "the source and the target overlap; use two buffers");
                }
            }
        }
        Ok(call)
    }

    /// # Safety
    /// It has been checked, and its buffers are as for [`Team::run`](super::Team::run).
    #[inline(always)]
    pub(super) async unsafe fn follow(&self, run: &mut Run<'_, impl Messenger>) {
        let (rank, size) = (run.group.rank, run.group.size());
        let readable =
            |(rank, start, bytes): (usize, *mut u8, usize)| (rank, start.cast_const(), bytes);
        let own = |parts: Parts<'_>, all: *mut u8| {
            parts.within(all, size).nth(rank).map_or(all, |it| it.1)
        };
        let nothing = (NonNull::dangling().as_ptr() as *const u8, NonNull::dangling().as_ptr(), 0);
        // SAFETY: as the caller promises.
        unsafe {
            match *self {
                Self::Barrier => run.agree().await,
                Self::Broadcast { root, data } => {
                    run.broadcast(root, data.cast(), data.len()).await
                }
                Self::AllReduce { data, ref combiner } => {
                    run.all_reduce(data.cast(), data.len(), combiner).await
                }
                Self::Reduce { root, data, ref combiner } => {
                    run.reduce(root, data.cast(), data.len(), combiner).await
                }
                Self::Scan { data, ref combiner, is_exclusive } => {
                    run.scan(data.cast(), data.len(), combiner, is_exclusive).await
                }
                Self::AllGather { mine, all, parts } => {
                    run.all_gather(Among::Team, mine, all, parts).await
                }
                Self::Gather { root, mine, all, parts } => {
                    let (members, own) = if root == rank {
                        (size, (mine.cast(), own(parts, all), mine.len()))
                    } else {
                        (0, nothing)
                    };
                    run.move_parts(
                        [(root, mine.cast(), mine.len())].into_iter(),
                        parts.within(all, members),
                        own,
                    )
                    .await
                }
                Self::Scatter { root, all, parts, mine } => {
                    let all = all.cast_mut();
                    let (members, own) = if root == rank {
                        (size, (own(parts, all).cast_const(), mine.cast(), mine.len()))
                    } else {
                        (0, nothing)
                    };
                    run.move_parts(
                        parts.within(all, members).map(readable),
                        [(root, mine.cast(), mine.len())].into_iter(),
                        own,
                    )
                    .await
                }
                Self::AllToAll { source, sent, target, received } => {
                    let source = source.cast_mut();
                    let own =
                        (own(sent, source).cast_const(), own(received, target), sent.bytes(rank));
                    run.move_parts(
                        sent.within(source, size).map(readable),
                        received.within(target, size),
                        own,
                    )
                    .await
                }
            }
        }
    }
}

impl<M: Messenger> RankGroup<M> {
    /// # Safety
    /// As for [`Team::run`](super::Team::run).
    #[inline(always)]
    pub(super) unsafe fn run(&self, mut collective: Result<Collective<'_>>) -> Result<()> {
        let kind = collective.as_ref().map_or(Kind::SetUp, Collective::kind);
        let checked = collective
            .as_mut()
            .map_err(|error| error.clone())
            .and_then(|it| Ok((it.check(self)?, &*it)));
        self.blocking(kind, checked, async |run, collective| {
            // SAFETY: as the caller promises.
            unsafe { collective.follow(run) }.await
        })
    }
}
