//! The safe kernels refuse what would reach outside a slice, and then write nothing.

use sateen_datatype::Primitive::I32;
use sateen_datatype::{Combine, ErrorKind, Layout, Result, SimdLevel, raw};

use crate::assert_fails;

#[test]
fn refusals_name_the_cause_and_write_nothing() {
    let layout = Layout::vector(I32, 3, 1, 2).unwrap();
    let (unaligned, pair) =
        (Layout::vector_bytes(I32, 2, 1, 17).unwrap(), Layout::contiguous(I32, 2).unwrap());
    let mut data = [7; 5];
    let mut refused = |kind, cause: &str, attempt: &dyn Fn(&mut [i32]) -> Result<()>| {
        assert_fails(attempt(&mut data), kind, cause);
        assert_eq!(data, [7; 5]);
    };
    use ErrorKind::{Bounds, Mismatch};
    refused(Bounds, "has 2 elements and needs 3", &|data| layout.unpack(&[1, 2], data));
    refused(Bounds, "has 2 elements and needs 3", &|data| layout.pack(&[1; 5], &mut data[..2]));
    refused(Bounds, "bytes 0..20 of a buffer of 16", &|data| {
        layout.unpack(&[1; 3], &mut data[..4])
    });
    refused(Bounds, "bytes 0..21 of a buffer of 20", &|data| unaligned.unpack(&[1; 2], data));
    refused(Bounds, "bytes 4..24", &|data| layout.view_mut(data, 1).map(drop));
    refused(Bounds, "buffer of 20", &|data| layout.view_mut(data, usize::MAX).map(drop));
    for (first, packed) in [(2, &[1, 2][..]), (usize::MAX, &[1])] {
        refused(Bounds, "exceed a layout of 3", &|data| {
            layout.view_mut(data, 0)?.unpack(first, packed)
        });
    }
    refused(Mismatch, "of i32 but the buffer is of f32", &|_| layout.view(&[0f32; 5], 0).map(drop));
    let (two, floats) = (pair.view(&[1, 2], 0).unwrap(), Combine::scaled_sum(1f64));
    refused(Mismatch, "3 elements but the source has 2", &|data| {
        layout.view_mut(data, 0)?.copy_from(&two)
    });
    refused(Mismatch, "operation is of f64", &|data| {
        layout.view_mut(data, 0)?.accumulate_packed(0, &[1], &floats)
    });
    refused(Mismatch, "operation is of f64", &|data| {
        pair.view_mut(data, 0)?.accumulate_from(&two, &floats)
    });
}

#[test]
fn a_misspelt_level_fails_the_safe_kernels_only() {
    if testkit::rerun_alone(&[("SATEEN_SIMD", "avx3")]).is_some() {
        return;
    }
    let (layout, source, mut packed) = (Layout::vector(I32, 2, 1, 2).unwrap(), [1, 2, 3], [0; 2]);
    let error = layout.pack(&source, &mut packed).unwrap_err();
    assert!(error.kind() == ErrorKind::Setting && error.to_string().contains("SATEEN_SIMD=avx3"));
    assert_eq!((SimdLevel::current(), packed), (Err(error), [0; 2]));
    // SAFETY: the arrays hold the layout and the packed data.
    unsafe { raw::pack(packed.as_mut_ptr().cast(), source.as_ptr().cast(), &layout, 0..2) };
    assert_eq!(packed, [1, 3]);
}
