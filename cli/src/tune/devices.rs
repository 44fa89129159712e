//! The devices' part of `sateen tune`: the launch shape of the datatype kernels.

use std::path::Path;

use sateen::device::Device;
use sateen_device::raw::{Shape, best_shape};
use sateen_transport::tuning::Tuning;
use serde_json::{Value, json};

use crate::Fallible;

pub struct Tuned {
    model: String,
    shape: Shape,
}

impl Tuned {
    /// Measures the device called `name`, and saves its shape for all devices of its model.
    pub fn measure(name: &str, file: &Path) -> Fallible<Self> {
        let device = Device::open(name)?;
        let (model, shape) = (device.info().model.clone(), best_shape(&device.queue()?)?);
        let numbers = [shape.group_size(), shape.work(), shape.width()];
        Tuning::update(file, |tuning| _ = tuning.devices.insert(model.clone(), numbers))?;
        Ok(Self { model, shape })
    }

    /// One device of each model. One that fails is reported, and spoils nothing else.
    pub fn measure_all(file: &Path) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for info in Device::list() {
            if all.iter().all(|tuned| tuned.model != info.model) {
                match Self::measure(&info.name, file) {
                    Ok(tuned) => all.push(tuned),
                    Err(error) => eprintln!("sateen: {} stays untuned: {error}", info.name),
                }
            }
        }
        all
    }

    pub fn text(&self) -> String {
        format!("{}: {}\n", self.model, self.shape)
    }

    pub fn json(&self) -> Value {
        json!({ "model": self.model, "shape": crate::report::shape(self.shape) })
    }
}
