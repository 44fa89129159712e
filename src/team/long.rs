//! The schedules for long data, in place in the caller's buffer. The buffer is cut into one *block* for
//! each member of a circle, and no rank sends or receives much more than the buffer's size.

use std::ops::Range;

use sateen_transport::message::{Data, Destination, Flow, Messenger};

use super::combiner::{Combiner, How};
use super::run::Run;

/// A shorter broadcast, or one among no more members than this, sends all the data down a tree.
const MIN_SCATTERED_BYTES: usize = 128 << 10;
const MAX_TREE: usize = 4;

/// The members that run a schedule among themselves.
#[derive(Clone, Copy)]
pub(super) struct Circle<'a> {
    /// Their team ranks; all in order, if `None`.
    ranks: Option<&'a [usize]>,
    pub(super) size: usize,
    own: usize,
    /// The place of the root, and the rank that takes it.
    root: (usize, usize),
}

impl Circle<'_> {
    fn rank(&self, place: usize) -> usize {
        match place % self.size {
            place if place == self.root.0 => self.root.1,
            place => self.ranks.map_or(place, |ranks| ranks[place]),
        }
    }

    /// How far this rank comes after the root.
    fn relative(&self) -> usize {
        (self.own + self.size - self.root.0) % self.size
    }

    /// The distances to this rank's children in a binomial tree from the root, nearest first.
    fn children(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        let (relative, size) = (self.relative(), self.size);
        let levels = relative.trailing_zeros().min(size.next_power_of_two().ilog2());
        (0..levels).map(|level| 1 << level).filter(move |distance| relative + distance < size)
    }

    /// The distance back to its parent there.
    fn parent(&self) -> Option<usize> {
        Some(self.relative()).filter(|&it| it != 0).map(|it| 1 << it.trailing_zeros())
    }

    /// The places of the subtree that begins `offset` after this rank and has at most `span`.
    fn subtree(&self, offset: usize, span: usize) -> Range<usize> {
        self.own + offset..self.own + (offset + span).min(self.size - self.relative())
    }

    /// The rounds in which it halves, each with the blocks that a rank has before it and after.
    fn halvings(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + use<> {
        let size = self.size;
        (0..size.next_power_of_two().ilog2())
            .map(move |level| (size.div_ceil(1 << level), size.div_ceil(2 << level)))
    }
}

/// A buffer, and the byte at which each block begins.
#[derive(Clone, Copy)]
pub(super) struct Blocks<F>(pub(super) *mut u8, pub(super) F);

/// Nearly equal blocks of whole `unit`s.
pub(super) fn even(
    start: *mut u8,
    bytes: usize,
    unit: usize,
    count: usize,
) -> Blocks<impl Fn(usize) -> usize + Copy> {
    let each = bytes.div_ceil(unit).div_ceil(count) * unit;
    Blocks(start, move |block: usize| (block * each).min(bytes))
}

impl<F: Fn(usize) -> usize> Blocks<F> {
    /// The one or two runs of some `blocks`, which may wrap around.
    fn runs(
        &self,
        blocks: Range<usize>,
        count: usize,
    ) -> impl Iterator<Item = (*mut u8, usize)> + use<F> {
        let (first, end) = (blocks.start % count, blocks.start % count + blocks.len());
        let runs = [first..end.min(count), 0..end.saturating_sub(count)]
            .map(|it| (self.0.wrapping_add(self.1(it.start)), self.1(it.end) - self.1(it.start)));
        runs.into_iter().filter(|&(_, bytes)| bytes != 0)
    }
}

/// Unless they say otherwise, these are safe if their buffers are valid, and nothing else uses them
/// until they end.
impl<'a, M: Messenger> Run<'a, M> {
    pub(super) fn everyone(&self) -> Circle<'a> {
        Circle { ranks: None, size: self.group.size(), own: self.group.rank, root: (0, 0) }
    }

    /// The members of this host. Their root is `root` if that is among them, and otherwise their leader.
    pub(super) fn host(&self, root: usize) -> Circle<'a> {
        let (placement, ranks) = (&self.group.placement, self.group.on_host());
        let ((host, own), (its_host, its_place)) =
            (placement.place(self.group.rank), placement.place(root));
        let root = if host == its_host { (its_place, root) } else { (0, ranks[0]) };
        Circle { ranks: Some(ranks), size: ranks.len(), own, root }
    }

    /// The roots of all [hosts](Self::host), if this rank is one.
    pub(super) fn leaders(&self, root: usize) -> Option<Circle<'a>> {
        let placement = &self.group.placement;
        let (ranks, own) = (&placement.leaders[..], placement.place(self.group.rank).0);
        let circle = Circle {
            ranks: Some(ranks),
            size: ranks.len(),
            own,
            root: (placement.place(root).0, root),
        };
        (circle.rank(own) == self.group.rank).then_some(circle)
    }

    unsafe fn send_blocks(
        &mut self,
        to: usize,
        runs: impl Iterator<Item = (*mut u8, usize)>,
        flow: Flow,
    ) {
        // SAFETY: as the caller promises.
        runs.for_each(|(start, bytes)| unsafe { self.send(to, Data::Run(start), bytes, flow) });
    }

    unsafe fn receive_blocks(&mut self, from: usize, runs: impl Iterator<Item = (*mut u8, usize)>) {
        // SAFETY: as the caller promises.
        runs.for_each(|(start, bytes)| unsafe {
            self.receive(from, Destination::Run(start), bytes)
        });
    }

    /// Completes a step in which these runs also combine what `from` sends for them, in either order.
    pub(super) async unsafe fn complete_combining(
        &mut self,
        from: usize,
        runs: impl Iterator<Item = (*mut u8, usize)>,
        combiner: &Combiner<'_>,
    ) {
        if let How::BuiltIn(combine) = &combiner.0 {
            // SAFETY: as the caller promises.
            runs.for_each(|(start, bytes)| unsafe {
                self.receive(from, Destination::Combined(start, combine), bytes)
            });
            return self.complete().await;
        }
        // A function may be slow, or call Sateen, so it does not run under the worker's lock.
        let runs: Vec<_> = runs.collect();
        self.state.incoming.resize(runs.iter().map(|run| run.1).sum(), 0);
        let places = runs.iter().scan(self.state.incoming.as_mut_ptr(), |next, &(_, bytes)| {
            Some((std::mem::replace(next, next.wrapping_add(bytes)), bytes))
        });
        // SAFETY: the scratch buffer has room for all, and the caller vouches for the runs.
        unsafe {
            self.receive_blocks(from, places.clone());
            self.complete().await;
            for (&(start, bytes), (place, _)) in runs.iter().zip(places) {
                self.combine(combiner, start, place, bytes);
            }
        }
    }

    /// Combines `bytes` at `later` into those at `earlier`.
    pub(super) unsafe fn combine(
        &mut self,
        combiner: &Combiner<'_>,
        earlier: *mut u8,
        later: *const u8,
        bytes: usize,
    ) {
        if self.is_sound() {
            // SAFETY: as the caller promises.
            let (earlier, later) = unsafe {
                (
                    std::slice::from_raw_parts_mut(earlier, bytes),
                    std::slice::from_raw_parts(later, bytes),
                )
            };
            self.or_poison(combiner.apply(earlier, later));
        }
    }

    /// Leaves each member its own block of the result. The others hold partial results.
    pub(super) async unsafe fn reduce_scatter(
        &mut self,
        circle: Circle<'_>,
        blocks: Blocks<impl Fn(usize) -> usize>,
        combiner: &Combiner<'_>,
    ) {
        let Circle { size, own, .. } = circle;
        for (before, after) in circle.halvings() {
            let (sent, kept) = (
                blocks.runs(own + after..own + before, size),
                blocks.runs(own..own + before - after, size),
            );
            // SAFETY: as the caller promises, and the two sets of blocks are apart.
            unsafe {
                self.send_blocks(circle.rank(own + after), sent, Flow::Eager);
                self.complete_combining(circle.rank(own + size - after), kept, combiner).await;
            }
        }
    }

    /// Gives each member every other's block. If the `root_has_all`, its buffer is only read.
    pub(super) async unsafe fn share_blocks(
        &mut self,
        circle: Circle<'_>,
        blocks: Blocks<impl Fn(usize) -> usize>,
        root_has_all: bool,
    ) {
        let Circle { size, own, .. } = circle;
        let needs = |place: usize| !root_has_all || place % size != circle.root.0;
        for (after, before) in circle.halvings().rev() {
            let to = own + size - before;
            let sent = blocks.runs(own..own + after - before, size).filter(|_| needs(to));
            let missing = blocks.runs(own + before..own + after, size).filter(|_| needs(own));
            // SAFETY: as the caller promises, and the two sets of blocks are apart.
            unsafe {
                self.send_blocks(circle.rank(to), sent, Flow::Mutual);
                self.receive_blocks(circle.rank(own + before), missing);
            }
            self.complete().await;
        }
    }

    /// Gives the root every member's block. Those on the way are written too.
    pub(super) async unsafe fn gather_blocks(
        &mut self,
        circle: Circle<'_>,
        blocks: Blocks<impl Fn(usize) -> usize>,
    ) {
        let Circle { size, own, .. } = circle;
        // SAFETY: as the caller promises.
        unsafe {
            for distance in circle.children() {
                self.receive_blocks(
                    circle.rank(own + distance),
                    blocks.runs(circle.subtree(distance, distance), size),
                );
            }
            self.complete().await;
            if let Some(distance) = circle.parent() {
                let runs = blocks.runs(circle.subtree(0, distance), size);
                self.send_blocks(circle.rank(own + size - distance), runs, Flow::Landing);
                self.complete().await;
            }
        }
    }

    /// Copies the root's `bytes` at `start` to the others.
    pub(super) async unsafe fn broadcast_in(
        &mut self,
        circle: Circle<'_>,
        start: *mut u8,
        bytes: usize,
    ) {
        let Circle { size, own, .. } = circle;
        let (scatters, blocks) =
            (size > MAX_TREE && bytes >= MIN_SCATTERED_BYTES, even(start, bytes, 64, size));
        let part = |offset, span| {
            blocks.runs(if scatters { circle.subtree(offset, span) } else { 0..size }, size)
        };
        // SAFETY: as the caller promises.
        unsafe {
            if let Some(distance) = circle.parent() {
                self.receive_blocks(circle.rank(own + size - distance), part(0, distance));
                self.complete().await;
            }
            for distance in circle.children().rev() {
                self.send_blocks(
                    circle.rank(own + distance),
                    part(distance, distance),
                    Flow::Landing,
                );
                self.complete().await;
            }
            if scatters {
                self.share_blocks(circle, blocks, true).await;
            }
        }
    }

    /// The chunks that long data go in, one after another. A chunk stays in the cache from one step to
    /// the next, and bounds the scratch memory. They depend on no transport, since they fix the order of sums.
    pub(super) fn chunks(
        &self,
        bytes: usize,
        unit: usize,
    ) -> impl ExactSizeIterator<Item = (usize, usize)> + use<M> {
        let chunk = (self.group.size() << 19).min(4 << 20) / unit * unit;
        (0..bytes).step_by(chunk).map(move |first| (first, chunk.min(bytes - first)))
    }
}
