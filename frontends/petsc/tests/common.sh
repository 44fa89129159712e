# shellcheck shell=sh
# What the test scripts share. They work in the folder $work, which holds the plug-in.

here=$(dirname "$0")
: "${work:?}"
# shellcheck source=frontends/petsc/petsc.sh
. "$here/../petsc.sh"
plugin=$work/libsateen_petsc.so
mpirun=$(petsc_setting mpiexec)
mpirun=${mpirun:-${TEST_MPIRUN:-mpirun.openmpi}}
unset PETSC_OPTIONS
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm,pt2pt
# A long message then moves only while both of its ranks are in MPI.
export OMPI_MCA_btl_vader_single_copy_mechanism=none
# Looking for devices would take a third of each job's time.
export HWLOC_COMPONENTS=-opencl,-gl,-pci,-linuxio

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

compile() {
    petsc_link "$@" -Wl,-rpath,"$petsc_libdir"
}

# launch FILE RANKS PROGRAM [ARGUMENT...]: leaves the ranks' outputs in FILE, in rank order, and their
# errors in FILE.errors.
launch() (
    file=$1 ranks=$2 status=0
    shift 2
    # Open MPI's jobs race to make and remove a folder that they share.
    TMPDIR=$(mktemp -d) && export TMPDIR
    # shellcheck disable=SC2016 # each rank expands it
    timeout -k 5 100 "$mpirun" -n "$ranks" sh -c 'exec "$@" >"$0.${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"' \
        "$TMPDIR/rank" "$@" </dev/null >"$file.errors" 2>&1 || status=$?
    cat "$TMPDIR"/rank.* >"$file"
    rm -rf "$TMPDIR"
    return $status
)

# succeeds FILE RANKS PROGRAM [ARGUMENT...]
succeeds() {
    launch "$@" || fail "status $? from $*: $(tail -n 40 "$1" "$1.errors")"
}

# The number of exchanges in a line of -sateen_view: exchanges FILE LABEL
exchanges() {
    awk -v label="$2" '$1 == "sateen-petsc:" && index($0, label) { sum += $3 } END { print sum + 0 }' "$1"
}

# compare served|unserved AFTER RANKS PROGRAM [ARGUMENT...]: the program prints the same with the plug-in,
# which moves each forest after AFTER exchanges.
compare() (
    expected=$1 after=$2 ranks=$3
    shift 3
    name="$* on $ranks" out=$(mktemp -d "$work/out.XXXXXX")
    name=${name#"$work"/}
    succeeds "$out/without" "$ranks" "$@"
    export PETSC_OPTIONS="-dll_append $plugin -sateen_view -sateen_move_after $after"
    succeeds "$out/with" "$ranks" "$@"
    grep -v '^sateen-petsc:' "$out/with" | diff "$out/without" - >&2 || fail "$name prints something else"
    grep -q 'through Sateen' "$out/with" || fail "$name did not load the plug-in"
    served=$(exchanges "$out/with" "through Sateen")
    [ "$ranks" != 1 ] || expected=unserved
    case $expected,$served in
    served,0 | unserved,[1-9]*) fail "$name should be $expected: $(grep ^sateen-petsc: "$out/with")" ;;
    esac
    [ "$after" != 0 ] || [ "$(exchanges "$out/with" "too few")" = 0 ] || fail "$name did not move at once"
    echo "ok: $name, $served exchanges through Sateen"
)

# refuses TEXT RANKS PROGRAM [ARGUMENT...]: the job fails, and says TEXT.
refuses() (
    text=$1
    shift
    ! launch "$work/refusal" "$@" || fail "$* succeeded"
    cat "$work/refusal" >>"$work/refusal.errors"
    grep -qF -- "$text" "$work/refusal.errors" || fail "$* did not say '$text': $(cat "$work/refusal.errors")"
    echo "ok: refused with '$text'"
)
