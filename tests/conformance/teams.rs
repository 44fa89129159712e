//! Teams, their collectives, and the machine's hierarchy.

use sateen::{ErrorKind, Level, Op, Team, Window};
use testkit::rank::{Rank, assert_same, dense, refused};

/// Five ranks fold into a power of two, and eleven go through a tree.
#[test]
fn larger_teams_and_a_described_hierarchy() {
    for size in [5, 11] {
        testkit::job(size).env("SATEEN_TOPOLOGY", "0,3,3,1").run_as_rank(|me| {
            collectives(me);
            splits(me);
            from_lists(me);
            disagreements(me);
            hierarchy(me, |rank| [0, 3, 3, 1][rank % 4]);
        });
    }
}

fn world_ranks(team: &Team) -> Vec<usize> {
    (0..team.size()).map(|rank| team.world_rank(rank).unwrap()).collect()
}

fn hierarchy(me: &Rank, node_of: impl Fn(usize) -> u32) {
    assert_eq!(world_ranks(&me.split_by(Level::Host).unwrap()), world_ranks(me));
    let host_leaders = me.leaders(Level::Host).unwrap();
    assert_eq!(host_leaders.as_ref().map(world_ranks), (me.rank() == 0).then(|| vec![0]));

    let node = me.split_by(Level::NumaNode).unwrap();
    let neighbours: Vec<_> =
        (0..me.size()).filter(|&rank| node_of(rank) == node_of(me.rank())).collect();
    assert_eq!(world_ranks(&node), neighbours);
    let leaders = me.leaders(Level::NumaNode).unwrap();
    assert_eq!(leaders.as_ref().map(world_ranks), (node.rank() == 0).then(|| vec![0, 1, 3]));

    let mut count = [1];
    node.all_reduce(&mut count, Op::Sum).unwrap();
    leaders.inspect(|leaders| leaders.all_reduce(&mut count, Op::Sum).unwrap());
    node.broadcast(0, &mut count).unwrap();
    assert_eq!(count, [me.size() as i32]);
}

pub fn collectives(me: &Rank) {
    // Nobody leaves a barrier before all have entered it.
    let window = Window::allocate(me, 8).unwrap();
    for round in 1..=4 {
        window.fetch_op(1_u64, 0, 0, Op::Sum).unwrap();
        me.barrier().unwrap();
        assert!(window.fetch::<u64>(0, 0).unwrap() >= round * me.size() as u64);
    }
    window.free().unwrap();
    small_collectives(me);

    // Several messages long.
    let mut long = vec![me.rank() as u8; 1200 << 10];
    me.broadcast(me.size() - 1, &mut long).unwrap();
    assert_same(&long, &vec![me.size() as u8 - 1; long.len()], "a long broadcast");

    let mut rounded = [0.1 * (me.rank() + 1) as f64, if me.rank() == 1 { 1e17 } else { 7.0 }];
    me.all_reduce(&mut rounded, Op::Sum).unwrap();
    assert_same(&me.all_gather(&rounded).unwrap(), &rounded.repeat(me.size()), "the same bits");
}

fn small_collectives(team: &Team) {
    let (rank, size) = (team.rank() as i32, team.size() as i32);
    for root in 0..size {
        let mut data = [rank, -rank];
        team.broadcast(root as usize, &mut data).unwrap();
        assert_eq!(data, [root, -root]);
    }
    let pairs: Vec<_> = (0..size).flat_map(|rank| [rank, 9]).collect();
    assert_eq!(team.all_gather(&[rank, 9]).unwrap(), pairs);
    let bits = (1 << size) - 1;
    for (op, expected) in
        [(Op::Sum, bits), (Op::BitXor, bits), (Op::Min, 1), (Op::Max, 1 << (size - 1))]
    {
        let mut data = [1 << rank];
        team.all_reduce(&mut data, op).unwrap();
        assert_eq!(data, [expected], "{op}");
    }
    team.broadcast::<u8>(0, &mut []).unwrap();
    team.all_reduce::<f32>(&mut [], Op::Sum).unwrap();
    assert!(team.all_gather::<u64>(&[]).unwrap().is_empty());
}

pub fn splits(me: &Rank) {
    let parity = me.rank() % 2;
    let half = me.split(Some(parity as u64), -(me.rank() as i64)).unwrap().unwrap();
    let members: Vec<_> = (0..me.size()).rev().filter(|rank| rank % 2 == parity).collect();
    assert_eq!((world_ranks(&half), members[half.rank()]), (members.clone(), me.rank()));
    small_collectives(&half);

    // A window's ranks are its team's.
    let (window, next) = (Window::allocate(&half, 8).unwrap(), (half.rank() + 1) % half.size());
    window.put(&[members[next] as u64], next, 0, &dense::<u64>(1)).unwrap();
    refused(window.flush(half.size()), ErrorKind::Rank, &[]);
    assert_eq!(me.settled::<u64>(&window), [me.rank() as u64]);
    window.free().unwrap();

    let rest = me.split((me.rank() != 0).then_some(u64::MAX), 0).unwrap();
    assert_eq!(rest.as_ref().map(world_ranks), (me.rank() != 0).then(|| (1..me.size()).collect()));
    let alone = half.split(Some(half.rank() as u64), 0).unwrap().unwrap();
    assert_eq!(alone.all_gather(&[me.rank()]).unwrap(), world_ranks(&alone));
}

/// Neighbours pair up under one tag, while the others are elsewhere.
pub fn from_lists(me: &Rank) {
    let pairs = (1..me.size()).map(|rank| [rank, rank - 1]).filter(|it| it.contains(&me.rank()));
    for pair in pairs {
        let own_first = [me.rank(), pair[0] + pair[1] - me.rank()];
        refused(me.from_ranks(&own_first, 7), ErrorKind::Mismatch, &["lists"]);
        let team = me.from_ranks(&pair, 7).unwrap();
        assert_eq!((world_ranks(&team), pair[team.rank()]), (pair.to_vec(), me.rank()));
        let found = [pair[0], pair[1], me.size()].map(|rank| team.rank_of(rank));
        assert_eq!(found, [Some(0), Some(1), None]);
        small_collectives(&team);
        Window::allocate(&team, 8).unwrap().free().unwrap();
        assert_eq!(world_ranks(&team.from_ranks(&[1, 0], 7).unwrap()), [pair[1], pair[0]]);
    }
    refused(me.from_ranks(&[], 0), ErrorKind::Argument, &["not in the list"]);
    refused(me.from_ranks(&[me.rank(); 2], 0), ErrorKind::Argument, &["twice"]);
    refused(me.from_ranks(&[me.rank(), me.size()], 0), ErrorKind::Rank, &["no rank"]);
}

/// One rank differs from the rest. All get an error, keep their data, and can go on.
pub fn disagreements(me: &Rank) {
    let (odd, mut data) = (me.rank() == me.size() - 1, [me.rank() as f32; 3]);
    let root = if odd { me.size() } else { 0 };
    refused(me.broadcast(root, &mut data), ErrorKind::Rank, &["broadcast", "no rank"]);
    let op = if odd { Op::BitOr } else { Op::Sum };
    refused(me.all_reduce(&mut data, op), ErrorKind::Argument, &["bit-or", "f32"]);
    if me.size() > 1 {
        let mismatch =
            |outcome, words: &[&str]| drop(refused::<()>(outcome, ErrorKind::Mismatch, words));
        mismatch(me.broadcast(usize::from(odd), &mut data), &["from rank 0", "from rank 1"]);
        mismatch(me.all_gather(&data[usize::from(odd)..]).map(drop), &["8 bytes", "12 bytes"]);
        mismatch(me.all_reduce(&mut data, if odd { Op::Min } else { Op::Max }), &["min", "max"]);
        let mixed = if odd { me.barrier() } else { me.broadcast(0, &mut data) };
        mismatch(mixed, &["barrier", "broadcast"]);
        let mixed =
            if odd { Window::allocate(me, 8).map(drop) } else { me.split(None, 0).map(drop) };
        mismatch(mixed, &[]);
    }
    assert_eq!(data, [me.rank() as f32; 3]);
    assert_eq!(me.all_gather(&[me.rank()]).unwrap(), world_ranks(me));
}
