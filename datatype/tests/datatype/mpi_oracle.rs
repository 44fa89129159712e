//! Random layouts against the same datatypes in MPI, through `MPI_Pack` and `MPI_Unpack`.

use mpi::datatype::{MutView, UserDatatype, View};
use mpi::traits::{AsRaw, Communicator, Equivalence, FromRaw};
use mpi::{Address, Count, ffi};
use proptest::prelude::*;
use sateen_datatype::{Order, Primitive, raw};
use testkit::model::recipe::{Recipe, Shape, recipes};
use testkit::{Noise, for_all};

use crate::levels::on_every_level;

fn element(primitive: Primitive) -> UserDatatype {
    let parts = if primitive.is_complex() { 2 } else { 1 };
    let part = match (primitive.size() / parts, primitive.is_integer()) {
        (1, _) => u8::equivalent_datatype(),
        (2, _) => u16::equivalent_datatype(),
        (4, true) => u32::equivalent_datatype(),
        (4, false) => f32::equivalent_datatype(),
        (_, true) => u64::equivalent_datatype(),
        (_, false) => f64::equivalent_datatype(),
    };
    UserDatatype::contiguous(parts as Count, &part)
}

fn convert<A: Copy, B: TryFrom<A, Error: std::fmt::Debug>>(numbers: &[A]) -> Vec<B> {
    numbers.iter().map(|&number| number.try_into().unwrap()).collect()
}

fn datatype(recipe: &Recipe) -> UserDatatype {
    let element = &element(recipe.primitive);
    let in_bytes = |inner: &UserDatatype, count: usize, block: usize, stride: i64| {
        UserDatatype::heterogeneous_vector(count as Count, block as Count, stride as Address, inner)
    };
    match (&recipe.shape, recipe.in_bytes) {
        (&Shape::Contiguous { count }, _) => UserDatatype::contiguous(count as Count, element),
        (&Shape::Vector { count, block, stride }, false) => {
            UserDatatype::vector(count as Count, block as Count, stride as Count, element)
        }
        (&Shape::Vector { count, block, stride }, true) => in_bytes(element, count, block, stride),
        (Shape::Strided { block, counts, strides }, _) => {
            let block = UserDatatype::contiguous(*block as Count, element);
            counts.iter().zip(strides).fold(block, |inner, (&count, stride)| {
                in_bytes(&inner, count, 1, stride * recipe.unit())
            })
        }
        (Shape::Indexed { blocks, displacements }, false) => {
            UserDatatype::indexed(&convert(blocks), &convert(displacements), element)
        }
        (Shape::Indexed { blocks, displacements }, true) => {
            UserDatatype::heterogeneous_indexed(&convert(blocks), &convert(displacements), element)
        }
        (Shape::IndexedBlock { block, displacements }, false) => {
            UserDatatype::indexed_block(*block as Count, &convert(displacements), element)
        }
        (Shape::IndexedBlock { block, displacements }, true) => {
            let displacements = convert(displacements);
            UserDatatype::heterogeneous_indexed_block(*block as Count, &displacements, element)
        }
        (Shape::Subarray { sizes, subsizes, starts, order }, _) => {
            subarray([sizes, subsizes, starts].map(|numbers| convert(numbers)), *order, element)
        }
    }
}

/// The `mpi` crate has no safe form of this constructor.
fn subarray(numbers: [Vec<Count>; 3], order: Order, element: &UserDatatype) -> UserDatatype {
    let order = if order == Order::C { ffi::MPI_ORDER_C } else { ffi::MPI_ORDER_FORTRAN } as Count;
    let [sizes, subsizes, starts] = numbers.each_ref().map(|numbers| numbers.as_ptr());
    let (axes, old, mut new) = (numbers[0].len() as Count, element.as_raw(), element.as_raw());
    // SAFETY: the three arrays are equally long, and MPI hands over the datatype that it makes.
    unsafe {
        ffi::MPI_Type_create_subarray(axes, sizes, subsizes, starts, order, old, &mut new);
        ffi::MPI_Type_commit(&mut new);
        UserDatatype::from_raw(new)
    }
}

#[test]
fn pack_and_unpack_agree_with_mpi() {
    on_every_level(|| {
        let universe = mpi::initialize().unwrap();
        let world = universe.world();
        for_all(800, (recipes(), any::<u64>()), |(recipe, seed)| {
            let (layout, noise) = (recipe.build(), &mut Noise(seed));
            let (bounds, all) = (layout.bounds(), 0..layout.elements());
            if layout.is_empty() || bounds.end - bounds.start > 1 << 20 {
                return;
            }
            let (datatype, base) = (datatype(&recipe), bounds.start.min(0).unsigned_abs() as usize);
            let mut bytes =
                |count: usize| (0..count).map(|_| noise.bits() as u8).collect::<Vec<_>>();
            let (mut spread, mut packed) =
                (bytes(base + bounds.end.max(0) as usize), bytes(layout.bytes()));

            let mut expected = spread.clone();
            // SAFETY: `spread` and `expected` hold the layout from `base`, and `packed` its data.
            unsafe {
                let start = |buffer: &mut Vec<u8>| buffer.as_mut_ptr().add(base);
                // MPI forbids unpacking to a datatype that repeats an element.
                if !raw::may_repeat(&layout) {
                    let buffer = std::slice::from_raw_parts_mut(start(&mut expected), 0);
                    let mut view = MutView::with_count_and_datatype(buffer, 1, &datatype);
                    world.unpack_into(&packed, &mut view, 0);
                    raw::unpack(start(&mut spread), &layout, packed.as_ptr(), all.clone());
                    assert!(spread == expected, "unpack differs");
                }
                raw::pack(packed.as_mut_ptr(), start(&mut spread), &layout, all);
                let view = View::with_count_and_datatype(&spread[base..], 1, &datatype);
                assert!(packed == world.pack(&view), "pack differs");
            }
        });
    });
}
