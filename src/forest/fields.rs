//! Exchanges that keep their arrays while the caller computes. Several arrays share one.

use std::marker::PhantomData;

use sateen_datatype::Op;
use sateen_transport::Result;

use super::Forest;
use super::arrays::{SourceArray, TargetArray, Value, values};
use super::call::ExchangeKind;
use super::engine::Arrays;

/// A source and its target, borrowed for [`Forest::broadcast_while`] or [`Forest::reduce_while`].
#[derive(Debug)]
pub struct Field<'a>(Result<Arrays<'a>>, PhantomData<&'a mut ()>);

impl<'a> Field<'a> {
    /// Each point has `width` values, which combine into the target by `op`.
    #[inline]
    pub fn new<T: Value>(
        width: usize,
        source: &'a (impl SourceArray<T> + ?Sized),
        target: &'a mut (impl TargetArray<T> + ?Sized),
        op: Op,
    ) -> Self {
        let (source, target) = (source.source(), target.target());
        Self(values::<T>(width, op).map(|values| Arrays { values, source, target }), PhantomData)
    }

    /// The same where roots and leaves index one array. Every value read is the one from before the exchange.
    #[inline]
    pub fn in_place<T: Value>(
        width: usize,
        data: &'a mut (impl TargetArray<T> + ?Sized),
        op: Op,
    ) -> Self {
        let data = data.target();
        Self(
            values::<T>(width, op).map(|values| Arrays { values, source: data, target: data }),
            PhantomData,
        )
    }
}

impl Forest {
    /// A [`broadcast`](Self::broadcast) of all `fields`, in one message to each neighbour, while `work`
    /// runs. It costs no more than the blocking call. The work may read the sources, and make other
    /// exchanges; it does not run if this one is refused.
    ///
    /// ```
    /// # use sateen::{Field, Forest, Job, Op, Root};
    /// # let job = Job::init()?;
    /// let next = Root { rank: (job.rank() + 1) % job.size(), index: 0 };
    /// let forest = Forest::new(&job, 2, None, &[next])?;
    /// let (heat, colours) = ([1.5, 2.5], [7_u8, 9]);
    /// let (mut ghost_heat, mut ghost_colour) = ([0.0], [0]);
    ///
    /// let fields = &mut [
    ///     Field::new(1, &heat, &mut ghost_heat, Op::Replace),
    ///     Field::new(1, &colours, &mut ghost_colour, Op::Replace),
    /// ];
    /// let interior: f64 = forest.broadcast_while(fields, || heat.iter().sum())?;
    /// assert_eq!((interior, ghost_heat, ghost_colour), (4.0, [1.5], [7]));
    /// # job.finalize()?;
    /// # Ok::<(), sateen::Error>(())
    /// ```
    pub fn broadcast_while<R>(
        &self,
        fields: &mut [Field<'_>],
        work: impl FnOnce() -> R,
    ) -> Result<R> {
        self.exchange_while(ExchangeKind::Broadcast, fields, work)
    }

    /// The same for a [`reduce`](Self::reduce).
    pub fn reduce_while<R>(&self, fields: &mut [Field<'_>], work: impl FnOnce() -> R) -> Result<R> {
        self.exchange_while(ExchangeKind::Reduce, fields, work)
    }

    #[inline]
    fn exchange_while<R>(
        &self,
        kind: ExchangeKind,
        fields: &mut [Field<'_>],
        work: impl FnOnce() -> R,
    ) -> Result<R> {
        /// Ends the exchange if the work panics.
        struct Started<'a>(&'a Forest, u64);
        impl Drop for Started<'_> {
            fn drop(&mut self) {
                self.0.abandon(self.1);
            }
        }
        // SAFETY: the fields borrow arrays that know their sizes, and the exchange ends before this returns.
        let started =
            unsafe { self.start(kind, fields.iter().map(|field| field.0.clone()), false) };
        let started = Started(self, started.map_err(|error| error.during(kind))?);
        let value = work();
        self.wait(std::mem::ManuallyDrop::new(started).1)
            .map(|()| value)
            .map_err(|error| error.during(kind))
    }
}
