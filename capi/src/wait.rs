//! Waiting on a word of this rank's own memory, and the deadline of all waits.

use std::ffi::{c_int, c_void};
use std::time::{Duration, Instant};

use sateen::raw::{Stop, refuse};
use sateen::{Comparison, Element, LocalMemory, Primitive, Result};

use crate::arguments::{Output, array, handle};
use crate::constants::COMPARISON;
use crate::element::{primitive_from, sateen_primitive};
use crate::region::sateen_region;
use crate::status::boundary;
use crate::window::sateen_window;

/// How a word is compared with a value: SATEEN_EQUAL and the constants after it.
pub type sateen_comparison = u32;

/// word == value
pub const SATEEN_EQUAL: sateen_comparison = 0x13_5a01;
/// word != value
pub const SATEEN_NOT_EQUAL: sateen_comparison = 0x13_5a02;
/// word > value
pub const SATEEN_GREATER: sateen_comparison = 0x13_5a03;
/// word >= value
pub const SATEEN_AT_LEAST: sateen_comparison = 0x13_5a04;
/// word < value
pub const SATEEN_LESS: sateen_comparison = 0x13_5a05;
/// word <= value
pub const SATEEN_AT_MOST: sateen_comparison = 0x13_5a06;

fn comparison_from(code: sateen_comparison) -> Result<Comparison> {
    Ok(match code {
        SATEEN_EQUAL => Comparison::Equal,
        SATEEN_NOT_EQUAL => Comparison::NotEqual,
        SATEEN_GREATER => Comparison::Greater,
        SATEEN_AT_LEAST => Comparison::AtLeast,
        SATEEN_LESS => Comparison::Less,
        SATEEN_AT_MOST => Comparison::AtMost,
        _ => return Err(COMPARISON.refusal(code)),
    })
}

/// A condition on a word, and the place for the word that meets it.
struct Watch {
    offset: usize,
    comparison: sateen_comparison,
    value: *const c_void,
    seen: *mut c_void,
}

impl Watch {
    /// Whether the condition holds, which it does after a wait.
    ///
    /// # Safety
    /// `value` and `seen` are null or hold one element.
    unsafe fn look(
        &self,
        memory: &LocalMemory,
        primitive: sateen_primitive,
        waits: bool,
    ) -> Result<bool> {
        let look = match primitive_from(primitive)? {
            Primitive::U8 => Self::look_at::<u8>,
            Primitive::U16 => Self::look_at::<u16>,
            Primitive::U32 => Self::look_at::<u32>,
            Primitive::U64 => Self::look_at::<u64>,
            Primitive::I8 => Self::look_at::<i8>,
            Primitive::I16 => Self::look_at::<i16>,
            Primitive::I32 => Self::look_at::<i32>,
            Primitive::I64 => Self::look_at::<i64>,
            Primitive::F32 => Self::look_at::<f32>,
            Primitive::F64 => Self::look_at::<f64>,

            other => refuse!(Argument, "{other} has no order; wait on an integer or a real"),
        };
        // SAFETY: as the caller promises.
        unsafe { look(self, memory, waits) }
    }

    /// # Safety
    /// As for [`look`](Self::look).
    unsafe fn look_at<T: Element + PartialOrd>(
        &self,
        memory: &LocalMemory,
        waits: bool,
    ) -> Result<bool> {
        // SAFETY: as the caller promises.
        let value = unsafe { array(self.value.cast(), size_of::<T>(), "value") }?;
        let (value, seen) = (bytemuck::pod_read_unaligned::<T>(value), self.seen.cast::<T>());
        let comparison = comparison_from(self.comparison)?;
        let word = match waits {
            true => Some(memory.wait_until(self.offset, comparison, value)?),
            false => memory.test(self.offset, comparison, value)?,
        };
        if let Some(word) = word
            && !seen.is_null()
        {
            // SAFETY: as the caller promises.
            unsafe { seen.write_unaligned(word) };
        }
        Ok(word.is_some())
    }
}

/// Sets this thread's deadline `seconds` from now; INFINITY lifts it. From then on, waits for a
/// word or a request, flushes and fences give up with SATEEN_ERROR_TIMED_OUT. Their operations go
/// on and keep their buffers and requests, so the call can be made again. A blocking collective or
/// an exchange gives up too, and poisons its team or forest. Blocking operations and locks wait as ever.
#[unsafe(no_mangle)]
pub extern "C" fn sateen_set_deadline(seconds: f64) -> c_int {
    boundary("sateen_set_deadline", || {
        if seconds.is_nan() || seconds < 0.0 {
            refuse!(
                Argument,
                "the deadline is {seconds} seconds away; give 0 or more, or INFINITY"
            );
        }
        let timeout = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        Stop { deadline: Instant::now().checked_add(timeout), ..Stop::current() }.set();
        Ok(())
    })
}

calls!(
    /// Waits until the aligned word at byte `offset` of this rank's piece compares with `value` as
    /// asked, and gives the word in `seen` unless that is NULL. It fails if a rank of the team dies
    /// first. An operation wakes it at once, and a plain store is seen within 5 ms.
    fn sateen_wait_until(
        window: *mut sateen_window,
        offset: usize,
        primitive: sateen_primitive,
        comparison: sateen_comparison,
        value: *const c_void,
        seen: *mut c_void,
    ) {
        let memory = handle(window, "window")?.window.local_while_open()?;
        Watch { offset, comparison, value, seen }.look(memory, primitive, true).map(drop)
    }

    /// As sateen_wait_until, but sets `holds` to 1 or 0 instead of waiting. `seen` changes only with 1.
    fn sateen_test_until(
        window: *mut sateen_window,
        offset: usize,
        primitive: sateen_primitive,
        comparison: sateen_comparison,
        value: *const c_void,
        seen: *mut c_void,
        holds: *mut c_int,
    ) {
        let (memory, holds) =
            (handle(window, "window")?.window.local_while_open()?, Output::new(holds, "holds")?);
        let found = Watch { offset, comparison, value, seen }.look(memory, primitive, false);
        found.map(|found| holds.set(found.into()))
    }

    /// As sateen_wait_until, on a region.
    fn sateen_region_wait_until(
        region: *mut sateen_region,
        offset: usize,
        primitive: sateen_primitive,
        comparison: sateen_comparison,
        value: *const c_void,
        seen: *mut c_void,
    ) {
        let memory = handle(region, "region")?.region.local();
        Watch { offset, comparison, value, seen }.look(memory, primitive, true).map(drop)
    }

    /// As sateen_test_until, on a region.
    fn sateen_region_test_until(
        region: *mut sateen_region,
        offset: usize,
        primitive: sateen_primitive,
        comparison: sateen_comparison,
        value: *const c_void,
        seen: *mut c_void,
        holds: *mut c_int,
    ) {
        let (memory, holds) =
            (handle(region, "region")?.region.local(), Output::new(holds, "holds")?);
        let found = Watch { offset, comparison, value, seen }.look(memory, primitive, false);
        found.map(|found| holds.set(found.into()))
    }
);
