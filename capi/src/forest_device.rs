//! Handles to forests whose arrays lie on a device.

use std::sync::Arc;

use crate::arguments::{Output, handle};
use crate::device::sateen_queue;
use crate::forest::sateen_forest;
use crate::forest_neighbourhood::sateen_neighbourhood;
use crate::placement::ArrayPlacement;

calls!(
    /// Makes another handle to the same forest, in whose exchanges the root and gathered arrays lie on
    /// the device of `root_queue`, and the leaf arrays and previous values on that of `leaf_queue`. A
    /// NULL queue stands for the host. It is not collective, and neighbours may choose differently.
    ///
    /// An array on a device is a CUDA pointer or a cl_mem. It is read after the work already in its
    /// queue; a begin waits for that work if it has values to send. Writing is queued too, and may go
    /// on after the call. An exchange may end through another handle than it began. Each handle is
    /// freed, in any order, and the forest goes with the last. Other calls take host memory as ever.
    fn sateen_forest_on_device(
        forest: *mut sateen_forest,
        root_queue: *mut sateen_queue,
        leaf_queue: *mut sateen_queue,
        out: *mut *mut sateen_forest,
    ) {
        let forest = Arc::clone(&handle(forest, "forest")?.forest);
        let placement = ArrayPlacement::new(root_queue, leaf_queue);
        Output::new(out, "out").map(|out| out.give(sateen_forest { forest, placement }))
    }

    /// As sateen_forest_on_device, for the send and the receive buffer.
    fn sateen_neighbourhood_on_device(
        neighbourhood: *mut sateen_neighbourhood,
        send_queue: *mut sateen_queue,
        receive_queue: *mut sateen_queue,
        out: *mut *mut sateen_neighbourhood,
    ) {
        let neighbourhood = Arc::clone(&handle(neighbourhood, "neighbourhood")?.neighbourhood);
        let placement = ArrayPlacement::new(receive_queue, send_queue);
        Output::new(out, "out")
            .map(|out| out.give(sateen_neighbourhood { neighbourhood, placement }))
    }
);
