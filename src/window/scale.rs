//! Window creation on thousands of simulated ranks.

use sateen_transport::{ErrorKind, RemoteDescriptor};

use super::WindowOptions;
use super::create::PieceSource;
use super::members::Offer;
use crate::team::simulation::{RANKS_PER_HOST, logarithmic, measure, survive};

fn offer(rank: usize, bytes: usize) -> crate::Result<Offer> {
    Ok(Offer { memory: RemoteDescriptor::unregistered(rank as u64, bytes as u64), lock: 0 })
}

fn check_growth(size: usize) {
    let cost = measure("window", size, |rank_group| {
        let piece = Ok(PieceSource::Allocated(rank_group.rank % 7));
        let register_segment =
            |own: &sateen_transport::Segment, _: &_| offer(rank_group.rank, own.bytes());
        let agreed = WindowOptions::new().negotiate(rank_group, piece, register_segment).unwrap();
        for rank in [0, rank_group.rank, (rank_group.rank + 77) % rank_group.size()] {
            assert_eq!(agreed.members.offers[rank].memory, offer(rank, rank % 7).unwrap().memory);
        }
        assert_eq!(agreed.arena.places.len(), RANKS_PER_HOST);
        agreed
    });
    assert!(cost.steps <= 5 * logarithmic(size) && cost.peers <= logarithmic(size));
    assert!(cost.kept_heap <= 72 * size + 4096 && cost.peak_heap <= 300 * size + 4096);
}

#[test]
fn a_window_keeps_72_bytes_for_a_member_that_it_has_not_used() {
    [100, 1000].into_iter().for_each(check_growth);
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_a_window_on_10_000_ranks() {
    check_growth(10_000);
}

#[test]
fn a_window_too_large_for_one_host_fails_on_every_host() {
    measure("refused window", 300, |rank_group| {
        let piece = Ok(PieceSource::Allocated(if rank_group.rank == 177 { 1 << 60 } else { 8 }));
        let agreed = WindowOptions::new().negotiate(rank_group, piece, |_, _| offer(0, 0));
        assert_eq!(agreed.err().unwrap().kind(), ErrorKind::System);
    });
}

#[test]
fn no_creation_hangs_wherever_a_rank_dies() {
    survive(|rank_group| {
        WindowOptions::new()
            .negotiate(rank_group, Ok(PieceSource::Allocated(8)), |_, _| offer(0, 8))
            .map(drop)
    });
}
