//! The provider's own atomics.

use super::{Address, FabricEndpoint};
use crate::buffer::Buffer;
use crate::rma::{AtomicKind, Registration, RemoteSegment};
use crate::{Result, refuse};
use libfabric_sys as sys;
use sateen_datatype::{Op, Primitive};

/// A remembered answer of [`FabricEndpoint::atomic_limit`].
pub(super) type KnownLimit = ((Primitive, AtomicKind), Option<usize>);

impl FabricEndpoint {
    /// The most elements in one such atomic, or `None` if the provider cannot do it.
    pub fn atomic_limit(&mut self, primitive: Primitive, kind: AtomicKind) -> Option<usize> {
        if let Some(known) = self.atomic_limits.iter().find(|known| known.0 == (primitive, kind)) {
            return known.1;
        }
        let limit = self.query_atomic_limit(primitive, kind);
        self.atomic_limits.push(((primitive, kind), limit));
        limit
    }

    fn query_atomic_limit(&mut self, primitive: Primitive, kind: AtomicKind) -> Option<usize> {
        if !self.limits.atomics {
            return None;
        }
        let query = match self.posted_as(kind) {
            AtomicKind::Update(_) => sys::fi_atomicvalid,
            AtomicKind::Fetch(_) | AtomicKind::Read => sys::fi_fetch_atomicvalid,
            AtomicKind::CompareSwap => sys::fi_compare_atomicvalid,
        };
        let (datatype, op) = native(primitive, kind)?;
        let mut count = 0;
        // SAFETY: the endpoint is open, and has atomics.
        let code = unsafe { query(self.raw_endpoint.as_ptr(), datatype, op, &mut count) };
        let most = self.raw_endpoint.info.family().max_atomic_bytes() / primitive.size();
        (code == 0 && count > 0).then_some(count.min(most))
    }

    /// A fetch proves as well as `FI_DELIVERY_COMPLETE` does that an update has been applied.
    fn posted_as(&self, kind: AtomicKind) -> AtomicKind {
        match kind {
            AtomicKind::Update(op) if self.updates_must_fetch => AtomicKind::Fetch(op),
            _ => kind,
        }
    }

    /// Starts an atomic on each element of `remote`, which holds `n` bytes in all.
    ///
    /// `buffer` holds `3n` bytes: operands, compare values, and room for results. It comes back
    /// in the event with `token`, once the target has applied the operation, or at once if the
    /// provider is busy: then try again after [`next_event`](Self::next_event).
    #[allow(clippy::too_many_arguments)]
    pub fn atomic(
        &mut self,
        to: Address,
        kind: AtomicKind,
        primitive: Primitive,
        buffer: Buffer,
        remote: &[RemoteSegment],
        key: u64,
        token: u64,
    ) -> Result<Option<Buffer>> {
        let (Some(limit), Some((datatype, op))) =
            (self.atomic_limit(primitive, kind), native(primitive, kind))
        else {
            refuse!(Unsupported, "the provider has no atomic {kind:?} for {primitive:?}");
        };
        let (bytes, size) = (self.remote_total(remote)?, primitive.size());
        let count = bytes / size;
        if count > limit || remote.iter().any(|segment| segment.bytes % size != 0) {
            refuse!(
                Argument,
                "an atomic takes up to {limit} whole elements of {size} bytes, not {bytes} bytes"
            );
        }
        if buffer.len() / 3 < bytes {
            refuse!(
                Bounds,
                "an atomic on {bytes} bytes needs a buffer of three times that, not {}",
                buffer.len()
            );
        }
        let Some(addr) = self.access_target(to)? else { return Ok(Some(buffer)) };
        let descriptor = self.registry.describe(&self.raw_endpoint, &buffer)?;
        let (raw_endpoint, op_context) =
            (self.raw_endpoint.as_ptr(), self.operations.next_context());
        // SAFETY: the operation context is free, and the buffer holds the three parts; both are kept
        // until the completion. `remote_total` has checked the length of the list.
        let code = unsafe {
            for part in 0..3 {
                (*op_context).local_elements[part] =
                    sys::fi_ioc { addr: buffer.start().add(part * bytes).cast(), count };
                (*op_context).descriptors[part] = descriptor;
            }
            for (place, segment) in remote.iter().enumerate() {
                (*op_context).remote_elements[place] =
                    sys::fi_rma_ioc { addr: segment.address, count: segment.bytes / size, key };
            }
            let [operands, compares, results] = [0, 1, 2].map(|part| {
                (&raw mut (*op_context).local_elements).cast::<sys::fi_ioc>().add(part)
            });
            let desc = (&raw mut (*op_context).descriptors).cast();
            let request = sys::fi_msg_atomic {
                msg_iov: operands,
                desc,
                iov_count: 1,
                addr,
                rma_iov: (&raw const (*op_context).remote_elements).cast(),
                rma_iov_count: remote.len(),
                datatype,
                op,
                context: op_context.cast(),
                data: 0,
            };
            let confirmed = self.raw_endpoint.info.family().confirms_fetches_on_request();
            let flags = sys::FI_COMPLETION | if confirmed { sys::FI_DELIVERY_COMPLETE } else { 0 };
            match self.posted_as(kind) {
                AtomicKind::Update(_) => {
                    sys::fi_atomicmsg(raw_endpoint, &request, flags | sys::FI_DELIVERY_COMPLETE)
                }
                AtomicKind::Fetch(_) | AtomicKind::Read => {
                    sys::fi_fetch_atomicmsg(raw_endpoint, &request, results, desc.add(2), 1, flags)
                }
                AtomicKind::CompareSwap => sys::fi_compare_atomicmsg(
                    raw_endpoint,
                    &request,
                    compares,
                    desc.add(1),
                    1,
                    results,
                    desc.add(2),
                    1,
                    flags,
                ),
            }
        };
        if !self.raw_endpoint.accepted("fi_atomic", code)? {
            return Ok(Some(buffer));
        }
        self.begin_access(to, token, Some(buffer), Registration::NONE);
        Ok(None)
    }
}

fn native(primitive: Primitive, kind: AtomicKind) -> Option<(sys::fi_datatype, sys::fi_op)> {
    let datatype = match primitive {
        Primitive::I8 => sys::FI_INT8,
        Primitive::U8 => sys::FI_UINT8,
        Primitive::I16 => sys::FI_INT16,
        Primitive::U16 => sys::FI_UINT16,
        Primitive::I32 => sys::FI_INT32,
        Primitive::U32 => sys::FI_UINT32,
        Primitive::I64 => sys::FI_INT64,
        Primitive::U64 => sys::FI_UINT64,
        Primitive::F32 => sys::FI_FLOAT,
        Primitive::F64 => sys::FI_DOUBLE,
        Primitive::C32 => sys::FI_FLOAT_COMPLEX,
        Primitive::C64 => sys::FI_DOUBLE_COMPLEX,
        _ => return None,
    };
    let op = match kind {
        AtomicKind::Read => sys::FI_ATOMIC_READ,
        AtomicKind::CompareSwap => sys::FI_CSWAP,
        AtomicKind::Update(op) | AtomicKind::Fetch(op) => match op {
            Op::Replace => sys::FI_ATOMIC_WRITE,
            Op::Sum => sys::FI_SUM,
            Op::Product => sys::FI_PROD,
            Op::Min => sys::FI_MIN,
            Op::Max => sys::FI_MAX,
            Op::BitAnd => sys::FI_BAND,
            Op::BitOr => sys::FI_BOR,
            Op::BitXor => sys::FI_BXOR,
            Op::LogicalAnd => sys::FI_LAND,
            Op::LogicalOr => sys::FI_LOR,
            Op::LogicalXor => sys::FI_LXOR,
            _ => return None,
        },
    };
    Some((datatype, op))
}
