//! Exposed memory, and the one place where operations take effect on it.

mod atomicity;
mod direct;
mod segment;
mod word;

pub use atomicity::Atomicity;
pub use segment::Segment;
