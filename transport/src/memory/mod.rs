//! The memory of windows and regions, and the one place where operations take effect on it.

mod atomicity;
mod device_memory;
mod direct;
mod element;
mod segment;
mod short;
#[cfg(test)]
mod tests;
mod word;

pub use atomicity::Atomicity;
pub use device_memory::DeviceMemory;
pub use segment::Segment;
