//! Regions: memory that one rank attaches and detaches alone.

use std::ffi::{c_int, c_void};

use sateen::raw::refuse;
use sateen::{Region, RegionHandle, Window};

use crate::arguments::{Output, extent, handle, take};
use crate::team::sateen_team;
use crate::window::sateen_window;

/// Memory of this rank that others reach through its sateen_region_handle.
pub struct sateen_region {
    pub(crate) region: Region,
}

/// Names a region within its job. Any message, put or collective can carry it.
#[repr(C)]
pub struct sateen_region_handle {
    bytes: [u8; 32],
}

calls!(
    /// Attaches the caller's `bytes` at `base` to the job that `team` is in, and gives the name to
    /// publish. Not collective. The memory stays valid until it is detached.
    fn sateen_region_attach(
        team: *mut sateen_team,
        base: *mut c_void,
        bytes: usize,
        name: *mut sateen_region_handle,
        out: *mut *mut sateen_region,
    ) {
        let (name, out) = (Output::new(name, "name")?, Output::new(out, "out")?);
        extent(base.cast::<u8>(), bytes, "base")?;
        let region = Region::over(&handle(team, "team")?.team, base.cast(), bytes)?;
        name.set(sateen_region_handle { bytes: region.handle().to_bytes() });
        out.give(sateen_region { region });
        Ok(())
    }

    /// Detaches a region and frees its handle. Later operations on it fail with SATEEN_ERROR_CLOSED,
    /// which a put or an accumulate may report only at its flush.
    fn sateen_region_detach(region: *mut sateen_region) {
        take(region, "region").map(drop)
    }

    /// Gives the rank in the whole job of a region's owner.
    fn sateen_region_owner(name: *const sateen_region_handle, world_rank: *mut c_int) {
        let owner = RegionHandle::from_bytes(handle(name, "name")?.bytes).world_rank();
        let Ok(owner) = c_int::try_from(owner) else {
            refuse!(Argument, "these bytes are not the name of a region");
        };
        Output::new(world_rank, "world_rank").map(|out| out.set(owner))
    }

    /// Gives a window whose only piece is a region, at its owner's rank in `team`. Neither this nor its
    /// sateen_window_free is collective. It has no locks.
    fn sateen_window_open(
        team: *mut sateen_team,
        name: *const sateen_region_handle,
        out: *mut *mut sateen_window,
    ) {
        let name = RegionHandle::from_bytes(handle(name, "name")?.bytes);
        let window = Window::open(&handle(team, "team")?.team, &name)?;
        Output::new(out, "out").map(|out| out.give(window.into()))
    }
);
