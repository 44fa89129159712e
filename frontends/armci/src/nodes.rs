//! Which ranks share a node. Each is a node of its own, even where Sateen shares memory between
//! them: Global Arrays would dereference a neighbour's addresses, which only the neighbour can use.

use std::ffi::{c_int, c_ulong};

use crate::job::{place, world_rank};
use crate::mpi::StoredGroup;

calls!(
    fn armci_domain_count(_domain: c_int) -> c_int {
        place().map(|(_, size)| size)
    }
    fn armci_domain_nprocs(_domain: c_int, _node: c_int) -> c_int {
        Ok(1)
    }
    fn armci_domain_id(_domain: c_int, rank: c_int) -> c_int {
        world_rank(rank).map(|_| rank)
    }
    fn armci_domain_my_id(_domain: c_int) -> c_int {
        place().map(|(me, _)| me)
    }
    fn armci_domain_same_id(_domain: c_int, rank: c_int) -> c_int {
        place().map(|(me, _)| rank == me)
    }
    // A negative node is the caller's.
    fn armci_domain_glob_proc_id(_domain: c_int, node: c_int, _rank_in_node: c_int) -> c_int {
        place().map(|(me, _)| if node < 0 { me } else { node })
    }
    fn ARMCI_Same_node(rank: c_int) -> c_int {
        place().map(|(me, _)| rank == me)
    }
    fn ARMCI_Uses_shm() -> c_int {
        Ok(false)
    }
    fn ARMCI_Uses_shm_grp(_group: *const StoredGroup) -> c_int {
        Ok(false)
    }
    // The limit sizes System V segments. Each allocation here has its own memory.
    fn ARMCI_Set_shm_limit(_bytes: c_ulong) {
        Ok(())
    }
);
