//! Faults that users have met in other datatype engines.

use std::ptr::{null, null_mut};

use sateen_datatype::Primitive::{I32, I64, U8};
use sateen_datatype::{Combine, ErrorKind, Layout, Op, Order, Result, raw};
use testkit::{Noise, model::arena::Arena};

#[test]
fn a_negative_stride_is_not_contiguous() -> Result<()> {
    let mut packed = [0; 6];
    Layout::vector(I32, 3, 2, -2)?.view(&[10, 11, 12, 13, 14, 15], 4)?.pack(0, &mut packed)?;
    assert_eq!(packed, [14, 15, 12, 13, 10, 11]);
    Ok(())
}

#[test]
fn with_a_zero_stride_the_last_put_wins_and_every_sum_counts() -> Result<()> {
    let (layout, values) = (Layout::vector(I32, 3, 2, 0)?, [1, 2, 3, 4, 5, 6]);
    let (mut put, mut summed) = ([0; 4], [0; 4]);
    layout.unpack(&values, &mut put)?;
    layout.view_mut(&mut summed, 0)?.accumulate_packed(0, &values, &Combine::new(I32, Op::Sum)?)?;
    assert_eq!((put, summed), ([5, 6, 0, 0], [9, 12, 0, 0]));
    Ok(())
}

#[test]
fn a_single_block_keeps_its_start() -> Result<()> {
    let (from, to) = (Layout::indexed_block(I32, 3, &[2])?, Layout::indexed_block(I32, 3, &[4])?);
    let mut target = [0; 10];
    to.view_mut(&mut target, 2)?.copy_from(&from.view(&[10, 11, 12, 13, 14, 15], 0)?)?;
    assert_eq!(target, [0, 0, 0, 0, 0, 0, 12, 13, 14, 0]);
    Ok(())
}

#[test]
fn gaps_keep_their_values() -> Result<()> {
    let mut target = [-1; 7];
    Layout::vector(I32, 3, 1, 3)?.unpack(&[7, 8, 9], &mut target)?;
    assert_eq!(target, [7, -1, -1, 8, -1, -1, 9]);
    Ok(())
}

#[test]
fn an_empty_block_touches_nothing_wherever_it_points() -> Result<()> {
    let mut target = [0; 4];
    Layout::indexed(I32, &[0, 2, 0], &[-900, 1, 1 << 62])?.unpack(&[5, 6], &mut target)?;
    assert_eq!(target, [0, 5, 6, 0]);
    Ok(())
}

#[test]
fn empty_layouts_need_no_memory() -> Result<()> {
    let layouts = [
        Layout::contiguous(I32, 0)?,
        Layout::vector(I32, 0, usize::MAX, i64::MAX)?,
        Layout::vector(I32, usize::MAX, 0, i64::MIN)?,
        Layout::strided(I32, 1, &[usize::MAX, 0], &[i64::MAX, 1])?,
        Layout::indexed(I32, &[], &[])?,
        Layout::indexed_block(I32, usize::MAX, &[])?,
        Layout::indexed_block(I32, 0, &[i64::MAX, i64::MIN])?,
        Layout::subarray(I32, &[4, 4], &[2, 0], &[1, 4], Order::C)?,
    ];
    for layout in layouts {
        assert_eq!((layout.elements(), layout.bounds(), layout.blocks().count()), (0, 0..0, 0));
        layout.unpack::<i32>(&[], &mut [])?;
        let sum = Combine::new(I32, Op::Sum)?;
        // SAFETY: an empty range touches nothing.
        unsafe { raw::accumulate(null_mut(), &layout, null(), &layout, 0..0, &sum) };
    }
    Ok(())
}

#[test]
fn offsets_and_counts_do_not_wrap_at_32_bits() -> Result<()> {
    let mut target = Arena::new(I64, &[0, 2_400_000_000, 4_800_000_000], &mut Noise(1));
    let (layout, values) = (Layout::vector(I64, 3, 1, 300_000_000)?, [1i64, 2, 3]);
    // SAFETY: the arena holds the layout.
    unsafe { raw::unpack(target.base(), &layout, values.as_ptr().cast(), 0..3) };
    (0..3).for_each(|index| target.model(index).copy_from_slice(&values[index].to_ne_bytes()));
    target.check("unpack");

    let (many, three) = (Layout::vector(U8, (1 << 32) + 3, 1, 0)?, Layout::contiguous(U8, 3)?);
    let error = many.view_mut(&mut [0u8], 0)?.copy_from(&three.view(&[1, 2, 3], 0)?).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Mismatch);
    Ok(())
}

#[test]
fn a_long_list_survives_the_wire_and_the_loss_of_its_arrays() -> Result<()> {
    let place = |index: i64| 4 * index + index * index % 7 % 3;
    let mut displacements: Vec<_> = (0..30_000).map(place).collect();
    let sent = Layout::indexed_block(I32, 1, &displacements)?;
    displacements.fill(0);
    let layout = Layout::from_bytes(&sent.to_bytes())?;
    let mut target = vec![0; 120_000];
    let sum = Combine::new(I32, Op::Sum)?;
    layout.view_mut(&mut target, 0)?.accumulate_packed(0, &vec![1; 30_000], &sum)?;
    assert!((0..120_000).all(|at| target[at as usize] == i32::from(at == place(at / 4))));
    Ok(())
}

#[test]
fn bounds_are_the_lowest_and_highest_byte_touched() -> Result<()> {
    let mut target = [0; 10];
    Layout::indexed_block(I32, 1, &[-1, -10])?.view_mut(&mut target, 10)?.unpack(0, &[1, 2])?;
    for stride in [10, -1] {
        let error = Layout::vector(I32, 2, 1, stride)?.unpack(&[3, 4], &mut target).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Bounds);
    }
    assert_eq!(target, [2, 0, 0, 0, 0, 0, 0, 0, 0, 1]);
    Ok(())
}
