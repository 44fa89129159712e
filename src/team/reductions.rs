//! All-reduce, reduce and scan. Which schedule runs depends on the sizes and the placement alone, so a
//! float result has the same bits on every run and transport.

use std::slice::from_raw_parts;

use sateen_transport::message::{Data, Destination, Flow, Messenger};

use super::agreement::Among;
use super::combiner::Combiner;
use super::long::even;
use super::run::Run;

/// Up to this size, all the data ride in the agreement.
const MAX_RIDING_BYTES: usize = 8 << 10;
/// The same between two members that share no memory. Their sums have one order whatever the schedule.
const MAX_RIDING_BYTES_APART: usize = 128 << 10;

/// These are safe if `data` holds `bytes` of whole elements, and nothing else uses it until they end.
impl<M: Messenger> Run<'_, M> {
    /// Runs a short reduction, and returns whether it was one. Those that `want` the result get it.
    #[inline]
    async unsafe fn reduce_short(
        &mut self,
        data: *mut u8,
        bytes: usize,
        combiner: &Combiner<'_>,
        wants: bool,
    ) -> bool {
        let group = self.group;
        let are_apart = || {
            group.size() == 2
                && !combiner.has_ties()
                && !group.runtime.shares_memory_with(group.world_ranks[group.rank ^ 1])
        };
        let is_short = bytes <= MAX_RIDING_BYTES || bytes <= MAX_RIDING_BYTES_APART && are_apart();
        if !is_short || !group.placement.is_in_order && !combiner.commutes() {
            return false;
        }
        let merge = |first: &mut Vec<u8>, second: &[u8]| combiner.apply(first, second);
        // SAFETY: as the caller promises.
        unsafe {
            self.agree_on(Among::Team, from_raw_parts(data, bytes), &merge).await;
            if self.holds(bytes) && wants {
                data.copy_from_nonoverlapping(self.state.held.as_ptr(), bytes);
            }
        }
        true
    }

    #[inline]
    pub(super) async unsafe fn all_reduce(
        &mut self,
        data: *mut u8,
        bytes: usize,
        combiner: &Combiner<'_>,
    ) {
        // SAFETY: as the caller promises.
        unsafe {
            if !self.reduce_short(data, bytes, combiner, true).await {
                self.all_reduce_long(data, bytes, combiner).await;
            }
        }
    }

    async unsafe fn all_reduce_long(
        &mut self,
        data: *mut u8,
        bytes: usize,
        combiner: &Combiner<'_>,
    ) {
        if !combiner.commutes() {
            // SAFETY: as the caller promises.
            return unsafe {
                self.scan(data, bytes, combiner, false).await;
                self.broadcast_long(self.group.size() - 1, data, bytes).await;
            };
        }
        self.agree_unless_two().await;
        let (unit, host, leaders) = (block_unit(combiner), self.host(0), self.leaders(0));
        let spans_hosts = host.size != self.group.size();
        for (first, bytes) in self.chunks(bytes, unit) {
            if !self.goes_on() {
                break;
            }
            let blocks = |count| even(data.wrapping_add(first), bytes, unit, count);
            // SAFETY: as the caller promises.
            unsafe {
                if spans_hosts && host.size > 1 {
                    self.reduce_scatter(host, blocks(host.size), combiner).await;
                    self.gather_blocks(host, blocks(host.size)).await;
                }
                if let Some(circle) = if spans_hosts { leaders } else { Some(host) } {
                    self.reduce_scatter(circle, blocks(circle.size), combiner).await;
                    self.share_blocks(circle, blocks(circle.size), false).await;
                }
                if spans_hosts {
                    self.broadcast_in(host, data.add(first), bytes).await;
                }
            }
        }
    }

    /// Only the root's data are written.
    pub(super) async unsafe fn reduce(
        &mut self,
        root: usize,
        data: *mut u8,
        bytes: usize,
        combiner: &Combiner<'_>,
    ) {
        let (is_root, last, unit) =
            (root == self.group.rank, self.group.size() - 1, block_unit(combiner));
        // SAFETY: as the caller promises.
        if unsafe { self.reduce_short(data, bytes, combiner, is_root) }.await {
            return;
        }
        let is_direct = last == 1 && combiner.commutes();
        if !is_direct {
            self.agree().await;
        }
        let chunks = self.chunks(bytes, unit);
        let is_chained = chunks.len() > last;
        self.is_paced = chunks.len() > 1;
        for (first, bytes) in chunks {
            if !self.goes_on() {
                break;
            }
            let mut work = data.wrapping_add(first);
            // SAFETY: as the caller promises. The scratch buffer is left alone until the next chunk.
            unsafe {
                if !is_root && !is_direct {
                    from_raw_parts(work, bytes).clone_into(&mut self.state.held);
                    work = self.state.held.as_mut_ptr();
                }
                if is_direct && is_root {
                    self.complete_combining(root ^ 1, [(work, bytes)].into_iter(), combiner).await;
                } else if is_direct {
                    self.send(root, Data::Run(work), bytes, Flow::Eager);
                } else if combiner.commutes() {
                    for circle in [Some(self.host(root)), self.leaders(root)].into_iter().flatten()
                    {
                        self.reduce_scatter(circle, even(work, bytes, unit, circle.size), combiner)
                            .await;
                        self.gather_blocks(circle, even(work, bytes, unit, circle.size)).await;
                    }
                } else {
                    self.scan_chunk(0, (work, bytes), combiner, is_chained).await;
                    match self.group.rank {
                        _ if root == last => {}
                        rank if rank == last => {
                            self.send(root, Data::Run(work), bytes, Flow::Landing)
                        }
                        _ if is_root => self.receive(last, Destination::Run(work), bytes),
                        _ => {}
                    }
                }
            }
            self.complete().await;
        }
    }

    /// If it `is_exclusive`, rank 0's data are not written.
    pub(super) async unsafe fn scan(
        &mut self,
        data: *mut u8,
        bytes: usize,
        combiner: &Combiner<'_>,
        is_exclusive: bool,
    ) {
        let (rank, size, chunks) =
            (self.group.rank, self.group.size(), self.chunks(bytes, combiner.size()));
        // With enough chunks in it, a chain keeps every rank busy, and each sends its data only once.
        let is_chained = chunks.len() >= size;
        self.agree().await;
        self.is_paced = chunks.len() > 1;
        for (first, bytes) in chunks {
            if !self.goes_on() {
                break;
            }
            let chunk = (data.wrapping_add(first), bytes);
            // SAFETY: as the caller promises.
            unsafe {
                if is_exclusive {
                    let later = (rank + 1 < size).then_some(rank + 1);
                    self.pass(chunk, later, rank.checked_sub(1), None).await;
                }
                self.scan_chunk(is_exclusive.into(), chunk, combiner, is_chained).await;
            }
        }
    }

    /// An inclusive scan among the ranks from `lowest` on.
    async unsafe fn scan_chunk(
        &mut self,
        lowest: usize,
        chunk: (*mut u8, usize),
        combiner: &Combiner<'_>,
        is_chained: bool,
    ) {
        let (rank, ranks) = (self.group.rank, lowest..self.group.size());
        let member =
            |other: usize| Some(other).filter(|it| ranks.contains(it) && ranks.contains(&rank));
        // SAFETY: as the caller promises.
        unsafe {
            if is_chained {
                self.pass(chunk, None, member(rank.wrapping_sub(1)), Some(combiner)).await;
                return self.pass(chunk, member(rank + 1), None, None).await;
            }
            for distance in (0..ranks.len().next_power_of_two().ilog2()).map(|level| 1 << level) {
                self.pass(
                    chunk,
                    member(rank + distance),
                    member(rank.wrapping_sub(distance)),
                    Some(combiner),
                )
                .await;
            }
        }
    }

    /// Sends the chunk to a later rank, and then replaces it with an earlier rank's, or with the
    /// combination of the two.
    async unsafe fn pass(
        &mut self,
        (start, bytes): (*mut u8, usize),
        to: Option<usize>,
        from: Option<usize>,
        combiner: Option<&Combiner<'_>>,
    ) {
        self.state.incoming.resize(bytes, 0);
        let incoming = self.state.incoming.as_mut_ptr();
        // SAFETY: as the caller promises, and the scratch buffer has the chunk's size.
        unsafe {
            to.inspect(|&to| self.send(to, Data::Run(start), bytes, Flow::Eager));
            from.inspect(|&from| self.receive(from, Destination::Run(incoming), bytes));
            self.complete().await;
            combiner
                .filter(|_| from.is_some())
                .inspect(|it| self.combine(it, incoming, start, bytes));
            if from.is_some() && self.is_sound() {
                start.copy_from_nonoverlapping(incoming, bytes);
            }
        }
    }
}

/// Blocks keep to elements, and where they can to cache lines.
fn block_unit(combiner: &Combiner<'_>) -> usize {
    if 64 % combiner.size() == 0 { 64 } else { combiner.size() }
}
