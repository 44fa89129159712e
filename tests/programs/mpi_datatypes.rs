//! Imported MPI datatypes.

use testkit::launchers::{mpich, open_mpi};
use testkit::{Launch, compile_c_with, needs_program};

fn agree_with_mpi_pack(compiler: &str, launch: Option<Launch>) {
    if let (Some(launch), true) = (launch, needs_program(compiler)) {
        let program = compile_c_with(compiler, "tests/c/mpi_datatypes.c", &[]);
        assert_eq!(launch.program(&program, &[]).success().stdout, "passed\n");
    }
}

#[test]
fn random_nests_agree_with_open_mpi() {
    agree_with_mpi_pack("mpicc.openmpi", open_mpi(1));
}

#[test]
fn random_nests_agree_with_mpich() {
    agree_with_mpi_pack("mpicc.mpich", mpich(1));
}

#[cfg(not(feature = "mpi"))]
#[test]
fn rust_imports_them_too() {
    testkit::skip(testkit::Lack::Software, "importing in Rust needs `--features mpi`");
}

#[cfg(feature = "mpi")]
#[test]
fn rust_imports_them_too() {
    use mpi::datatype::{UserDatatype, View};
    use mpi::traits::{Communicator, Equivalence};
    use sateen::{Primitive, layout_from_mpi};

    if testkit::rerun_alone(&[]).is_some() {
        return;
    }
    let (int, real) = (i32::equivalent_datatype(), f64::equivalent_datatype());
    assert!(layout_from_mpi(&int, 1).unwrap_err().to_string().contains("MPI is not running"));
    let universe = mpi::initialize().unwrap();

    let plane = UserDatatype::vector(1000, 1, 3, &UserDatatype::vector(1000, 2, 5, &real));
    let layout = layout_from_mpi(&plane, 1000).unwrap();
    assert_eq!((layout.primitive(), layout.elements()), (Primitive::F64, 2_000_000_000));
    assert!(layout.to_bytes().len() < 100);

    let particle = UserDatatype::structured(&[1, 3], &[24, 0], &[int, real]);
    let some = UserDatatype::indexed(&[2, 1], &[3, 0], &particle);
    let bytes: Vec<u8> = (0..320_u32).map(|index| (index * 7) as u8).collect();
    let (layout, mut packed) = (layout_from_mpi(&some, 2).unwrap(), [0; 2 * 3 * 28]);
    layout.pack(&bytes, &mut packed).unwrap();
    // SAFETY: two of `some` span the ten structs of 32 bytes that `bytes` holds.
    let view = unsafe { View::with_count_and_datatype(&bytes[..], 2, &some) };
    assert_eq!(universe.world().pack(&view), packed);
}
