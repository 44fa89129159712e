//! A team's collectives on slices.

use std::fmt::Display;
use std::ptr::slice_from_raw_parts_mut;

use bytemuck::{Pod, pod_read_unaligned};
use sateen_datatype::{Element, Op, Primitive};
use sateen_transport::{Result, locked, refuse};

use super::Team;
use super::call::{Call, Kind};
use super::collective::{Collective, Parts};
use super::combiner::Combiner;
use super::set_up::{require_room, zeroed};

mod sealed {
    pub trait Operator<T> {
        fn with<R>(&self, reduce: impl FnOnce(super::Result<super::Combiner<'_>>) -> R) -> R;
    }
}

/// How a reduction combines two values: an [`Op`] on [`Element`]s, or an associative function
/// `Fn(T, T) -> T` on any plain data. A function meets the members' values in rank order.
pub trait Operator<T>: sealed::Operator<T> {}

impl<T, O: sealed::Operator<T>> Operator<T> for O {}

impl<T: Element> sealed::Operator<T> for Op {
    #[inline]
    fn with<R>(&self, reduce: impl FnOnce(Result<Combiner<'_>>) -> R) -> R {
        reduce(Combiner::new(T::PRIMITIVE, *self))
    }
}

impl<T: Pod, F: Fn(T, T) -> T> sealed::Operator<T> for F {
    fn with<R>(&self, reduce: impl FnOnce(Result<Combiner<'_>>) -> R) -> R {
        let size = size_of::<T>();
        reduce(Combiner::function(size, false, &|earlier, later| {
            for (earlier, later) in earlier.chunks_exact_mut(size).zip(later.chunks_exact(size)) {
                let combined = self(pod_read_unaligned(earlier), pod_read_unaligned(later));
                earlier.copy_from_slice(bytemuck::bytes_of(&combined));
            }
        }))
    }
}

#[inline]
pub(crate) fn bytes_of<T: Pod>(data: *const [T]) -> *mut [u8] {
    slice_from_raw_parts_mut(data.cast_mut().cast(), data.len() * size_of::<T>())
}

impl Team {
    /// Any collective, in the [untyped layer](crate::raw). An error in place of the arguments fails it
    /// on every member.
    ///
    /// # Safety
    /// Each buffer that this member uses holds its bytes, and nothing else uses one that is written.
    #[inline(always)]
    pub unsafe fn run(&self, collective: Result<Collective<'_>>) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.rank_group().run(collective) }
    }

    /// Returns once every member has called it. Collective. It completes no operation: flush first.
    pub fn barrier(&self) -> Result<()> {
        self.rank_group().barrier_for(Call::new(Kind::Barrier, 0, 0), Ok(()))
    }

    /// The barrier that ends a job, whose messages are acknowledged.
    pub(crate) fn last_barrier(&self) -> Result<()> {
        self.rank_group().barrier_for(Call::new(Kind::Finalize, 0, 0), Ok(()))
    }

    /// Copies `data` from the member `root` to all the others. Collective.
    pub fn broadcast<T: Pod>(&self, root: usize, data: &mut [T]) -> Result<()> {
        // SAFETY: the bytes are borrowed mutably.
        unsafe { self.broadcast_bytes(root, bytes_of(&raw mut *data)) }
    }

    /// The [untyped](crate::raw) form of [`broadcast`](Self::broadcast).
    ///
    /// # Safety
    /// `data` is readable, and writable except at the root.
    pub unsafe fn broadcast_bytes(&self, root: usize, data: *mut [u8]) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe { self.run(Ok(Collective::Broadcast { root, data })) }
    }

    /// Combines all members' `data` element by element, and leaves the result in each. Collective.
    /// Float results have the same bits on every member, and on every run with the same placement.
    ///
    /// ```
    /// # let job = sateen::Job::init()?;
    /// let mut total = [1.5];
    /// job.all_reduce(&mut total, sateen::Op::Sum)?;
    /// // The smallest value, and who has it.
    /// let mut least = [[7, job.rank()]];
    /// job.all_reduce(&mut least, std::cmp::min)?;
    /// assert_eq!((total, least), ([1.5 * job.size() as f64], [[7, 0]]));
    /// # job.finalize()?;
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn all_reduce<T: Pod>(&self, data: &mut [T], op: impl Operator<T>) -> Result<()> {
        self.combine(data, op, |data, combiner| Collective::AllReduce { data, combiner })
    }

    /// The [untyped](crate::raw) form of [`all_reduce`](Self::all_reduce).
    pub fn all_reduce_bytes(&self, data: &mut [u8], primitive: Primitive, op: Op) -> Result<()> {
        let collective =
            Combiner::new(primitive, op).map(|combiner| Collective::AllReduce { data, combiner });
        // SAFETY: the bytes are borrowed mutably.
        unsafe { self.run(collective) }
    }

    /// As [`all_reduce`](Self::all_reduce), but only the `data` of the member `root` change.
    pub fn reduce<T: Pod>(&self, root: usize, data: &mut [T], op: impl Operator<T>) -> Result<()> {
        self.combine(data, op, |data, combiner| Collective::Reduce { root, data, combiner })
    }

    /// Leaves in each member's `data` the combination of those of the ranks up to its own. Collective.
    pub fn scan<T: Pod>(&self, data: &mut [T], op: impl Operator<T>) -> Result<()> {
        self.combine(data, op, |data, combiner| Collective::Scan {
            data,
            combiner,
            is_exclusive: false,
        })
    }

    /// As [`scan`](Self::scan), without a member's own. Rank 0's `data` stay as they are.
    pub fn exclusive_scan<T: Pod>(&self, data: &mut [T], op: impl Operator<T>) -> Result<()> {
        self.combine(data, op, |data, combiner| Collective::Scan {
            data,
            combiner,
            is_exclusive: true,
        })
    }

    #[inline]
    fn combine<T: Pod>(
        &self,
        data: &mut [T],
        op: impl Operator<T>,
        collective: impl for<'a> FnOnce(*mut [u8], Combiner<'a>) -> Collective<'a>,
    ) -> Result<()> {
        // SAFETY: the bytes are borrowed mutably, and any are a value.
        op.with(|combiner| unsafe {
            self.run(combiner.map(|it| collective(bytes_of(&raw mut *data), it)))
        })
    }

    /// Every member's `mine`, in rank order. Collective; all give as many elements.
    pub fn all_gather<T: Pod>(&self, mine: &[T]) -> Result<Vec<T>> {
        let (mut all, refusal) = match zeroed::<T>(self.size().saturating_mul(mine.len())) {
            Ok(all) => (all, Ok(())),
            Err(error) => (Vec::new(), Err(error.during(Kind::AllGather.name()))),
        };
        let (mine, parts) = (mine.as_ptr().cast(), Parts::Equal(size_of_val(mine)));
        // SAFETY: `all` has room for every part.
        unsafe {
            self.run(refusal.map(|()| Collective::AllGather {
                mine,
                all: all.as_mut_ptr().cast(),
                parts,
            }))
        }?;
        Ok(all)
    }

    /// The [untyped](crate::raw) form of [`all_gather`](Self::all_gather).
    pub fn all_gather_bytes(&self, mine: &[u8]) -> Result<Vec<u8>> {
        self.all_gather(mine)
    }

    /// Makes each member's part of `all` a copy of its `mine`. Collective.
    ///
    /// In this call and the next three, a buffer has one part for each member, in rank order. `counts`
    /// gives the elements of each; with `None` they are equal.
    pub fn all_gather_into<T: Pod>(
        &self,
        mine: &[T],
        all: &mut [T],
        counts: Option<&[usize]>,
    ) -> Result<()> {
        let parts = self.parts(all, counts).and_then(|parts| {
            match parts.bytes(self.rank()) / size_of::<T>().max(1) {
                due if due == mine.len() || size_of::<T>() == 0 => Ok(parts),
                due => refuse!(
                    Mismatch,
                    "this rank gives {} elements, but its part has {due}",
                    mine.len()
                ),
            }
        });
        let (mine, all) = (mine.as_ptr().cast(), all.as_mut_ptr().cast());
        // SAFETY: the parts have been checked against both slices.
        unsafe { self.run(parts.map(|parts| Collective::AllGather { mine, all, parts })) }
    }

    /// As [`all_gather_into`](Self::all_gather_into), at the member `root` alone. Elsewhere `all` and
    /// `counts` are ignored.
    pub fn gather<T: Pod>(
        &self,
        root: usize,
        mine: &[T],
        all: &mut [T],
        counts: Option<&[usize]>,
    ) -> Result<()> {
        let parts = if root == self.rank() { self.parts(all, counts) } else { Ok(Parts::Equal(0)) };
        let (mine, all) = (bytes_of(mine), all.as_mut_ptr().cast());
        // SAFETY: the parts have been checked against `all`, where it is used.
        unsafe { self.run(parts.map(|parts| Collective::Gather { root, mine, all, parts })) }
    }

    /// The reverse of [`gather`](Self::gather).
    pub fn scatter<T: Pod>(
        &self,
        root: usize,
        all: &[T],
        counts: Option<&[usize]>,
        mine: &mut [T],
    ) -> Result<()> {
        let parts = if root == self.rank() { self.parts(all, counts) } else { Ok(Parts::Equal(0)) };
        let (mine, all) = (bytes_of(&raw mut *mine), all.as_ptr().cast());
        // SAFETY: the parts have been checked against `all`, where it is used.
        unsafe { self.run(parts.map(|parts| Collective::Scatter { root, all, parts, mine })) }
    }

    /// Copies each part of `source` to its member, where it becomes this rank's part of `target`.
    /// Collective. `counts` are those of the source and of the target.
    pub fn all_to_all<T: Pod>(
        &self,
        source: &[T],
        target: &mut [T],
        counts: Option<[&[usize]; 2]>,
    ) -> Result<()> {
        let collective = self.parts(source, counts.map(|it| it[0])).and_then(|sent| {
            let received = self.parts(target, counts.map(|it| it[1]))?;
            Ok(Collective::AllToAll {
                source: source.as_ptr().cast(),
                sent,
                target: target.as_mut_ptr().cast(),
                received,
            })
        });
        // SAFETY: the parts have been checked against both slices.
        unsafe { self.run(collective) }
    }

    fn parts<'a, T>(&self, whole: &[T], counts: Option<&'a [usize]>) -> Result<Parts<'a>> {
        let (members, size, elements) = (self.size(), size_of::<T>(), whole.len());
        let parts =
            counts.map_or(Parts::Equal(elements / members * size), |it| Parts::Counts(it, size));
        match (parts.total(members)?, counts) {
            (total, _) if total == size_of_val(whole) => Ok(parts),
            (_, None) => refuse!(
                Argument,
                "{elements} elements do not make {members} equal parts; give counts"
            ),
            (total, _) => refuse!(
                Bounds,
                "the counts add up to {}, but the buffer has {elements} elements",
                total / size
            ),
        }
    }

    /// The *sparse exchange*: sends each of `records` to the member that `owners` names for it, and
    /// replaces the contents of `received` with those for this rank. They come by ascending sender, and
    /// in each sender's order. Collective.
    ///
    /// It needs no set-up, and a member need not know who sends to it. It takes O(log ranks) steps, and
    /// one message for each member that gets many records.
    ///
    /// ```
    /// # let job = sateen::Job::init()?;
    /// let positions = [0.1, 0.9, 0.5];
    /// let owners = positions.map(|x| (x * job.size() as f64) as usize);
    /// let mut mine = Vec::new();
    /// job.exchange(&positions, &owners, &mut mine)?;
    /// assert!(mine.iter().all(|x| (x * job.size() as f64) as usize == job.rank()));
    /// # job.finalize()?;
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn exchange<T: Pod>(
        &self,
        records: &[T],
        owners: &[usize],
        received: &mut Vec<T>,
    ) -> Result<()> {
        let arguments = || {
            if records.len() != owners.len() {
                refuse!(
                    Argument,
                    "{} records but {} owners; give one owner for each",
                    records.len(),
                    owners.len()
                );
            }
            Ok((records.as_ptr().cast(), size_of::<T>(), owners))
        };
        let room = |count| {
            received.clear();
            if count > received.capacity() {
                require_room::<T>(count)?;
                *received = Vec::with_capacity(count + count / 8);
            }
            Ok(received.as_mut_ptr().cast())
        };
        // SAFETY: there is a record for each owner. The vector has room, and on success is filled.
        unsafe { self.exchange_bytes(arguments(), room).map(|count| received.set_len(count)) }
    }

    /// The [untyped](crate::raw) form of [`exchange`](Self::exchange). `records` are their address, the
    /// size of one, and their owners. `room` gives the address for the number of records that come, which
    /// is also returned. If it fails, the team is poisoned.
    ///
    /// # Safety
    /// There is a record for each owner, and the room holds its records, apart from those.
    pub unsafe fn exchange_bytes<O: Copy + Display + TryInto<usize>>(
        &self,
        records: Result<(*const u8, usize, &[O])>,
        room: impl FnOnce(usize) -> Result<*mut u8>,
    ) -> Result<usize> {
        // Before the lock, which a fork may have caught held.
        self.runtime().check_open()?;
        // SAFETY: as the caller promises.
        unsafe { self.rank_group().exchange(&mut locked(&self.0.sorting), records, room) }
    }

    /// This member's result of local `work`; or, if that fails on any member, an error on all.
    /// Collective.
    ///
    /// A failure here also stands in for this member's call of any collective or split, or of a
    /// constructor of a window, a neighbourhood, or a forest from edges or a grid. So a front end calls
    /// it only where an argument is bad, and no rank hangs.
    pub fn together<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let mine = work();
        self.all_succeed(mine.as_ref().map(drop).map_err(Clone::clone))?;
        mine
    }

    pub(crate) fn all_succeed(&self, mine: Result<()>) -> Result<()> {
        self.rank_group().all_succeed(mine)
    }
}
