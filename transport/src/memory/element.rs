//! Atomics on one element under its lock, which need no layout.

use sateen_datatype::raw;

use crate::operation::Action;

/// Reads the operand before it stores the old value, so a C caller may pass one variable as both.
///
/// # Safety
/// `action` is atomic and is for elements of `size` bytes. `element` is valid for one, as are
/// `operand` and `previous` if the action sends and fetches.
#[inline(always)]
pub(super) unsafe fn apply_to_element(
    action: &Action,
    (element, size): (*mut u8, usize),
    (operand, previous): (*const u8, *mut u8),
) {
    // SAFETY: as the caller promises, and no element has more than 16 bytes. A kernel gets a copy of
    // its combine, so that the caller can keep the action in registers.
    unsafe {
        match action {
            Action::Accumulate(combine) => raw::combine_one(element, operand, &{ *combine }),
            Action::Fetch(combine) => raw::fetch_one(element, operand, previous, &{ *combine }),
            Action::CompareSwap(expected) => {
                let (mut seen, mut wanted) = ([0; 16], [0; 16]);
                move_element(seen.as_mut_ptr(), element, size);
                move_element(wanted.as_mut_ptr(), expected.as_ptr(), size);
                if seen == wanted {
                    move_element(element, operand, size);
                }
                move_element(previous, seen.as_ptr(), size);
            }
            Action::Read | Action::Get | Action::Put => move_element(previous, element, size),
        }
    }
}

/// # Safety
/// Both pointers are valid for `size` bytes, which is the size of a primitive.
#[inline(always)]
pub(super) unsafe fn move_element(to: *mut u8, from: *const u8, size: usize) {
    // SAFETY: as the caller promises. Each size becomes a single move, so that a flag which its
    // owner resets is not stored twice.
    unsafe {
        match size {
            8 => to.copy_from(from, 8),
            4 => to.copy_from(from, 4),
            16 => to.copy_from(from, 16),
            2 => to.copy_from(from, 2),
            _ => to.copy_from(from, 1),
        }
    }
}
