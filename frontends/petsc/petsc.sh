# shellcheck shell=sh
# Finds the PETSc of $PETSC_DIR and $PETSC_ARCH or, without them, pkg-config's. `petsc_cc ARGUMENT...`
# then compiles against its headers, and `petsc_link ARGUMENT...` links against its library too.

if ! command -v pkg-config >/dev/null; then
    echo "The PETSc plug-in needs pkg-config. Install it, as Debian's pkgconf." >&2
    exit 1
fi
petsc_package=PETSc
if [ -n "${PETSC_DIR:-}" ]; then
    petsc_package=$PETSC_DIR/${PETSC_ARCH:-}/lib/pkgconfig/PETSc.pc
    # An installed PETSc has no folder for each build, whatever PETSC_ARCH says.
    [ -f "$petsc_package" ] || petsc_package=$PETSC_DIR/lib/pkgconfig/PETSc.pc
    if [ ! -f "$petsc_package" ]; then
        echo "There is no $petsc_package. Set PETSC_DIR to an installed PETSc, or to its source" \
            "folder with PETSC_ARCH." >&2
        exit 1
    fi
elif ! pkg-config --exists PETSc; then
    echo "Set PETSC_DIR to PETSc's folder, or install Debian's libpetsc-real-dev." >&2
    exit 1
fi

petsc_setting() {
    pkg-config --variable="$1" "$petsc_package"
}

# PETSc's headers are not held to our warnings.
petsc_headers=$(pkg-config --cflags-only-I "$petsc_package" | sed 's/\(^\| \)-I/ -isystem /g')
petsc_libraries="$(pkg-config --libs "$petsc_package") -Wl,--allow-shlib-undefined"
petsc_libdir=$(petsc_setting libdir)
if [ -f "$(petsc_setting prefix)/include/mpi.h" ]; then
    # It has an MPI of its own, whose wrapper may name a compiler that only its packagers had.
    petsc_compiler=${CC:-cc} petsc_mpi=-lmpi
else
    petsc_compiler=${MPICC:-$(petsc_setting ccompiler)} petsc_mpi=
fi

petsc_cc() {
    # shellcheck disable=SC2086 # lists of words
    $petsc_compiler $petsc_headers "$@"
}

petsc_link() {
    # shellcheck disable=SC2086 # lists of words
    petsc_cc "$@" $petsc_libraries $petsc_mpi -lm
}
