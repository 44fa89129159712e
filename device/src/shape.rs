//! How the datatype kernels are launched on one device.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use crate::{DeviceInfo, Result, error::error, lock};

/// A launch shape. It changes speed, never results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    group_size: usize,
    work: usize,
    width: usize,
}

impl Shape {
    /// Every allowed number of items in a group. A device that cannot run so many runs its most.
    pub const GROUP_SIZES: [usize; 6] = [32, 64, 128, 256, 512, 1024];
    /// Every allowed number of accesses by one item.
    pub const WORKS: [usize; 4] = [1, 2, 4, 8];
    /// Every allowed size of the widest access, in bytes.
    pub const WIDTHS: [usize; 3] = [4, 8, 16];

    /// Checks three numbers, such as stored ones.
    pub fn new(group_size: usize, work: usize, width: usize) -> Result<Shape> {
        for (what, value, allowed) in [
            ("group size", group_size, &Self::GROUP_SIZES[..]),
            ("work per item", work, &Self::WORKS),
            ("access width", width, &Self::WIDTHS),
        ] {
            if !allowed.contains(&value) {
                return Err(error!(Argument, "the {what} is {value}; use one of {allowed:?}"));
            }
        }
        Ok(Self { group_size, work, width })
    }

    /// A GPU needs several loads in flight for each item to fill its memory bus. A CPU does not.
    pub(crate) fn initial(info: &DeviceInfo) -> Shape {
        Self { group_size: 256, work: if info.is_gpu { 4 } else { 1 }, width: 16 }
    }

    /// The shape that tuning found for this model, or else the initial one.
    pub(crate) fn tuned(info: &DeviceInfo) -> Shape {
        lock(&TUNED).get(&info.model).copied().unwrap_or_else(|| Self::initial(info))
    }

    /// The items in a group.
    pub fn group_size(self) -> usize {
        self.group_size
    }

    /// The accesses by one item.
    pub fn work(self) -> usize {
        self.work
    }

    /// The widest access, in bytes.
    pub fn width(self) -> usize {
        self.width
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { group_size, work, width } = self;
        write!(formatter, "groups of {group_size} items, each with {work} × {width} bytes")
    }
}

/// By the device's model.
static TUNED: Mutex<BTreeMap<String, Shape>> = Mutex::new(BTreeMap::new());

/// Gives each device of a named model that shape, whether it is open already or opened later.
pub fn use_tuned_shapes(by_model: &BTreeMap<String, Shape>) {
    lock(&TUNED).clone_from(by_model);
}
