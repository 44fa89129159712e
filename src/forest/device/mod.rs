//! Exchanges whose arrays lie on a device.

mod joined;
mod local_edges;
mod stager;
mod uploader;

pub(super) use local_edges::LocalEdges;
pub(super) use stager::DeviceStager;
