//! The host's NUMA nodes.

use std::ffi::{c_uint, c_ulong};

use crate::{Result, refuse};

/// The machine's hierarchy below the host.
pub struct Topology;

impl Topology {
    /// The NUMA node on which this process runs. A description such as `0,0,1,1` gives the node of
    /// each rank on a host instead, and repeats for further ranks.
    pub fn numa_node(described: Option<&str>, rank_on_host: usize) -> Result<u32> {
        let Some(description) = described else { return Ok(current_node()) };
        let nodes: Result<Vec<u32>, _> =
            description.split(',').map(|it| it.trim().parse()).collect();
        match nodes {
            Ok(nodes) => Ok(nodes[rank_on_host % nodes.len()]),
            Err(_) => refuse!(
                Setting,
                "SATEEN_TOPOLOGY={description} is not a list of NUMA nodes, one for each rank on a \
                 host, such as 0,0,1,1"
            ),
        }
    }
}

fn current_node() -> u32 {
    let (mut cpu, mut node): (c_uint, c_uint) = (0, 0);
    // SAFETY: both outputs are writable. After a failure the node stays 0.
    unsafe { libc::syscall(libc::SYS_getcpu, &raw mut cpu, &raw mut node, 0_usize) };
    node
}

/// Asks that the untouched pages of a page-aligned range land on the caller's NUMA node, whichever
/// process touches them first. Where the system declines, they land as usual.
pub fn prefer_local_node(start: *mut u8, bytes: usize) {
    const WORD: usize = c_ulong::BITS as usize;
    let node = current_node() as usize;
    // The kernel ignores the mask's last bit, hence the spare word.
    let mut mask: Vec<c_ulong> = vec![0; node / WORD + 2];
    mask[node / WORD] = 1 << (node % WORD);
    let (mode, bits) = (libc::MPOL_PREFERRED as usize, mask.len() * WORD);
    // SAFETY: the mask holds `bits` bits. A policy changes no memory's contents, whatever the range.
    unsafe {
        libc::syscall(libc::SYS_mbind, start.addr(), bytes, mode, mask.as_ptr(), bits, 0_usize)
    };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shared::{Pages, SharedMemory};

    #[test]
    fn a_description_repeats_and_is_checked() {
        let nodes: Vec<_> =
            (0..5).map(|rank| Topology::numa_node(Some("0, 0,3"), rank).unwrap()).collect();
        assert_eq!(nodes, [0, 0, 3, 0, 0]);
        for bad in ["", "0,,1", "a", "-1"] {
            assert!(Topology::numa_node(Some(bad), 0).is_err());
        }
    }

    #[test]
    fn the_kernel_records_the_preference() {
        // SAFETY: with null outputs it only tells whether policies are available.
        if unsafe {
            libc::syscall(libc::SYS_get_mempolicy, 0_usize, 0_usize, 0_usize, 0_usize, 0_usize)
        } != 0
        {
            return testkit::skip(testkit::Lack::Kernel, "no NUMA policies here");
        }
        let memory = SharedMemory::create(1 << 16, Pages::Small).unwrap();
        let start = memory.start();
        prefer_local_node(start, memory.bytes());
        let maps = std::fs::read_to_string("/proc/self/numa_maps").unwrap();
        assert!(maps.contains(&format!("{:x} prefer:", start.addr())), "{maps}");
    }
}
