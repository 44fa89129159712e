//! What the library tells about itself: its version, its provider and its counters.

use std::ffi::{CString, c_char};

use sateen::Path;

use crate::arguments::{Output, handle};
use crate::constants::COUNTER;
use crate::team::sateen_team;

/// Something that a rank counts: a SATEEN_COUNTER_* constant.
pub type sateen_counter = u32;

/// Operations that took the direct path, through shared memory.
pub const SATEEN_COUNTER_DIRECT_OPERATIONS: sateen_counter = 0x16_5a01;
/// The bytes of those operations.
pub const SATEEN_COUNTER_DIRECT_BYTES: sateen_counter = 0x16_5a02;
/// Operations that took the native path, the provider's own writes and reads.
pub const SATEEN_COUNTER_NATIVE_OPERATIONS: sateen_counter = 0x16_5a03;
/// The bytes of those operations.
pub const SATEEN_COUNTER_NATIVE_BYTES: sateen_counter = 0x16_5a04;
/// Operations that took the packed path, in chunks that the owner applies.
pub const SATEEN_COUNTER_PACKED_OPERATIONS: sateen_counter = 0x16_5a05;
/// The bytes of those operations.
pub const SATEEN_COUNTER_PACKED_BYTES: sateen_counter = 0x16_5a06;
/// Operations that took the path of the provider's own atomics.
pub const SATEEN_COUNTER_PROVIDER_ATOMIC_OPERATIONS: sateen_counter = 0x16_5a07;
/// The bytes of those operations.
pub const SATEEN_COUNTER_PROVIDER_ATOMIC_BYTES: sateen_counter = 0x16_5a08;
/// Messages sent: requests, replies, and those of collectives and forests.
pub const SATEEN_COUNTER_MESSAGES: sateen_counter = 0x16_5a09;
/// Segment lists handed to the provider as writes, reads or atomics.
pub const SATEEN_COUNTER_PROVIDER_OPERATIONS: sateen_counter = 0x16_5a0a;
/// Long lists sent to a target's cache.
pub const SATEEN_COUNTER_LISTS_SENT: sateen_counter = 0x16_5a0b;
/// Collectives, among them those that start the job and that make and free objects.
pub const SATEEN_COUNTER_COLLECTIVES: sateen_counter = 0x16_5a0c;
/// The bytes of their data.
pub const SATEEN_COUNTER_COLLECTIVE_BYTES: sateen_counter = 0x16_5a0d;
/// Exchanges begun on forests and neighbourhoods.
pub const SATEEN_COUNTER_EXCHANGES: sateen_counter = 0x16_5a0e;
/// The bytes of their sources that were bound for other ranks.
pub const SATEEN_COUNTER_EXCHANGE_BYTES: sateen_counter = 0x16_5a0f;
/// The time that calls have waited, summed over threads.
pub const SATEEN_COUNTER_WAITED_NANOSECONDS: sateen_counter = 0x16_5a10;

/// The version of the loaded library, as "MAJOR.MINOR.PATCH".
#[unsafe(no_mangle)]
pub extern "C" fn sateen_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

calls!(
    /// Gives the name of the libfabric provider in use, or NULL if the job has not needed one. The text
    /// lives as long as `team`.
    fn sateen_provider(team: *const sateen_team, name: *mut *const c_char) {
        let (team, name) = (handle(team, "team")?, Output::new(name, "name")?);
        let keep = |name| team.provider.get_or_init(|| CString::new(name).unwrap_or_default());
        name.set(team.team.provider().map_or(std::ptr::null(), |name| keep(name).as_ptr()));
        Ok(())
    }

    /// Gives this rank's count so far, over the whole job and all contexts. Threads that share one
    /// context may undercount the direct path, and any threads collectives and exchanges.
    fn sateen_read_counter(team: *const sateen_team, counter: sateen_counter, value: *mut u64) {
        let counters = handle(team, "team")?.team.counters();
        Output::new(value, "value")?.set(match counter {
            SATEEN_COUNTER_DIRECT_OPERATIONS => counters.operations(Path::Direct),
            SATEEN_COUNTER_DIRECT_BYTES => counters.bytes(Path::Direct),
            SATEEN_COUNTER_NATIVE_OPERATIONS => counters.operations(Path::Native),
            SATEEN_COUNTER_NATIVE_BYTES => counters.bytes(Path::Native),
            SATEEN_COUNTER_PACKED_OPERATIONS => counters.operations(Path::Packed),
            SATEEN_COUNTER_PACKED_BYTES => counters.bytes(Path::Packed),
            SATEEN_COUNTER_PROVIDER_ATOMIC_OPERATIONS => counters.operations(Path::ProviderAtomic),
            SATEEN_COUNTER_PROVIDER_ATOMIC_BYTES => counters.bytes(Path::ProviderAtomic),
            SATEEN_COUNTER_MESSAGES => counters.messages(),
            SATEEN_COUNTER_PROVIDER_OPERATIONS => counters.provider_operations(),
            SATEEN_COUNTER_LISTS_SENT => counters.lists_sent(),
            SATEEN_COUNTER_COLLECTIVES => counters.collectives(),
            SATEEN_COUNTER_COLLECTIVE_BYTES => counters.collective_bytes(),
            SATEEN_COUNTER_EXCHANGES => counters.exchanges(),
            SATEEN_COUNTER_EXCHANGE_BYTES => counters.exchange_bytes(),
            SATEEN_COUNTER_WAITED_NANOSECONDS => counters.waited().as_nanos() as u64,
            _ => return Err(COUNTER.refusal(counter)),
        });
        Ok(())
    }
);
