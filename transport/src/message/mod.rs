//! Two-sided messages, with no I/O and no clock: sends, posted receives, and the one place where they
//! are matched. Collectives and forests are schedules on it.
//!
//! A *stream* carries the messages with one [`Tag`] between two ranks, in order both ways. They are
//! numbered from 0, and a receive names the one that it wants. A message travels in *fragments*:
//!
//! - *Eager*: the first [`Links::eager_bytes`] leave at once. If no receive is posted, they wait
//!   where they arrived.
//! - The rest waits until the receiver has posted, and *clears* it.
//! - *Rendezvous*: long runs are only offered. The receiver fetches them on the native path, straight
//!   to their place, or clears them to come in fragments.
//!
//! A sender that cannot wait for a posting [hurries](Matcher::hurry), and the receiver then keeps the
//! whole message. An error travels in place of a message, or closes the stream.

mod by_number;
mod data;
mod envelope;
mod incoming;
mod links;
mod matcher;
mod messenger;
mod outgoing;
mod stream;

pub use by_number::ByNumber;
pub use data::{Data, Destination, Scattered, combine_run};
pub use envelope::{Envelope, FRAGMENT_ALIGNMENT, Header, Tag};
pub(crate) use envelope::{Kind, MAX_WHOLE_BYTES};
pub use incoming::{Kept, Outcome, Receipt, Receive};
pub use links::{EAGER_BYTES, Emitted, Fragment, Links, Offer};
pub use matcher::{Matcher, Stream};
pub use messenger::{Look, Messenger, Patience};
pub(crate) use outgoing::emit_whole;
pub use outgoing::{Flow, Send};
