//! The operations in flight: the `fi_context` of each, and what it was posted for.

use crate::buffer::Buffer;
use crate::rma::{MAX_SEGMENTS, Registration};
use libfabric_sys as sys;
use std::ffi::c_void;

/// A peer, as the endpoint that connected to it knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address(pub(super) u32);

impl Address {
    /// Counts from 0 in the order of first connection, for tables kept beside the endpoint.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Everything that `FI_CONTEXT2` and `FI_ASYNC_IOV` let a provider use until the completion. Its
/// address is the operation's context. It is passed whether or not the provider asks for those modes.
#[repr(C)]
#[derive(Default)]
pub(super) struct OperationContext {
    context: sys::fi_context2,
    slot: usize,
    pub descriptors: [*mut c_void; MAX_SEGMENTS],
    pub local: [sys::iovec; MAX_SEGMENTS],
    pub remote: [sys::fi_rma_iov; MAX_SEGMENTS],
    /// An atomic's operands, compare values and results.
    pub local_elements: [sys::fi_ioc; 3],
    pub remote_elements: [sys::fi_rma_ioc; MAX_SEGMENTS],
}

/// What to do when an operation ends.
pub(super) enum Purpose {
    Receive(Buffer),
    Send {
        to: Address,
        message: Buffer,
        /// Of a message with a tail.
        token: Option<u64>,
        abandoned: bool,
    },
    /// A write, read or atomic.
    Access {
        to: Address,
        token: u64,
        /// An atomic's, or a pooled transfer's.
        buffer: Option<Buffer>,
        /// Of the caller's memory. The operation counts as one of its users.
        registration: Registration,
    },
}

struct Slot {
    /// From `Box::into_raw`: a box would claim that nobody else writes to it.
    op_context: *mut OperationContext,
    purpose: Option<Purpose>,
}

impl Drop for Slot {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and slots are dropped only after their endpoint has closed.
        drop(unsafe { Box::from_raw(self.op_context) });
    }
}

/// A slot for each operation in flight. Slots are reused, so steady traffic allocates nothing.
#[derive(Default)]
pub(super) struct Operations {
    slots: Vec<Slot>,
    free: Vec<usize>,
}

impl Operations {
    /// The context of the next operation, to fill and post. It stays free until [`begin`](Self::begin).
    #[inline]
    pub fn next_context(&mut self) -> *mut OperationContext {
        self.next_slot().op_context
    }

    /// Records that the provider has accepted the next operation.
    #[inline]
    pub fn begin(&mut self, purpose: Purpose) {
        self.next_slot().purpose = Some(purpose);
        self.free.pop();
    }

    #[inline]
    fn next_slot(&mut self) -> &mut Slot {
        if self.free.is_empty() {
            let slot = self.slots.len();
            let op_context =
                Box::into_raw(Box::new(OperationContext { slot, ..OperationContext::default() }));
            self.slots.push(Slot { op_context, purpose: None });
            self.free.push(slot);
        }
        &mut self.slots[self.free[self.free.len() - 1]]
    }

    /// Whether `context` belongs to one of these slots. Slow.
    pub fn contains(&self, context: *mut c_void) -> bool {
        self.slots.iter().any(|slot| slot.op_context.cast() == context)
    }

    /// Frees the slot of an operation that has ended.
    ///
    /// # Safety
    /// `context` belongs to one of these slots, and the provider has returned it.
    #[inline]
    pub unsafe fn end(&mut self, context: *mut c_void) -> Option<Purpose> {
        // SAFETY: the caller's promise.
        let index = unsafe { (*context.cast::<OperationContext>()).slot };
        let slot = &mut self.slots[index];
        let purpose = slot.purpose.take()?;
        self.free.push(index);
        Some(purpose)
    }

    pub fn in_flight(&mut self) -> impl Iterator<Item = &mut Purpose> {
        self.slots.iter_mut().filter_map(|slot| slot.purpose.as_mut())
    }
}
