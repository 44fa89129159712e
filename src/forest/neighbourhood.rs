//! Neighbour reduce: a forest whose groups of edges are the caller's own layouts.

use std::collections::BTreeMap;

use sateen_datatype::{Element, Layout, Op, Primitive};
use sateen_transport::{Result, refuse};

use super::arrays::{SourceArray, TargetArray};
use super::call::{ExchangeKind, Values};
use super::graph::{Graph, Group, Points};
use super::setup::{agree_on_tag, in_set_up};
use super::{Exchange, Forest};
use crate::Team;
use crate::buffer::Buffer;

/// For each neighbour, a layout of what to send it, and one of where its data combine.
///
/// Layouts may overlap and differ in size, and a rank may be its own neighbour. The send buffer acts
/// as the leaves of a [`Forest`] and the receive buffer as its roots, with the same order of
/// combining and the same errors.
///
/// ```
/// use sateen::{Job, Layout, Neighbourhood, Op, Primitive::F64};
///
/// let job = Job::init()?;
/// let (next, previous) = ((job.rank() + 1) % job.size(), (job.rank() + job.size() - 1) % job.size());
/// // Our last two elements add into the next rank's first two.
/// let sends = [(next, Layout::indexed(F64, &[2], &[2])?)];
/// let receives = [(previous, Layout::contiguous(F64, 2)?)];
/// let ring = Neighbourhood::new(&job, &sends, &receives)?;
///
/// let mut values = [1.0, 2.0, 30.0, 40.0];
/// ring.reduce_in_place(&mut values, Op::Sum)?;
/// assert_eq!(values, [31.0, 42.0, 30.0, 40.0]);
/// job.finalize()?;
/// # Ok::<(), sateen::Error>(())
/// ```
#[derive(Debug)]
pub struct Neighbourhood {
    forest: Forest,
    /// `None` on a rank without layouts, where any type will do.
    primitive: Option<Primitive>,
}

/// Layouts, each with the rank at its other end.
type Edges<'a> = &'a [(usize, Layout)];

impl Neighbourhood {
    /// Pairs each of `sends` with the layout that its rank lists for this one in `receives`; several
    /// between the same ranks pair in order, and empty ones are ignored. Collective.
    ///
    /// A pair has equally many elements, layouts have one type, and none reaches before its base.
    pub fn new(team: &Team, sends: Edges<'_>, receives: Edges<'_>) -> Result<Self> {
        Self::connect(team, sends, receives).map_err(in_set_up)
    }

    fn connect(team: &Team, sends: Edges<'_>, receives: Edges<'_>) -> Result<Self> {
        let (own, mut primitive) = (team.rank(), None);
        let checked = by_rank(team, sends, &mut primitive)
            .and_then(|sends| Ok((sends, by_rank(team, receives, &mut primitive)?)));
        let tag = agree_on_tag(team.rank_group(), &checked)?;
        let (sends, receives) = checked?;

        let code = primitive.map_or(0, |primitive| primitive.code().into());
        let remote = sends.iter().filter(|(rank, _)| **rank != own);
        let told: Vec<_> =
            remote.map(|(&rank, it)| (rank, [counts(it), vec![code]].concat())).collect();
        let mut offered = BTreeMap::new();
        for (rank, mut counts) in
            team.rank_group().trade(told.iter().map(|it| (it.0, &it.1[..])))?
        {
            let primitive = counts.pop().and_then(|code| Primitive::from_code(code as u8));
            offered.insert(rank, (primitive, counts));
        }
        offered.extend(sends.get(&own).map(|layouts| (own, (primitive, counts(layouts)))));
        team.all_succeed(offered.keys().chain(receives.keys()).try_for_each(|rank| {
            let offer = offered.get(rank);
            let wanted = (primitive, receives.get(rank).map_or(Vec::new(), |it| counts(it)));
            if offer != Some(&wanted) {
                let (sent, wanted) = (describe(offer), describe(Some(&wanted)));
                refuse!(Mismatch, "rank {rank} sends {sent} to rank {own}, which expects {wanted}");
            }
            Ok(())
        }))?;

        let extents = (extent(&receives), extent(&sends));
        let mut groups: BTreeMap<usize, Group> = BTreeMap::new();
        let given = |layouts: Vec<Layout>| layouts.into_iter().map(Points::Given).collect();
        for (rank, layouts) in sends {
            groups.entry(rank).or_default().leaves = given(layouts);
        }
        for (rank, layouts) in receives {
            let group = groups.entry(rank).or_default();
            let roots = if rank == own { &mut group.their_roots } else { &mut group.roots };
            *roots = given(layouts);
        }
        let forest = Forest::assemble(team, tag, Graph::new(own, extents, groups));
        Ok(Self { forest, primitive })
    }

    /// Combines what each neighbour sends from its `send` buffer into `receive`.
    pub fn reduce<T: Element>(
        &self,
        send: &(impl SourceArray<T> + ?Sized),
        receive: &mut (impl TargetArray<T> + ?Sized),
        op: Op,
    ) -> Result<()> {
        let values = self.values(Some(T::PRIMITIVE), op);
        self.forest.between(ExchangeKind::Reduce, values, send.source(), &[receive.target()])
    }

    /// [`reduce`](Self::reduce) within one buffer. Every value sent is the one from before the call.
    pub fn reduce_in_place<T: Element>(
        &self,
        data: &mut (impl TargetArray<T> + ?Sized),
        op: Op,
    ) -> Result<()> {
        let (values, data) = (self.values(Some(T::PRIMITIVE), op), data.target());
        self.forest.between(ExchangeKind::Reduce, values, data, &[data])
    }

    /// Begins a [`reduce`](Self::reduce), whose end takes the receive buffer.
    pub fn begin_reduce<T: Element>(
        &self,
        send: &(impl SourceArray<T> + ?Sized),
        op: Op,
    ) -> Result<Exchange<'_, T>> {
        self.forest.begin_typed(
            ExchangeKind::Reduce,
            self.values(Some(T::PRIMITIVE), op),
            send.source(),
        )
    }

    /// As [`Forest::free`].
    pub fn free(self) -> Result<()> {
        self.forest.free()
    }

    /// [`Forest::run`] of a reduce, in the [untyped layer](crate::raw).
    ///
    /// # Safety
    /// Each buffer is null, or holds its layouts during the call.
    pub unsafe fn run(&self, op: Result<Op>, send: Buffer, receive: Buffer) -> Result<()> {
        let values = op.and_then(|op| self.values(None, op));
        // SAFETY: the layouts are the forest's points.
        unsafe { self.forest.run(ExchangeKind::Reduce, values, send, &[receive]) }
    }

    /// [`Forest::begin`] of a reduce.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn begin(&self, op: Result<Op>, send: Buffer) -> Result<u64> {
        let values = op.and_then(|op| self.values(None, op));
        // SAFETY: the layouts are the forest's points.
        unsafe { self.forest.begin(ExchangeKind::Reduce, values, send) }
    }

    /// [`Forest::end`] of a reduce.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn end(&self, exchange: u64, receive: Buffer) -> Result<()> {
        // SAFETY: the layouts are the forest's points.
        unsafe { self.forest.end(exchange, &[receive]) }
    }

    /// `buffer` is the type of the caller's buffers, if they have one.
    fn values(&self, buffer: Option<Primitive>, op: Op) -> Result<Values> {
        match (self.primitive, buffer) {
            (Some(layouts), Some(buffer)) if layouts != buffer => {
                refuse!(Mismatch, "the layouts are of {layouts} but the buffer is of {buffer}")
            }
            (layouts, _) => Ok(Values::new(layouts.or(buffer).unwrap_or(Primitive::U8), 1, op)),
        }
    }
}

fn by_rank(
    team: &Team,
    edges: Edges<'_>,
    primitive: &mut Option<Primitive>,
) -> Result<BTreeMap<usize, Vec<Layout>>> {
    let mut grouped: BTreeMap<usize, Vec<Layout>> = BTreeMap::new();
    for (rank, layout) in edges.iter().filter(|(_, layout)| !layout.is_empty()) {
        team.world_rank(*rank)?;
        let (this, low) = (layout.primitive(), layout.bounds().start);
        let others = *primitive.get_or_insert(this);
        if this != others {
            refuse!(Mismatch, "a layout for rank {rank} is of {this}, but others are of {others}");
        }
        if low < 0 {
            refuse!(Bounds, "a layout for rank {rank} touches byte {low}, before its buffer");
        }
        grouped.entry(*rank).or_default().push(layout.clone());
    }
    let mut layouts = grouped.values().flatten();
    if layouts.try_fold(0, |sum: isize, layout| sum.checked_add_unsigned(layout.bytes())).is_none()
    {
        refuse!(Argument, "the layouts' total size would overflow 63 bits");
    }
    Ok(grouped)
}

fn counts(layouts: &[Layout]) -> Vec<u64> {
    layouts.iter().map(|layout| layout.elements() as u64).collect()
}

/// The elements that a buffer needs for all these layouts.
fn extent(layouts: &BTreeMap<usize, Vec<Layout>>) -> usize {
    let end = |layout: &Layout| (layout.bounds().end as usize).div_ceil(layout.primitive().size());
    layouts.values().flatten().map(end).max().unwrap_or(0)
}

fn describe(layouts: Option<&(Option<Primitive>, Vec<u64>)>) -> String {
    match layouts {
        Some((Some(primitive), counts)) if !counts.is_empty() => {
            let counts: Vec<String> = counts.iter().map(u64::to_string).collect();
            format!("{} elements of {primitive}", counts.join(" + "))
        }
        _ => "nothing".into(),
    }
}
