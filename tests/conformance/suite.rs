//! The checks that every configuration passes. One launch runs them all, since libfabric is slow to
//! load. `TEST_CHECKS=order::,locks::` picks those whose names contain one of the words.

use std::sync::Mutex;
use std::time::Instant;

use testkit::gauges::signal_handlers;
use testkit::rank::{Rank, is_checked, windows_are_on_device};

use crate::*;

/// A collective check. It leaves no operation unfinished.
type Check = (&'static str, fn(&Rank));

macro_rules! checks {
    ($($file:ident: $($check:ident),+;)*) => {
        &[$($((concat!(stringify!($file), "::", stringify!($check)), $file::$check),)+)*]
    };
}

const ON_ANY_SIZE: &[Check] = checks! {
    field_cases: small_rows, families_of_small_rows, empty_layouts, offsets_beyond_32_bits,
        long_descriptor, layouts_freed_in_flight, scalar_atomics_against_bulk,
        small_write_after_large, bounds_by_the_true_span;
    random_layouts: allocated_window, callers_memory, lock_free_words, provider_atomics,
        many_chunks;
    paths: counters_name_the_path;
    registration: windows_at_one_address, origins_at_one_address, read_only_source,
        spans_with_holes, origin_in_a_window, windows_within_an_old_registration;
    lists: long_list_is_sent_once, evicted_lists_are_sent_again;
    order: program_order_across_paths, relaxed_order_with_fences, fence_covers_all_windows;
    signals: signal_follows_its_data, comparisons;
    locks: exclusive_lock_guards_a_counter, sharers_overlap_and_exclude_writers, words_lock_counters,
        a_try_never_waits;
    requests: test_wait_any_and_all, dropped_and_forgotten, scopes_wait, detached_operations,
        untyped_operations, flushes_by_rank, busy_waits_need_the_direct_path;
    atomics: scalars_under_locks, scalars_on_words, scalars_by_the_provider,
        no_mechanism_loses_an_update, lock_free_refusals, compare_swaps_overlap;
    shapes: iput_and_iget, strided_calls, iovec_calls;
    windows: sizes_differ, over_callers_memory, direct_pointers, dropped_window_is_served,
        freed_window_refuses, local_copies_at_every_alignment, larger_than_memory;
    views: a_view_counts_in_elements, a_view_moves_structs;
    regions: reached_by_handle, stale_handles, garbage_handles;
    teams: collectives, splits, from_lists, disagreements;
    collectives: reductions, parts, sparse_exchange, nonblocking;
    bad_input: operations, one_byte_outside, local_memory, signals_and_shapes, window_creation;
    floods: everyone_floods_everyone;
    allocations: none_on_the_direct_path;
};

const ON_SEVERAL_RANKS: &[Check] = checks! {
    paths: small_put_is_one_message_each_way, small_operations_share_messages;
    registration: small_transfers_take_rdma, sparse_spans_travel_packed;
    progress: target_makes_no_call, nothing_waits_for_a_flush;
    collectives: nonblocking_needs_no_call, long_runs_go_by_rendezvous;
    allocations: none_in_steady_shaped_calls;
};

/// These are costly, and more ranks would show nothing more.
const ON_TWO_RANKS: &[Check] = checks! {
    lists: list_over_the_cache_budget;
};

/// Last, because their endpoints stay open and would slow the others.
const WITH_CONTEXTS: &[Check] = checks! {
    completion: flushes_and_free_finish_requests;
    threads: one_shared_context, a_context_each;
};

/// What device memory does not promise.
const ONLY_ON_THE_HOST: &[&str] = &[
    "paths::",
    "registration::",
    "allocations::",
    "windows::direct_pointers",
    "lists::list_over_the_cache",
    "requests::busy_waits",
];

/// What operations that are delayed, and go through copies, do not promise.
const ONLY_UNCHECKED: &[&str] = &["paths::", "registration::", "allocations::", "lists::"];

pub fn run() {
    static RUNNING: Mutex<&str> = Mutex::new("start-up");
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        eprintln!("FAILED CHECK: {}", RUNNING.lock().unwrap());
        report(panic);
    }));

    let handlers = signal_handlers();
    let me = Rank::join();
    let wanted = std::env::var("TEST_CHECKS").unwrap_or_default();
    let groups = [
        (ON_ANY_SIZE, true),
        (ON_SEVERAL_RANKS, me.size() > 1),
        (ON_TWO_RANKS, me.size() == 2),
        (WITH_CONTEXTS, true),
    ];
    for word in wanted.split(',') {
        let mut checks = groups.iter().flat_map(|group| group.0);
        assert!(checks.any(|(name, _)| name.contains(word)), "TEST_CHECKS: no check has {word:?}");
    }
    let began = Instant::now();
    for (name, check) in groups.iter().filter(|group| group.1).flat_map(|group| group.0) {
        let is_in = |list: &[&str]| list.iter().any(|it| name.starts_with(it));
        let applies = !(windows_are_on_device() && is_in(ONLY_ON_THE_HOST)
            || is_checked() && is_in(ONLY_UNCHECKED));
        if applies && wanted.split(',').any(|word| name.contains(word)) {
            *RUNNING.lock().unwrap() = name;
            // After a hang, the last of these lines names the check.
            if me.rank() == 0 {
                println!("{:8.3} s {name}", began.elapsed().as_secs_f64());
            }
            check(&me);
            me.barrier().unwrap();
        }
    }
    *RUNNING.lock().unwrap() = "the end of the job";
    me.job.finalize().unwrap();
    assert_eq!(signal_handlers(), handlers, "a signal handler was replaced");
}
