//! The functions of OpenSHMEM 1.5 and 1.6, from the specification's tables and not from the library's.

use std::collections::HashSet;

use testkit::{command, finish};

const RMA: &str = "float double longdouble char schar short int long longlong uchar ushort uint ulong ulonglong \
    int8 int16 int32 int64 uint8 uint16 uint32 uint64 size ptrdiff";
const AMO: &str = "int long longlong uint ulong ulonglong int32 int64 uint32 uint64 size ptrdiff";
const SIZES: &str = "8 16 32 64 128";

/// Lists of types, and names in which `*` stands for each. A name that starts with `?` has a form with a context too.
const FAMILIES: &[(&[&str], &str)] = &[
    (
        &[RMA],
        "?*_put ?*_get ?*_p ?*_g ?*_iput ?*_iget ?*_ibput ?*_ibget ?*_put_nbi ?*_get_nbi ?*_put_signal ?*_put_signal_nbi \
         *_broadcast *_collect *_fcollect *_alltoall *_alltoalls *_max_reduce *_min_reduce",
    ),
    (&[SIZES, "mem"], "?put* ?get* ?put*_nbi ?get*_nbi ?put*_signal ?put*_signal_nbi"),
    (&[SIZES], "?iput* ?iget* ?ibput* ?ibget*"),
    (&["32 64 mem"], "broadcast* collect* fcollect* alltoall* alltoalls*"),
    (&[RMA, "complexf complexd"], "*_sum_reduce *_prod_reduce *_sum_inscan *_sum_exscan"),
    (
        &[
            "uchar ushort uint ulong ulonglong int8 int16 int32 int64 uint8 uint16 uint32 uint64 size",
        ],
        "*_and_reduce *_or_reduce *_xor_reduce",
    ),
    (&["short int long longlong"], "*_and_to_all *_or_to_all *_xor_to_all *_wait"),
    (
        &["short int long longlong float double longdouble"],
        "*_max_to_all *_min_to_all *_sum_to_all *_prod_to_all",
    ),
    (&["complexf complexd"], "*_sum_to_all *_prod_to_all"),
    (
        &[AMO],
        "?*_atomic_compare_swap ?*_atomic_fetch_inc ?*_atomic_inc ?*_atomic_fetch_add ?*_atomic_add \
         ?*_atomic_compare_swap_nbi ?*_atomic_fetch_inc_nbi ?*_atomic_fetch_add_nbi",
    ),
    (
        &[AMO, "float double"],
        "?*_atomic_fetch ?*_atomic_set ?*_atomic_swap ?*_atomic_fetch_nbi ?*_atomic_swap_nbi",
    ),
    (
        &["uint ulong ulonglong int32 int64 uint32 uint64"],
        "?*_atomic_and ?*_atomic_or ?*_atomic_xor ?*_atomic_fetch_and ?*_atomic_fetch_or ?*_atomic_fetch_xor \
         ?*_atomic_fetch_and_nbi ?*_atomic_fetch_or_nbi ?*_atomic_fetch_xor_nbi",
    ),
    (&["int long longlong"], "*_cswap *_finc *_inc *_fadd *_add"),
    (&["int long longlong float double"], "*_fetch *_set *_swap"),
    (
        &[AMO, "short ushort"],
        "*_wait_until *_wait_until_all *_wait_until_any *_wait_until_some *_wait_until_all_vector *_wait_until_any_vector \
         *_wait_until_some_vector *_test *_test_all *_test_any *_test_some *_test_all_vector *_test_any_vector *_test_some_vector",
    ),
    (
        &["once"],
        "init init_thread query_thread query_initialized finalize global_exit my_pe n_pes pe_accessible addr_accessible ptr \
         info_get_version info_get_name pcontrol malloc malloc_with_hints calloc align realloc free team_my_pe team_n_pes \
         team_get_config team_translate_pe team_split_strided team_split_2d team_destroy team_ptr team_create_ctx team_sync \
         ctx_create ctx_destroy ctx_get_team ctx_session_start ctx_session_stop ?fence ?quiet ?pe_quiet ?signal_add ?signal_set \
         signal_fetch signal_wait_until set_lock test_lock clear_lock barrier_all barrier sync_all sync wait wait_until swap \
         clear_cache_inv set_cache_inv clear_cache_line_inv set_cache_line_inv udcflush udcflush_line",
    ),
];

#[test]
fn the_library_has_every_function_and_its_profiling_twin_and_nothing_foreign() {
    let mut wanted = Vec::from_iter(
        "start_pes _my_pe _num_pes shmalloc shfree shrealloc shmemalign"
            .split(' ')
            .map(String::from),
    );
    for (types, names) in FAMILIES {
        for kind in types.iter().flat_map(|list| list.split_whitespace()) {
            for name in names.split_whitespace().map(|name| name.replace('*', kind)) {
                wanted.extend(name.strip_prefix('?').map(|name| format!("shmem_ctx_{name}")));
                wanted.push(format!("shmem_{}", name.trim_start_matches('?')));
            }
        }
    }
    let listing = finish(command("nm").args(["--dynamic", "--defined-only"]).arg(&*crate::LIBRARY))
        .success()
        .stdout;
    let exported: HashSet<_> =
        listing.lines().filter_map(|line| line.split(' ').next_back()).collect();
    let missing: Vec<_> = wanted
        .iter()
        .filter(|it| !exported.contains(it.as_str()) || !exported.contains(&*format!("p{it}")))
        .collect();
    assert!(missing.is_empty() && wanted.len() > 1600, "{missing:?} of {}", wanted.len());
    let is_ours = |name: &str| name.contains("shmem") || wanted.iter().any(|it| name.ends_with(it));
    assert_eq!(exported.iter().find(|name| !is_ours(name)), None);
}
