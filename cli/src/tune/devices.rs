//! The devices' part of `sateen tune`: the launch shape of the datatype kernels.

use std::collections::HashSet;
use std::path::Path;

use sateen::device::Device;
use sateen_device::raw::best_shape;
use sateen_transport::tuning::Tuning;
use serde_json::json;

use crate::report::{self, Fallible, Report};

/// Measures the device called `name`, and saves its shape for all devices of its model. `all` must
/// have a list of `devices`.
pub fn tune(name: &str, file: &Path, all: &mut Report) -> Fallible<()> {
    let device = Device::open(name)?;
    let (model, shape) = (&device.info().model, best_shape(&device.queue()?)?);
    let numbers = [shape.group_size(), shape.work(), shape.width()];
    Tuning::update(file, |tuning| _ = tuning.devices.insert(model.clone(), numbers))?;
    all.text += &format!("{model}: {shape}\n");
    if let Some(devices) = all.json["devices"].as_array_mut() {
        devices.push(json!({ "model": model, "shape": report::shape(shape) }));
    }
    Ok(())
}

/// One device of each model. One that fails is reported, and spoils nothing else.
pub fn tune_all(file: &Path, all: &mut Report) {
    let mut tuned = HashSet::new();
    for info in Device::list() {
        if !tuned.contains(&info.model) {
            match tune(&info.name, file, all) {
                Ok(()) => _ = tuned.insert(info.model),
                Err(error) => eprintln!("sateen: {} stays untuned: {error}", info.name),
            }
        }
    }
}
