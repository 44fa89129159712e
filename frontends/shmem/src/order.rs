//! Fence and quiet, and the deprecated calls for caches that are coherent anyway.

use std::ffi::c_int;

use crate::call::{Result, array};
use crate::context::{Context, ContextHandle, DEFAULT, INVALID};
use crate::job::running;

/// These calls do nothing on an invalid context.
///
/// # Safety
/// OpenSHMEM's contract.
#[inline(always)]
unsafe fn on(handle: ContextHandle, act: impl FnOnce(&Context) -> Result<()>) -> Result<()> {
    // SAFETY: as the caller promises.
    if handle == INVALID { Ok(()) } else { act(unsafe { running()?.context(handle) }?) }
}

fn quiet_at(context: &Context, pes: &[c_int]) -> Result<()> {
    pes.iter().try_for_each(|&pe| Ok(context.stream.flush_rank(context.team.world_pe(pe)?)?))
}

calls!(
    fn shmem_fence() {
        on(DEFAULT, Context::fence)
    }

    fn shmem_ctx_fence(ctx: ContextHandle) {
        on(ctx, Context::fence)
    }

    fn shmem_quiet() {
        on(DEFAULT, Context::quiet)
    }

    fn shmem_ctx_quiet(ctx: ContextHandle) {
        on(ctx, Context::quiet)
    }

    fn shmem_pe_quiet(target_pes: *const c_int, npes: usize) {
        on(DEFAULT, |context| quiet_at(context, array(target_pes, npes, "target_pes")?))
    }

    fn shmem_ctx_pe_quiet(ctx: ContextHandle, target_pes: *const c_int, npes: usize) {
        on(ctx, |context| quiet_at(context, array(target_pes, npes, "target_pes")?))
    }
);

macro_rules! without_effect {
    ($($name:ident)*) => {$(
        /// It ignores any arguments.
        #[unsafe(no_mangle)]
        extern "C" fn $name() {}
    )*};
}

// A session is a hint to batch, and small operations share messages anyway.
without_effect!(
    shmem_ctx_session_start shmem_ctx_session_stop shmem_clear_cache_inv shmem_set_cache_inv
    shmem_clear_cache_line_inv shmem_set_cache_line_inv shmem_udcflush shmem_udcflush_line
);
