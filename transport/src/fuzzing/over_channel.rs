//! One channel as the links of a matcher, with no rendezvous.

use crate::Result;
use crate::message::{Data, Destination, Emitted, Fragment, Links, Offer};
use crate::protocol::{Initiator, RmaProvider};

pub(crate) struct OverChannel<'a, S>(pub(crate) &'a mut Initiator, pub(crate) &'a mut S);

impl<S: RmaProvider> Links for OverChannel<'_, S> {
    fn eager_bytes(&self, _: usize) -> usize {
        1 << 20
    }

    fn is_attentive(&self, _: usize) -> bool {
        true
    }

    unsafe fn emit(&mut self, _: usize, fragment: &Fragment) -> Result<Emitted> {
        // SAFETY: as the caller promises.
        unsafe { self.0.emit(fragment, fragment.is_borrowed && self.1.is_socket(), self.1) }
    }

    fn has_left(&mut self, _: usize) -> bool {
        true
    }

    unsafe fn offer(&mut self, _: usize, _: Data, _: usize, _: bool) -> Option<Offer> {
        None
    }

    fn withdraw(&mut self, _: u64) {}

    unsafe fn fetch(&mut self, _: usize, _: &[u8], _: Destination, _: usize) -> Option<u64> {
        None
    }

    fn outcome(&mut self, _: usize, operation: u64) -> Option<Result<()>> {
        self.0.outcome(operation)
    }
}
