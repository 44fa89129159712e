//! The safe kernels refuse what would reach outside a slice, and then write nothing.

use sateen_datatype::Primitive::I32;
use sateen_datatype::{Combine, ErrorKind, Layout, Result, SimdLevel, raw};

#[test]
fn refusals_name_the_cause_and_write_nothing() {
    let layout = Layout::vector(I32, 3, 1, 2).unwrap();
    let (unaligned, pair) =
        (Layout::vector_bytes(I32, 2, 1, 17).unwrap(), Layout::contiguous(I32, 2).unwrap());
    let mut data = [7; 5];
    let mut refused = |attempt: &dyn Fn(&mut [i32]) -> Result<()>, kind, cause: &str| {
        let error = attempt(&mut data).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error}");
        assert_eq!(data, [7; 5]);
    };
    use ErrorKind::{Bounds, Mismatch};
    refused(&|data| layout.unpack(&[1, 2], data), Bounds, "has 2 elements and needs 3");
    refused(&|data| layout.pack(&[1; 5], &mut data[..2]), Bounds, "has 2 elements and needs 3");
    refused(
        &|data| layout.unpack(&[1; 3], &mut data[..4]),
        Bounds,
        "bytes 0..20 of a buffer of 16",
    );
    refused(&|data| unaligned.unpack(&[1; 2], data), Bounds, "bytes 0..21 of a buffer of 20");
    refused(&|data| layout.view_mut(data, 1).map(drop), Bounds, "bytes 4..24");
    refused(&|data| layout.view_mut(data, usize::MAX).map(drop), Bounds, "buffer of 20");
    refused(&|data| layout.view_mut(data, 0)?.unpack(2, &[1, 2]), Bounds, "exceed a layout of 3");
    refused(
        &|data| layout.view_mut(data, 0)?.unpack(usize::MAX, &[1]),
        Bounds,
        "exceed a layout of 3",
    );
    refused(&|_| layout.view(&[0f32; 5], 0).map(drop), Mismatch, "of i32 but the buffer is of f32");
    refused(
        &|data| layout.view_mut(data, 0)?.copy_from(&pair.view(&[1, 2], 0)?),
        Mismatch,
        "3 elements but the source has 2",
    );
    let floats = Combine::scaled_sum(1f64);
    refused(
        &|data| layout.view_mut(data, 0)?.accumulate_packed(0, &[1], &floats),
        Mismatch,
        "operation is of f64",
    );
    refused(
        &|data| pair.view_mut(data, 0)?.accumulate_from(&pair.view(&[1, 2], 0)?, &floats),
        Mismatch,
        "operation is of f64",
    );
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
