//! Locks: Sateen's queue lock in the symmetric word of one PE.

use std::ffi::c_int;

use sateen::Window;

use crate::call::Result;
use crate::job::running;

/// The window, PE and offset of the word. Different locks lie at different PEs.
fn word(lock: *const u8) -> Result<(&'static Window, usize, usize)> {
    let job = running()?;
    let place = job.memory.place(lock, 8, 0, "lock")?;
    let pe = ((place.offset as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize
        % job.world.members.size();
    Ok((&place.area.whole.window, pe, place.area.in_whole(place.offset, pe)))
}

calls!(
    fn shmem_set_lock(lock: *const u8) {
        let (window, pe, offset) = word(lock)?;
        Ok(window.acquire_word(pe, offset)?)
    }

    fn shmem_test_lock(lock: *const u8) -> c_int {
        let (window, pe, offset) = word(lock)?;
        let is_taken = window.try_acquire_word(pe, offset)?;
        if !is_taken {
            crate::wait::between_tests(running()?)?;
        }
        Ok((!is_taken).into())
    }

    fn shmem_clear_lock(lock: *const u8) {
        let (window, pe, offset) = word(lock)?;
        running()?.default.quiet()?;
        Ok(window.release_word(pe, offset)?)
    }
);
