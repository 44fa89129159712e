//! The typed exchanges, whole and as begin and end.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use sateen_datatype::{Element, Op};
use sateen_transport::{Error, Result};

use super::Forest;
use super::arrays::{SourceArray, TargetArray, Value, values};
use super::call::ExchangeKind::{self, Broadcast, Gather, Reduce, Scatter};
use super::call::Values;
use crate::buffer::Buffer;

fn during(kind: ExchangeKind) -> impl Fn(Error) -> Error {
    move |error| error.during(kind)
}

impl Forest {
    /// Combines each root's `width` values into each of its leaves; [`Op::Replace`] copies them.
    pub fn broadcast<T: Value>(
        &self,
        width: usize,
        roots: &(impl SourceArray<T> + ?Sized),
        leaves: &mut (impl TargetArray<T> + ?Sized),
        op: Op,
    ) -> Result<()> {
        self.between(Broadcast, values::<T>(width, op), roots.source(), &[leaves.target()])
    }

    /// Combines each leaf's `width` values into its root, in the [order of edges](Self#order).
    pub fn reduce<T: Value>(
        &self,
        width: usize,
        leaves: &(impl SourceArray<T> + ?Sized),
        roots: &mut (impl TargetArray<T> + ?Sized),
        op: Op,
    ) -> Result<()> {
        self.between(Reduce, values::<T>(width, op), leaves.source(), &[roots.target()])
    }

    /// [`broadcast`](Self::broadcast) where roots and leaves index one array. Every value read is
    /// the one from before the call.
    pub fn broadcast_in_place<T: Value>(
        &self,
        width: usize,
        data: &mut (impl TargetArray<T> + ?Sized),
        op: Op,
    ) -> Result<()> {
        let data = data.target();
        self.between(Broadcast, values::<T>(width, op), data, &[data])
    }

    /// [`reduce`](Self::reduce) where roots and leaves index one array. Every leaf gives its value
    /// from before the call.
    pub fn reduce_in_place<T: Value>(
        &self,
        width: usize,
        data: &mut (impl TargetArray<T> + ?Sized),
        op: Op,
    ) -> Result<()> {
        let data = data.target();
        self.between(Reduce, values::<T>(width, op), data, &[data])
    }

    /// [`reduce`](Self::reduce) that also leaves in `previous`, at each leaf's index, what its root
    /// held just before that leaf's turn.
    ///
    /// ```
    /// # use sateen::{Forest, Job, Op, Root};
    /// # let job = Job::init()?;
    /// // Two leaves claim 3 and 4 places from one counter.
    /// let counter = Root { rank: job.rank(), index: 0 };
    /// let forest = Forest::new(&job, 1, None, &[counter, counter])?;
    /// let (mut next, mut starts) = ([10], [0; 2]);
    /// forest.fetch_op(1, &[3, 4], &mut next, &mut starts, Op::Sum)?;
    /// assert_eq!((starts, next), ([10, 13], [17]));
    /// # job.finalize()?;
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn fetch_op<T: Element>(
        &self,
        width: usize,
        leaves: &(impl SourceArray<T> + ?Sized),
        roots: &mut (impl TargetArray<T> + ?Sized),
        previous: &mut (impl TargetArray<T> + ?Sized),
        op: Op,
    ) -> Result<()> {
        let targets = [roots.target(), previous.target()];
        self.between(ExchangeKind::Fetch, values::<T>(width, op), leaves.source(), &targets)
    }

    /// Collects every leaf's values at its root. `gathered` holds root after root, each with as
    /// many points as its [degree](Self::degrees), in the [order of edges](Self#order).
    pub fn gather<T: Value>(
        &self,
        width: usize,
        leaves: &(impl SourceArray<T> + ?Sized),
        gathered: &mut (impl TargetArray<T> + ?Sized),
    ) -> Result<()> {
        self.between(Gather, values::<T>(width, Op::Replace), leaves.source(), &[gathered.target()])
    }

    /// The reverse of [`gather`](Self::gather): each leaf gets its own point of `gathered`.
    pub fn scatter<T: Value>(
        &self,
        width: usize,
        gathered: &(impl SourceArray<T> + ?Sized),
        leaves: &mut (impl TargetArray<T> + ?Sized),
    ) -> Result<()> {
        let values = values::<T>(width, Op::Replace);
        self.between(Scatter, values, gathered.source(), &[leaves.target()])
    }

    /// Begins a [`broadcast`](Self::broadcast), whose end takes the leaves.
    pub fn begin_broadcast<T: Value>(
        &self,
        width: usize,
        roots: &(impl SourceArray<T> + ?Sized),
        op: Op,
    ) -> Result<Exchange<'_, T>> {
        self.begin_typed(Broadcast, values::<T>(width, op), roots.source())
    }

    /// Begins a [`reduce`](Self::reduce), whose end takes the roots.
    pub fn begin_reduce<T: Value>(
        &self,
        width: usize,
        leaves: &(impl SourceArray<T> + ?Sized),
        op: Op,
    ) -> Result<Exchange<'_, T>> {
        self.begin_typed(Reduce, values::<T>(width, op), leaves.source())
    }

    /// Begins a [`fetch_op`](Self::fetch_op), whose end takes the roots and the previous values.
    /// A bad argument here poisons the forest.
    pub fn begin_fetch_op<T: Element>(
        &self,
        width: usize,
        leaves: &(impl SourceArray<T> + ?Sized),
        op: Op,
    ) -> Result<Fetch<'_, T>> {
        self.begin_typed(ExchangeKind::Fetch, values::<T>(width, op), leaves.source()).map(Fetch)
    }

    /// Begins a [`gather`](Self::gather), whose end takes the gathered array.
    pub fn begin_gather<T: Value>(
        &self,
        width: usize,
        leaves: &(impl SourceArray<T> + ?Sized),
    ) -> Result<Exchange<'_, T>> {
        self.begin_typed(Gather, values::<T>(width, Op::Replace), leaves.source())
    }

    /// Begins a [`scatter`](Self::scatter), whose end takes the leaves.
    pub fn begin_scatter<T: Value>(
        &self,
        width: usize,
        gathered: &(impl SourceArray<T> + ?Sized),
    ) -> Result<Exchange<'_, T>> {
        self.begin_typed(Scatter, values::<T>(width, Op::Replace), gathered.source())
    }

    /// A whole exchange on arrays that the caller has borrowed, those that it writes mutably.
    pub(super) fn between(
        &self,
        kind: ExchangeKind,
        values: Result<Values>,
        source: Buffer,
        targets: &[Buffer],
    ) -> Result<()> {
        // SAFETY: each array knows its size, and any bits are a value.
        unsafe { self.run(kind, values, source, targets) }.map_err(during(kind))
    }

    pub(super) fn begin_typed<T>(
        &self,
        kind: ExchangeKind,
        values: Result<Values>,
        source: Buffer,
    ) -> Result<Exchange<'_, T>> {
        // SAFETY: the array is borrowed and knows its size, and is not kept.
        let handle = unsafe { self.begin(kind, values, source) }.map_err(during(kind))?;
        Ok(Exchange { forest: self, kind, handle, of: PhantomData })
    }
}

/// An exchange that has read its source and not yet touched its target.
///
/// Beginning never waits, and borrows no array beyond the call. Neighbours begin their exchanges in
/// the same order; each may end them in any. Dropping one discards what it would have delivered.
/// That waits only for a neighbour that is at least 32 dropped exchanges and 8 MiB behind.
///
/// ```
/// # use sateen::{Forest, Job, Op, Root};
/// # let job = Job::init()?;
/// // Point 2 is a ghost of the next rank's point 0.
/// let next = Root { rank: (job.rank() + 1) % job.size(), index: 0 };
/// let forest = Forest::new(&job, 2, Some(&[2]), &[next])?;
/// let mut field = [1.0, 2.0, 0.0];
///
/// let exchange = forest.begin_broadcast(1, &field, Op::Replace)?;
/// field[0] += field[1]; // Work that needs no ghost.
/// exchange.end(&mut field)?;
/// assert_eq!(field, [3.0, 2.0, 1.0]);
/// # job.finalize()?;
/// # Ok::<(), sateen::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "an exchange delivers nothing until it is ended"]
pub struct Exchange<'forest, T> {
    forest: &'forest Forest,
    kind: ExchangeKind,
    handle: u64,
    of: PhantomData<fn(T) -> T>,
}

impl<T: Value> Exchange<'_, T> {
    /// Waits for the neighbours to begin, and combines the values into `target`. A bad `target`
    /// fails only this rank.
    pub fn end(self, target: &mut (impl TargetArray<T> + ?Sized)) -> Result<()> {
        self.finish(&[target.target()])
    }

    fn finish(self, targets: &[Buffer]) -> Result<()> {
        let this = ManuallyDrop::new(self);
        // SAFETY: both callers borrow arrays of the exchange's type, which know their sizes.
        unsafe { this.forest.end(this.handle, targets) }.map_err(during(this.kind))
    }
}

impl<T> Drop for Exchange<'_, T> {
    fn drop(&mut self) {
        self.forest.abandon(self.handle);
    }
}

/// A fetch-op that has read its leaves.
///
/// Its end sends the previous values back, and so takes a turn like a begin: neighbours end it at
/// the same place among the exchanges that they begin. It waits for the neighbours' ends, so they
/// also end it in the same order with respect to other forests' fetch-ops and to collectives.
/// Dropping it poisons the forest.
#[derive(Debug)]
#[must_use = "neighbours wait for the end of a fetch-op"]
pub struct Fetch<'forest, T>(Exchange<'forest, T>);

impl<T: Element> Fetch<'_, T> {
    /// Combines the leaves into `roots`, and waits for the `previous` values.
    pub fn end(
        self,
        roots: &mut (impl TargetArray<T> + ?Sized),
        previous: &mut (impl TargetArray<T> + ?Sized),
    ) -> Result<()> {
        self.0.finish(&[roots.target(), previous.target()])
    }
}
