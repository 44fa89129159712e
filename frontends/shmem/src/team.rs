//! A team, and how C names one.

use std::ffi::c_int;

use crate::call::Result;

/// `shmem_team_t`: one of the constants, or the address of a [`Team`].
pub type TeamHandle = usize;
pub const INVALID: TeamHandle = 0;
pub const WORLD: TeamHandle = 1;
pub const SHARED: TeamHandle = 2;

pub struct Team {
    pub members: sateen::Team,
    /// What its maker asked for. Any number can be made.
    pub contexts: c_int,
}

impl Team {
    /// The job's number for its member `pe`.
    #[inline]
    pub fn world_pe(&self, pe: c_int) -> Result<usize> {
        match self.members.world_rank(pe as usize) {
            Ok(pe) => Ok(pe),
            Err(_) => refuse!("there is no PE {pe}; the PEs are 0 to {}", self.members.size() - 1),
        }
    }
}
