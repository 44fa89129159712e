//! What must hold for any bytes given as a layout's wire form. The datatype tests run it too.

use sateen_datatype::{ErrorKind, Layout, raw};

/// Keeps each input quick, since 40 bytes can describe 10^18 blocks.
const LIMIT: usize = 1 << 14;

/// Panics unless `bytes` are refused, or give a layout whose blocks are as it says.
pub fn check(bytes: &[u8]) {
    let layout = match Layout::from_bytes(bytes) {
        Ok(layout) => layout,
        Err(error) => return assert_eq!(error.kind(), ErrorKind::Format, "{error}"),
    };
    let (bounds, size) = (layout.bounds(), layout.primitive().size());
    let tail = raw::blocks_from(&layout, layout.elements().saturating_sub(3));
    for block in layout.blocks().take(LIMIT).chain(tail) {
        assert!(block.bytes > 0 && block.bytes % size == 0);
        assert!(bounds.start <= block.offset && block.offset + block.bytes as i64 <= bounds.end);
    }
    let part = raw::bounds_of(&layout, layout.elements() / 3..layout.elements());
    assert!(bounds.start <= part.start && part.end <= bounds.end);
    let again = Layout::from_bytes(&layout.to_bytes()).expect("a layout's own wire form");
    assert_eq!(again.to_bytes(), layout.to_bytes());

    let span = (bounds.end - bounds.start) as usize;
    if layout.bytes() <= LIMIT && span <= LIMIT {
        assert_eq!(layout.blocks().count(), layout.block_count());
        check_kernels(&layout, span);
    }
}

fn check_kernels(layout: &Layout, span: usize) {
    let (low, all) = (layout.bounds().start, 0..layout.elements());
    let spread: Vec<_> = (0..span).map(|at| (at % 251) as u8 + 1).collect();
    let (mut packed, mut unpacked) = (vec![0; layout.bytes()], vec![0; span]);
    let to_base = low.wrapping_neg() as isize;
    // SAFETY: the buffers are exactly the layout's bounds and size.
    unsafe {
        raw::pack(
            packed.as_mut_ptr(),
            spread.as_ptr().wrapping_offset(to_base),
            layout,
            all.clone(),
        );
        raw::unpack(unpacked.as_mut_ptr().wrapping_offset(to_base), layout, packed.as_ptr(), all);
    }
    let (mut expected_packed, mut expected_unpacked) = (Vec::new(), vec![0; span]);
    for block in layout.blocks() {
        let start = (block.offset - low) as usize;
        let place = start..start + block.bytes;
        expected_packed.extend_from_slice(&spread[place.clone()]);
        expected_unpacked[place.clone()].copy_from_slice(&spread[place]);
    }
    assert!(packed == expected_packed && unpacked == expected_unpacked);
}
