//! Where the arrays of a forest's handle lie.

use std::ffi::c_void;

use sateen::raw::{Buffer, Location, Side};

use crate::device::sateen_queue;

/// Where a handle's arrays lie. `None` is the host.
#[derive(Default)]
pub(crate) struct ArrayPlacement {
    roots: Option<Location>,
    leaves: Option<Location>,
}

impl ArrayPlacement {
    /// # Safety
    /// The queues are null or live.
    pub(crate) unsafe fn new(roots: *mut sateen_queue, leaves: *mut sateen_queue) -> Self {
        let [roots, leaves] = [roots, leaves].map(|queue| {
            // SAFETY: as the caller promises.
            unsafe { queue.as_ref() }.map(|it| Location { queue: it.queue.clone(), offset: 0 })
        });
        Self { roots, leaves }
    }

    /// # Safety
    /// The C contract.
    #[inline(always)]
    pub(crate) unsafe fn array(&self, side: Side, data: *const c_void) -> Buffer<'_> {
        let location = if side == Side::Leaves { &self.leaves } else { &self.roots };
        // SAFETY: an array on a device is a handle of that device.
        unsafe { Buffer::new(data).on(location.as_ref()) }
    }

    pub(crate) fn is_host(&self) -> bool {
        self.roots.is_none() && self.leaves.is_none()
    }
}
