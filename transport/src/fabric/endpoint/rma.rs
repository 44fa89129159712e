//! RMA writes and reads of a peer's registered memory, from and to lists of segments.

use super::{Address, FabricEndpoint};
use crate::buffer::Buffer;
use crate::fabric::operation::Purpose;
use crate::rma::{Local, LocalSegment, MAX_SEGMENTS, Registration, RemoteSegment};
use crate::{Result, refuse};
use libfabric_sys as sys;
use std::ffi::c_void;

/// How many of its first bytes a read that would be slow takes last.
const SHIFT: usize = 512;
/// The most room that an endpoint's pooled transfers hold at once, whatever the number of peers.
const POOL_BYTES: usize = 2 << 20;

impl FabricEndpoint {
    /// Readies the caller's memory for writes from it, or else for reads into it. This fails if
    /// the provider pins memory and cannot pin all of `span`.
    ///
    /// # Safety
    /// Operations use the registration only for memory that stays mapped from now until their events.
    #[inline]
    pub unsafe fn register(&mut self, span: LocalSegment, write: bool) -> Result<Registration> {
        let access = if write { sys::FI_WRITE } else { sys::FI_READ };
        // SAFETY: the caller's promise.
        unsafe { self.registry.register(&self.raw_endpoint, span, access) }
    }

    /// Gives a registration back, once. It lasts until the operations that use it have ended.
    #[inline]
    pub fn deregister(&mut self, registration: Registration) {
        self.registry.release(&self.raw_endpoint, registration);
    }

    /// Whether a read that begins with `first` is quicker if both its lists leave a segment free.
    pub(crate) fn splits_read(&self, first: RemoteSegment) -> bool {
        self.shifts_reads && first.bytes >= 32 << 10 && first.address.is_multiple_of(4 << 10)
    }

    /// Starts copying `local` to `remote`, or back unless `write`. One event with `token` follows,
    /// once the bytes are in place. False means busy: try again after [`next_event`](Self::next_event).
    ///
    /// # Safety
    /// Local segments stay valid until that event or the endpoint's end, and those of a read unused.
    /// `remote` lies within the memory that `key` covers, which not every provider checks.
    pub unsafe fn transfer(
        &mut self,
        to: Address,
        write: bool,
        local: Local<'_>,
        remote: &[RemoteSegment],
        key: u64,
        token: u64,
    ) -> Result<bool> {
        let (posted, buffer, registration) = match local {
            Local::Segments(local, registration) => {
                let local = (local, self.registry.descriptor(registration));
                // SAFETY: the caller's promise.
                (unsafe { self.post_transfer(to, write, local, remote, key) }, None, registration)
            }
            Local::Pooled(buffer) => {
                let posted = self.describe_pooled(&buffer).and_then(|descriptor| {
                    let whole = [LocalSegment { start: buffer.start(), bytes: buffer.len() }];
                    // SAFETY: the operation keeps the buffer, and the caller vouches for `remote`.
                    unsafe { self.post_transfer(to, write, (&whole, descriptor), remote, key) }
                });
                (posted, Some(buffer), Registration::NONE)
            }
        };
        match (&posted, buffer) {
            (Ok(true), buffer) => self.begin_access(to, token, buffer, registration),
            (_, Some(buffer)) => self.pool.give(buffer),
            (_, None) => {}
        }
        posted
    }

    /// Over its budget the pool refuses. To wait would be to wait for peers that may be dead.
    fn describe_pooled(&mut self, buffer: &Buffer) -> Result<*mut c_void> {
        if self.pooled_bytes + buffer.capacity() > POOL_BYTES {
            refuse!(System, "{} bytes of the registered pool are in use", self.pooled_bytes);
        }
        self.registry.describe(&self.raw_endpoint, buffer)
    }

    /// # Safety
    /// That of [`transfer`](Self::transfer), and the descriptor covers the local segments.
    unsafe fn post_transfer(
        &mut self,
        to: Address,
        write: bool,
        (local, descriptor): (&[LocalSegment], *mut c_void),
        remote: &[RemoteSegment],
        key: u64,
    ) -> Result<bool> {
        self.check_lists(local, remote)?;
        let Some(addr) = self.access_target(to)? else { return Ok(false) };
        let shifted = if write { None } else { self.shifted(local, remote) };
        let (local, remote) = match &shifted {
            Some((ours, theirs)) => (&ours[..=local.len()], &theirs[..=remote.len()]),
            None => (local, remote),
        };
        let (raw_endpoint, op_context) =
            (self.raw_endpoint.as_ptr(), self.operations.next_context());
        // SAFETY: the context is free, and is kept until the completion. The lists fit it, and the
        // caller keeps the segments valid as long.
        unsafe {
            for (place, &LocalSegment { start, bytes }) in local.iter().enumerate() {
                (*op_context).local[place] = sys::iovec { iov_base: start.cast(), iov_len: bytes };
                (*op_context).descriptors[place] = descriptor;
            }
            for (place, segment) in remote.iter().enumerate() {
                (*op_context).remote[place] =
                    sys::fi_rma_iov { addr: segment.address, len: segment.bytes, key };
            }
            let request = sys::fi_msg_rma {
                msg_iov: (&raw const (*op_context).local).cast(),
                desc: (&raw mut (*op_context).descriptors).cast(),
                iov_count: local.len(),
                addr,
                rma_iov: (&raw const (*op_context).remote).cast(),
                rma_iov_count: remote.len(),
                context: op_context.cast(),
                data: 0,
            };
            if write {
                let flags = sys::FI_COMPLETION | sys::FI_DELIVERY_COMPLETE;
                self.raw_endpoint
                    .accepted("fi_writemsg", sys::fi_writemsg(raw_endpoint, &request, flags))
            } else {
                let code = sys::fi_readmsg(raw_endpoint, &request, sys::FI_COMPLETION);
                self.raw_endpoint.accepted("fi_readmsg", code)
            }
        }
    }

    fn check_lists(&self, local: &[LocalSegment], remote: &[RemoteSegment]) -> Result<()> {
        let bytes =
            total("local", local.iter().map(|segment| segment.bytes), self.limits.local_segments)?;
        let remote_bytes = self.remote_total(remote)?;
        if bytes != remote_bytes {
            refuse!(
                Mismatch,
                "the local segments hold {bytes} bytes and the remote ones {remote_bytes}"
            );
        }
        if bytes > self.limits.message_bytes {
            refuse!(
                Argument,
                "{bytes} bytes exceed the provider's limit of {}",
                self.limits.message_bytes
            );
        }
        Ok(())
    }

    /// The lists of a read that would be slow, each with one more segment. Reading the first bytes
    /// last moves all the others within the socket's pages.
    fn shifted(
        &self,
        local: &[LocalSegment],
        remote: &[RemoteSegment],
    ) -> Option<([LocalSegment; MAX_SEGMENTS], [RemoteSegment; MAX_SEGMENTS])> {
        let (&into, &from) = (local.first()?, remote.first()?);
        let has_room =
            local.len() < self.limits.local_segments && remote.len() < self.limits.remote_segments;
        if !(self.splits_read(from) && into.bytes > SHIFT && has_room) {
            return None;
        }
        let (mut ours, mut theirs) = ([into; MAX_SEGMENTS], [from; MAX_SEGMENTS]);
        ours[..local.len()].copy_from_slice(local);
        theirs[..remote.len()].copy_from_slice(remote);
        ours[0] = LocalSegment { start: into.start.wrapping_add(SHIFT), bytes: into.bytes - SHIFT };
        theirs[0] =
            RemoteSegment { address: from.address + SHIFT as u64, bytes: from.bytes - SHIFT };
        (ours[local.len()].bytes, theirs[remote.len()].bytes) = (SHIFT, SHIFT);
        Some((ours, theirs))
    }

    pub(super) fn remote_total(&self, remote: &[RemoteSegment]) -> Result<usize> {
        total("remote", remote.iter().map(|segment| segment.bytes), self.limits.remote_segments)
    }

    /// The provider's address for `to`, unless enough accesses to it are in flight already.
    pub(super) fn access_target(&self, to: Address) -> Result<Option<sys::fi_addr_t>> {
        let peer = self.peer(to)?;
        Ok((peer.accesses < self.accesses_per_peer).then_some(peer.native))
    }

    pub(super) fn begin_access(
        &mut self,
        to: Address,
        token: u64,
        buffer: Option<Buffer>,
        registration: Registration,
    ) {
        self.peers[to.index()].accesses += 1;
        self.pooled_bytes += buffer.as_ref().map_or(0, Buffer::capacity);
        self.registry.share(registration);
        self.operations.begin(Purpose::Access { to, token, buffer, registration });
    }
}

/// The bytes in a list of segments. An empty transfer would wedge libfabric 1.17's `shm`.
fn total(
    side: &str,
    mut lengths: impl ExactSizeIterator<Item = usize>,
    limit: usize,
) -> Result<usize> {
    if !(1..=limit).contains(&lengths.len()) {
        refuse!(Argument, "the provider takes 1 to {limit} {side} segments, not {}", lengths.len());
    }
    match lengths.try_fold(0_usize, |sum, bytes| sum.checked_add(bytes).filter(|_| bytes > 0)) {
        Some(sum) => Ok(sum),
        None => refuse!(Argument, "a {side} segment is empty, or their total overflows"),
    }
}
