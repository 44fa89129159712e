//! What carries fragments: rings and the fabric, or a simulation.

use std::ops::Range;

use super::data::{Data, Destination};
use super::envelope::Envelope;
use crate::{Error, Result};

/// How much of a message a runtime's links let leave before its receive is posted.
pub const EAGER_BYTES: usize = 1 << 20;

/// Some bytes of a message, for a link to take as many of as it can.
pub struct Fragment {
    /// What goes ahead of them.
    pub envelope: Envelope,
    /// The whole message.
    pub data: Data,
    /// The bytes that may go now. It may be empty.
    pub bytes: Range<usize>,
    /// Whether the receiver will take them as they come, so that the link need not be able to hold them.
    pub is_cleared: bool,
    /// Whether the link may read the data after the call.
    pub is_borrowed: bool,
    /// Whether the end of the job waits until the peer has it.
    pub is_confirmed: bool,
}

/// What a link did with a fragment.
pub enum Emitted {
    /// It took so many bytes: all, or a multiple of the alignment. If it reads them where they lie,
    /// that is the operation to ask [`Links::outcome`] about.
    Sent(usize, Option<u64>),
    /// It has no room now.
    Blocked,
    /// It has nowhere to hold them until a receive is posted.
    Unheld,
}

/// A message that its receiver may fetch.
pub struct Offer {
    /// For [`Links::withdraw`].
    pub id: u64,
    /// For [`Links::fetch`] at the receiver. If it is empty, the id takes its place.
    pub description: Vec<u8>,
}

/// A `route` names the way to one peer. Fragments along one route arrive in order. Nothing here waits.
pub trait Links {
    /// How much of a message may leave before its receive is posted. It is aligned as fragments are.
    fn eager_bytes(&self, route: usize) -> usize;

    /// Whether a sender may count on the peer to take fragments while it computes.
    fn is_attentive(&self, route: usize) -> bool;

    /// Sends the beginning of a fragment. An error is for good.
    ///
    /// # Safety
    /// Its data are valid, and if borrowed stay so until the outcome of the operation returned.
    unsafe fn emit(&mut self, route: usize, fragment: &Fragment) -> Result<Emitted>;

    /// For a message that will never leave, though its receiver cannot be told. Returns the error
    /// for its sender.
    fn give_up(&mut self, error: Error) -> Error {
        error
    }

    /// Whether all that was emitted will arrive with no further call here.
    fn has_left(&mut self, route: usize) -> bool;

    /// Lets the peer fetch `bytes` of data, if that would pay.
    ///
    /// # Safety
    /// The data stay valid until the offer is withdrawn.
    unsafe fn offer(
        &mut self,
        route: usize,
        data: Data,
        bytes: usize,
        is_mutual: bool,
    ) -> Option<Offer>;

    /// Ends an offer.
    fn withdraw(&mut self, id: u64);

    /// Starts to fetch an offered message of `bytes`, if it can go straight to its destination.
    ///
    /// # Safety
    /// The destination stays valid until the outcome of the operation returned.
    unsafe fn fetch(
        &mut self,
        route: usize,
        description: &[u8],
        destination: Destination,
        bytes: usize,
    ) -> Option<u64>;

    /// How an operation ended, once it no longer uses the caller's memory.
    fn outcome(&mut self, route: usize, operation: u64) -> Option<Result<()>>;
}
