//! Rendezvous: the receiver gets a long message on the native path. Over the fabric the sender registers
//! it as a region for the time being. Within a host the kernel copies it.

use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};
use sateen_datatype::{Layout, raw};

use super::messages::MessageLinks;
use crate::message::{Data, MAX_WHOLE_BYTES, Offer};
use crate::operation::{Action, Completion, Operation, OrderedAfter};
use crate::planner::{Access, Costs, Path, Reach, plan};
use crate::protocol::Part;
use crate::rma::{LocalSegment, RemoteKey, RemoteSegment};
use crate::target::{Link, Target};
use crate::{Atomicity, Segment};

/// From this size, sparing a copy is worth a registration and a round trip: by RDMA, and through a socket.
const MIN_RDMA_BYTES: usize = 128 << 10;
const MIN_SOCKET_BYTES: usize = 512 << 10;
/// The same where `SATEEN_PATH=native`.
const MIN_FORCED_BYTES: usize = 8 << 10;

/// The sizes that the kernel copies. It does so under the worker's lock, in one go.
const KERNEL_BYTES: std::ops::Range<usize> = 40 << 10..128 << 20;
/// Set in the id of such an offer, which is an address, and in no region's number.
const IS_ADDRESS: u64 = 1 << 63;

/// An offer's payload, which the layout's wire form follows.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Description {
    region: u64,
    /// Masked, as a window's is.
    key: u64,
    base: u64,
}

impl MessageLinks<'_> {
    fn may_use_kernel(&self) -> bool {
        self.peer_table.settings.path.is_none()
            && !self.peer_table.kernel_copy_forbidden.load(Relaxed)
    }

    /// # Safety
    /// The data are valid.
    pub(super) unsafe fn offer_to_kernel(
        &mut self,
        ring: usize,
        data: Data,
        bytes: usize,
    ) -> Option<Offer> {
        // SAFETY: as the caller promises.
        let start = (KERNEL_BYTES.contains(&bytes) && self.may_use_kernel())
            .then(|| unsafe { data.run() })??;
        let offer = Offer { id: start.addr() as u64 | IS_ADDRESS, description: Vec::new() };
        self.links.rings[ring].store_tuner.may_be_read_in_place().then_some(offer)
    }

    /// # Safety
    /// `start` has room for `bytes`.
    pub(super) unsafe fn copy_by_kernel(
        &mut self,
        channel: usize,
        offer: &[u8],
        start: *mut u8,
        bytes: usize,
    ) -> Option<u64> {
        let id: u64 =
            bytemuck::try_pod_read_unaligned(offer).ok().filter(|_| self.may_use_kernel())?;
        let (local, remote) =
            (LocalSegment { start, bytes }, RemoteSegment { address: id & !IS_ADDRESS, bytes });
        // SAFETY: the caller vouches for the room, and the sender keeps its message until it is answered.
        unsafe {
            self.peer_table.kernel_copy(self.channels[channel].rank, false, (&[local], &[remote]))
        }
        .ok()?;
        Some(id)
    }

    fn reach(&self) -> Option<Reach> {
        let (provider, settings) = (self.peer_table.provider.get()?, &self.peer_table.settings);
        let costs = Costs::new(provider, settings).forcing(settings.path);
        Some(Reach::Registered { costs, atomics: false })
    }

    /// # Safety
    /// The data stay valid until [`conceal`](Self::conceal).
    pub(super) unsafe fn expose(&mut self, data: Data, bytes: usize) -> Option<Offer> {
        let least = match self.peer_table.settings.path {
            Some(Path::Native) => MIN_FORCED_BYTES,
            _ if self.links.endpoint.as_ref()?.limits().rdma => MIN_RDMA_BYTES,
            _ => MIN_SOCKET_BYTES,
        };
        // SAFETY: as the caller promises.
        let (start, layout) = (bytes >= least).then(|| unsafe { data.layout(bytes) })??;
        let wire_bytes = size_of::<Description>() + raw::wire_len(&layout);
        if wire_bytes > MAX_WHOLE_BYTES
            || plan(&self.reach()?, Access::Read, &layout, &layout).path != Path::Native
        {
            return None;
        }
        let bounds = layout.bounds();
        let (start, span) = (
            start.wrapping_offset(bounds.start as isize).cast_mut(),
            (bounds.end - bounds.start) as usize,
        );
        // SAFETY: the caller keeps the memory, and only this rank's receiver has the key, which reads.
        let (id, RemoteKey { key, base }) =
            unsafe { self.links.endpoint.as_mut()?.register_remote(start, span) }.ok()?;
        let region = self.peer_table.unique_id();
        self.offered.insert(region, id);
        // For a get that has to go on packed.
        // SAFETY: as above.
        self.regions.insert(region, unsafe { Segment::private(start, span, Atomicity::Locks, ()) });

        let key = self.peer_table.secret.mask_key(region, key);
        let mut description = bytemuck::bytes_of(&Description { region, key, base }).to_vec();
        description.resize(wire_bytes, 0);
        raw::write_wire(&layout, &mut description[size_of::<Description>()..]);
        Some(Offer { id: region, description })
    }

    pub(super) fn conceal(&mut self, region: u64) {
        let Some(id) = self.offered.remove(&region) else { return };
        self.regions.remove(&region);
        if let Some(endpoint) = &mut self.links.endpoint {
            endpoint.deregister_remote(id);
        }
    }

    /// Starts to get what `description` offers, if that goes native. Returns the operation's id.
    ///
    /// # Safety
    /// The `result` stays valid until the operation has an outcome.
    pub(super) unsafe fn start_get(
        &mut self,
        channel: usize,
        description: &[u8],
        result: (*mut u8, Layout),
    ) -> Option<u64> {
        let (head, wire) = description.split_at_checked(size_of::<Description>())?;
        let Description { region, key, base } = bytemuck::pod_read_unaligned(head);
        let (layout, reach) = (&Layout::from_bytes(wire).ok()?, self.reach()?);
        let plan = plan(&reach, Access::Read, &result.1, layout);
        let shape = |layout: &Layout| (layout.primitive(), layout.elements());
        if plan.path != Path::Native || shape(layout) != shape(&result.1) {
            return None;
        }
        let bounds = layout.bounds();
        let target = Target {
            rank: self.channels[channel].rank,
            bytes: (bounds.end - bounds.start) as usize,
            atomicity: Atomicity::Locks,
            region,
            key: RemoteKey { key: self.peer_table.secret.mask_key(region, key), base },
            link: Link::Fabric,
            reach,
            direct: None,
        };
        let operation = Operation {
            action: Action::Get,
            // The region begins at the layout's lowest byte.
            offset: bounds.start.wrapping_neg() as usize,
            layout,
            source: (std::ptr::null(), layout),
            result: (result.0, &result.1),
            after: OrderedAfter::Fence,
            completion: Completion::Tracked,
        };
        let (elements, span) = (0..layout.elements(), 0..target.bytes);
        let part = Part { elements, span, path: plan.path, pooled: plan.pooled };
        self.links.has_used_fabric = true;
        self.counters.count_operation(plan.path, layout.bytes());
        // SAFETY: as the caller promises.
        self.with_initiator(channel, |it, io| unsafe {
            it.start(&target, &operation, part, true, io)
        })
        .ok()
    }
}
