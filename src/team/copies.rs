//! Broadcast and all-gather.

use std::slice::from_raw_parts;

use sateen_transport::message::{Data, Destination, Flow, Messenger};

use super::agreement::{Among, joined};
use super::collective::Parts;
use super::long::Blocks;
use super::run::Run;

/// Up to this size, the whole result rides in the agreement.
const MAX_RIDING_BYTES: usize = 16 << 10;

impl<M: Messenger> Run<'_, M> {
    /// # Safety
    /// `data` holds `bytes`, which may be written except at the root.
    #[inline]
    pub(super) async unsafe fn broadcast(&mut self, root: usize, data: *mut u8, bytes: usize) {
        let is_root = root == self.group.rank;
        // SAFETY: as the caller promises.
        unsafe {
            if self.group.size() == 2 {
                match is_root {
                    true => self.send(root ^ 1, Data::Run(data), bytes, Flow::Landing),
                    false => self.receive(root, Destination::Run(data), bytes),
                }
                self.complete().await;
            } else if bytes <= MAX_RIDING_BYTES {
                let mine = from_raw_parts(data, if is_root { bytes } else { 0 });
                self.agree_on(Among::Team, mine, &joined).await;
                if self.holds(bytes) && !is_root {
                    data.copy_from_nonoverlapping(self.state.held.as_ptr(), bytes);
                }
            } else {
                self.agree().await;
                self.broadcast_long(root, data, bytes).await;
            }
        }
    }

    /// # Safety
    /// As for [`broadcast`](Self::broadcast). The members have agreed.
    pub(super) async unsafe fn broadcast_long(&mut self, root: usize, data: *mut u8, bytes: usize) {
        let chunks = self.chunks(bytes, 1);
        self.is_paced = chunks.len() > 1;
        for (first, bytes) in chunks.take(if self.goes_on() { usize::MAX } else { 0 }) {
            for circle in [self.leaders(root), Some(self.host(root))].into_iter().flatten() {
                // SAFETY: as the caller promises.
                unsafe { self.broadcast_in(circle, data.add(first), bytes) }.await;
            }
        }
    }

    /// # Safety
    /// `all` holds the `parts` of the members that take part, and `mine` this rank's. It may lie in `all`.
    #[inline]
    pub(super) async unsafe fn all_gather(
        &mut self,
        among: Among,
        mine: *const u8,
        all: *mut u8,
        parts: Parts<'_>,
    ) {
        let (size, own) = match among {
            Among::Team => (self.group.size(), self.group.rank),
            Among::Host => {
                (self.group.on_host().len(), self.group.placement.place(self.group.rank).1)
            }
        };
        let starts = parts.starts();
        let (start, bytes, total) = (starts.of(own), parts.bytes(own), starts.of(size));
        let is_apart = mine.addr() + bytes <= all.addr() || all.addr() + total <= mine.addr();
        // SAFETY: as the caller promises.
        unsafe {
            if among == Among::Team && size == 2 && (is_apart || mine == all.add(start)) {
                self.send(own ^ 1, Data::Run(mine), bytes, Flow::Mutual);
                self.receive(
                    own ^ 1,
                    Destination::Run(all.add(starts.of(own ^ 1))),
                    parts.bytes(own ^ 1),
                );
                self.complete().await;
                if self.is_sound() && is_apart {
                    all.add(start).copy_from_nonoverlapping(mine, bytes);
                }
            } else if among == Among::Host
                || size != 2 && total + LABEL_BYTES * size <= MAX_RIDING_BYTES
            {
                self.state.held.clear();
                self.state.held.extend_from_slice(&(own as u32).to_le_bytes());
                self.state.held.extend_from_slice(from_raw_parts(mine, bytes));
                self.agree_on_held(among, &joined).await;
                let mut rest =
                    if self.holds(total + LABEL_BYTES * size) { &self.state.held[..] } else { &[] };
                while let Some((&label, after)) = rest.split_first_chunk()
                    && let place = (u32::from_le_bytes(label) as usize).min(size - 1)
                    && let Some((part, after)) = after.split_at_checked(parts.bytes(place))
                {
                    all.add(starts.of(place)).copy_from_nonoverlapping(part.as_ptr(), part.len());
                    rest = after;
                }
            } else if size == 2 {
                // The other member may well take the first way.
                let copy = from_raw_parts(mine, bytes).to_vec();
                Box::pin(self.all_gather(among, copy.as_ptr(), all, parts)).await;
            } else {
                self.agree().await;
                if self.is_sound() {
                    all.add(start).copy_from(mine, bytes);
                }
                if self.goes_on() {
                    self.all_gather_long(Blocks(all, |rank| starts.of(rank))).await;
                }
            }
        }
    }

    /// # Safety
    /// The blocks are valid, and this rank's is in place.
    async unsafe fn all_gather_long(&mut self, blocks: Blocks<impl Fn(usize) -> usize + Copy>) {
        let (Blocks(all, start), group) = (blocks, self.group);
        let (leaders, host) = (&group.placement.leaders, self.host(0));
        // SAFETY: as the caller promises.
        unsafe {
            if leaders.len() == 1 || !group.placement.is_in_order {
                return self.share_blocks(self.everyone(), blocks, false).await;
            }
            self.gather_blocks(host, Blocks(all, |place| start(group.on_host()[0] + place))).await;
            if let Some(circle) = self.leaders(0) {
                let of_host =
                    |host: usize| start(leaders.get(host).map_or(group.size(), |&first| first));
                self.share_blocks(circle, Blocks(all, of_host), false).await;
            }
            self.broadcast_in(host, all, start(group.size())).await;
        }
    }
}

/// Ahead of a part that rides: its member's place.
const LABEL_BYTES: usize = size_of::<u32>();
