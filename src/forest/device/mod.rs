//! Exchanges whose arrays lie on a device.

mod joined;
mod local_edges;
mod stager;
mod uploader;

pub(super) use local_edges::LocalEdges;
use sateen_transport::{Result, refuse};
pub(super) use stager::DeviceStager;

/// Lets `items` take `count` more, so that too many is an error and not an abort.
fn reserve<T>(items: &mut Vec<T>, count: usize) -> Result<()> {
    if items.try_reserve(count).is_err() {
        let bytes = count.saturating_mul(size_of::<T>());
        refuse!(System, "cannot allocate {bytes} host bytes for a device's messages");
    }
    Ok(())
}
