//! With the feature `mpi`, compiles the decoder of MPI datatypes that `include/sateen_mpi.h` holds.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "mpi")]
    {
        println!("cargo::rerun-if-changed=include/sateen_mpi.h");
        println!("cargo::rerun-if-changed=src/import/describe.c");
        // As the crate `mpi` finds and uses it, so that both have the same MPI.
        let mpi = build_probe_mpi::probe().expect("the feature `mpi` needs an MPI; set MPICC");
        let mut build = cc::Build::new();
        if let Some(mpicc) = mpi.mpicc {
            build.compiler(mpicc);
        }
        build.include("include").includes(mpi.include_paths).file("src/import/describe.c");
        build.compile("sateen_describe");
    }
}
