//! Numbers that no other process can guess.

use bytemuck::Pod;
use rustix::io::retry_on_intr;
use rustix::rand::{GetRandomFlags, getrandom};

use crate::{Error, Result};

/// A value of random bytes. The kernel fills up to 256 at once.
pub(crate) fn random<T: Pod>() -> Result<T> {
    const { assert!(size_of::<T>() <= 256) };
    let mut value = T::zeroed();
    retry_on_intr(|| getrandom(bytemuck::bytes_of_mut(&mut value), GetRandomFlags::empty()))
        .map_err(|cause| Error::system("draw a random number", cause))?;
    Ok(value)
}
