//! Runs a collective call on thousands of ranks in one thread, and measures what it costs a rank.

mod messenger;
mod tests;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use corosensei::Coroutine;
use corosensei::stack::DefaultStack;
use sateen_transport::Result;

use testkit::heap::{HEAP, Metered};

pub(crate) use self::messenger::Simulated;
use self::messenger::{Port, Rank, World};
use super::RankGroup;
use super::schedule::Placement;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

pub(crate) const RANKS_PER_HOST: usize = 50;
const STACK_BYTES: usize = 256 << 10;

/// Each figure is the highest over all ranks, unless it says otherwise.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cost {
    /// The longest chain of messages, each sent after the one before it came.
    pub(crate) steps: usize,
    pub(crate) messages: usize,
    /// The ranks that it sends to, each of which takes a channel.
    pub(crate) peers: usize,
    pub(crate) bytes_sent: usize,
    pub(crate) bytes_received: usize,
    pub(crate) peak_heap: usize,
    /// The heap of what the call returns.
    pub(crate) kept_heap: usize,
    /// Summed over all ranks.
    pub(crate) all_bytes_sent: usize,
}

fn ranks_on(hosts: impl Iterator<Item = usize>) -> Vec<Rank> {
    let on = |host| {
        let mut rank = Rank::default();
        rank.host = host;
        rank
    };
    hosts.map(on).collect()
}

/// Makes `call` on every rank, until all have returned or died.
fn run<T: 'static>(
    ranks: Vec<Rank>,
    call: impl Fn(&RankGroup<Simulated<'_>>) -> T + Clone + 'static,
) -> Vec<Rank> {
    let size = ranks.len();
    let placement = Arc::new(Placement::new(ranks.iter().map(|rank| rank.host)));
    let world_ranks: Arc<[usize]> = (0..size).collect();
    let world = Rc::new(RefCell::new(World { ranks, runnable: (0..size).collect() }));
    let start = |rank: usize| {
        let (world, placement, world_ranks, call) =
            (world.clone(), placement.clone(), world_ranks.clone(), call.clone());
        let stack = DefaultStack::new(STACK_BYTES).expect("there is room for a stack");
        Coroutine::with_stack(stack, move |yielder, ()| {
            let runtime =
                Simulated { port: Port(rank, &world), matcher: RefCell::default(), yielder };
            let rank_group = RankGroup::new(runtime, 0, (world_ranks, placement), rank);
            HEAP.set((0, 0));
            let kept = call(&rank_group);
            let (before, peak) = HEAP.get();
            drop(kept);
            let own = &mut world.borrow_mut().ranks[rank];
            (own.cost.kept_heap, own.cost.peak_heap) =
                ((before - HEAP.get().0) as usize, peak as usize);
            own.has_ended = true;
        })
    };
    let mut running: Vec<_> = (0..size).map(start).collect();
    while let Some(rank) = { next_to_run(&mut world.borrow_mut()) } {
        running[rank].resume(());
    }
    let stuck =
        (0..size).find(|&rank| !running[rank].done() && !world.borrow().ranks[rank].is_dead);
    assert_eq!(stuck, None, "a rank waits for ever");
    drop(running);
    std::mem::take(&mut world.borrow_mut().ranks)
}

/// Once nothing else can happen, a waiting rank takes in what it does not wait for.
fn next_to_run(World { ranks, runnable }: &mut World) -> Option<usize> {
    runnable.pop().or_else(|| {
        let rank = ranks.iter().position(|rank| rank.is_waiting && !rank.inbox.is_empty())?;
        (ranks[rank].is_waiting, ranks[rank].takes_any) = (false, true);
        Some(rank)
    })
}

/// Makes `call` on a rank for each of `hosts`, and returns their costs.
fn on_hosts(
    hosts: impl Iterator<Item = usize>,
    call: impl Fn(&RankGroup<Simulated<'_>>) + Clone + 'static,
) -> Vec<Cost> {
    run(ranks_on(hosts), call).into_iter().map(|rank| rank.cost).collect()
}

/// Repeats `call` on three hosts while a leader, an inner rank or a leaf dies, before each of its
/// messages in turn. Every other rank must get an error that names it, and then calls no more.
pub(crate) fn survive(call: fn(&RankGroup<Simulated<'_>>) -> Result<()>) {
    let hosts: Vec<usize> = (0..2 * RANKS_PER_HOST + 4).map(|rank| rank / RANKS_PER_HOST).collect();
    survive_on(&hosts, &[hosts.len() - 4, hosts.len() - 2, 1], call);
}

fn survive_on(
    hosts: &[usize],
    victims: &[usize],
    call: impl Fn(&RankGroup<Simulated<'_>>) -> Result<()> + Copy + 'static,
) {
    let costs = on_hosts(hosts.iter().copied(), move |rank_group| call(rank_group).unwrap());
    for &victim in victims {
        for lifetime in 0..=costs[victim].messages {
            let mut ranks = ranks_on(hosts.iter().copied());
            ranks[victim].lifetime = Some(lifetime);
            run(ranks, move |rank_group| {
                let error = (0..4).find_map(|_| call(rank_group).err()).expect("no call failed");
                assert_eq!(error.peer(), Some(victim), "{error}");
            });
        }
    }
}

/// Makes `call` on every rank of a team of `size`, and prints the cost under `name`.
pub(crate) fn measure<T: 'static>(
    name: &str,
    size: usize,
    call: impl Fn(&RankGroup<Simulated<'_>>) -> T + Clone + 'static,
) -> Cost {
    let ranks = run(ranks_on((0..size).map(|rank| rank / RANKS_PER_HOST)), call);
    assert!(ranks.iter().all(|rank| rank.inbox.is_empty()), "{name}: a message was never read");
    let costs = || ranks.iter().map(|rank| &rank.cost);
    let most = |figure: fn(&Cost) -> usize| costs().map(figure).max().unwrap_or(0);
    let cost = Cost {
        steps: most(|cost| cost.steps),
        messages: most(|cost| cost.messages),
        peers: most(|cost| cost.peers),
        bytes_sent: most(|cost| cost.bytes_sent),
        bytes_received: most(|cost| cost.bytes_received),
        peak_heap: most(|cost| cost.peak_heap),
        kept_heap: most(|cost| cost.kept_heap),
        all_bytes_sent: costs().map(|cost| cost.bytes_sent).sum(),
    };
    println!("{name} on {size} ranks: {cost:?}");
    cost
}

/// The most steps, and messages of a rank, that one collective may take on `size` ranks.
pub(crate) fn logarithmic(size: usize) -> usize {
    size.ilog2() as usize + RANKS_PER_HOST.ilog2() as usize + 2
}
