//! The C boundary: exporting a call, and ending the job when it fails.

use std::fmt::Display;
use std::io::Write;
use std::sync::OnceLock;

use sateen::Team;

use crate::call::Result;
use crate::memory::fork;

/// Exports C functions. Each body gives a [`Result`], and may do what OpenSHMEM's contract makes safe.
/// A failure is reported under the name that follows `as`, or else the function's.
macro_rules! calls {
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $([as $call:expr])? $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            #[allow(unused_unsafe)]
            // SAFETY: OpenSHMEM's contract.
            $crate::boundary::or_fail(calls!(@name $name $($call)?), #[inline(always)] || unsafe { $body })
        }
    )*};
    (@name $name:ident) => { &stringify!($name) };
    (@name $name:ident $call:expr) => { $call };
}

/// All PEs, from the first initialisation on.
pub static WORLD: OnceLock<Team> = OnceLock::new();

#[inline(always)]
pub fn or_fail<T>(call: &dyn Display, body: impl FnOnce() -> Result<T>) -> T {
    body().unwrap_or_else(|cause| fail(call, &cause))
}

/// Writes one line on standard error.
pub fn report(call: &dyn Display, text: &dyn Display) {
    let line = match WORLD.get() {
        Some(world) => format!("sateen-shmem: {call} on PE {}: {text}\n", world.rank()),
        None => format!("sateen-shmem: {call}: {text}\n"),
    };
    // A failure to write has nowhere to be reported.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

#[cold]
fn fail(call: &dyn Display, cause: &dyn Display) -> ! {
    report(call, cause);
    match WORLD.get() {
        Some(world) if !fork::is_child() => world.abort(1),
        // SAFETY: it ends this process. A fork leaves the job, and the buffered output, to its parent.
        Some(_) => unsafe { libc::_exit(1) },
        None => std::process::exit(1),
    }
}
