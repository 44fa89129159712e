//! The operations in flight: the memory that each lends the provider, and what it was for.

use super::{Address, MAX_SEGMENTS, Registration};
use crate::buffer::Buffer;
use libfabric_sys as sys;
use std::ffi::c_void;

/// Everything that `FI_CONTEXT2` and `FI_ASYNC_IOV` let a provider use until the completion. Its
/// address is the operation's context. It is lent whether or not the provider asks.
#[repr(C)]
#[derive(Default)]
pub(super) struct Loan {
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
    loan: *mut Loan,
    purpose: Option<Purpose>,
}

impl Drop for Slot {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and slots are dropped only after their endpoint has closed.
        drop(unsafe { Box::from_raw(self.loan) });
    }
}

/// A slot for each operation in flight. Slots are reused, so steady traffic allocates nothing.
#[derive(Default)]
pub(super) struct Operations {
    slots: Vec<Slot>,
    free: Vec<usize>,
}

impl Operations {
    /// The loan of the next operation, to fill and post. It stays free until [`begin`](Self::begin).
    #[inline]
    pub fn next_loan(&mut self) -> *mut Loan {
        self.next_slot().loan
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
            let loan = Box::into_raw(Box::new(Loan { slot, ..Loan::default() }));
            self.slots.push(Slot { loan, purpose: None });
            self.free.push(slot);
        }
        &mut self.slots[self.free[self.free.len() - 1]]
    }

    /// Whether `context` is one of these loans. Slow.
    pub fn contains(&self, context: *mut c_void) -> bool {
        self.slots.iter().any(|slot| slot.loan.cast() == context)
    }

    /// Frees the slot of an operation that has ended.
    ///
    /// # Safety
    /// `context` is one of these loans, and the provider has returned it.
    #[inline]
    pub unsafe fn end(&mut self, context: *mut c_void) -> Option<Purpose> {
        // SAFETY: the caller's promise.
        let index = unsafe { (*context.cast::<Loan>()).slot };
        let slot = &mut self.slots[index];
        let purpose = slot.purpose.take()?;
        self.free.push(index);
        Some(purpose)
    }

    pub fn in_flight(&mut self) -> impl Iterator<Item = &mut Purpose> {
        self.slots.iter_mut().filter_map(|slot| slot.purpose.as_mut())
    }
}
