//! A rank that is killed at any moment of any phase is named by the survivors, who can go on.

use std::time::{Duration, Instant};

use sateen::{
    Comparison, ErrorKind, Forest, Job, LockMode, Op, Result, Root, Team, Window, WindowOptions,
};
use sateen_transport::bootstrap;
use testkit::harm::die;
use testkit::rank::{Rank, dense, refused};
use testkit::settings::{MANUAL, NATIVE, RINGS, TCP};
use testkit::{eventually, job, side_by_side};

use crate::harm::{names, until_failure};

/// In each phase's team.
const VICTIM: usize = 1;

/// Calls `begin` when it is ready for the death, and goes on until that makes it fail.
type Phase = fn(&Rank, &Team, begin: &dyn Fn()) -> Result<()>;

const PHASES: [(&str, Phase); 7] = [
    ("window creation", window_creation),
    ("large transfer", large_transfer),
    ("barrier", barrier),
    ("forest set-up", forest_set_up),
    ("forest exchange", forest_exchange::<{ 1 << 15 }>),
    ("long forest exchange", forest_exchange::<{ 1 << 20 }>),
    ("held lock", held_lock),
];

fn window_creation(_: &Rank, team: &Team, begin: &dyn Fn()) -> Result<()> {
    begin();
    until_failure(|| Window::allocate(team, 1 << 16)?.free())
}

fn large_transfer(me: &Rank, team: &Team, begin: &dyn Fn()) -> Result<()> {
    const BYTES: usize = 16 << 20;
    let (window, all) = (Window::allocate(team, BYTES).unwrap(), dense::<u8>(BYTES));
    let (mut data, target) = (vec![0_u8; BYTES], if team.rank() == VICTIM { 0 } else { VICTIM });
    begin();
    until_failure(|| {
        window.put(&data, target, 0, &all)?;
        window.get(&mut data, target, 0, &all)?;
        // A direct operation does not look for a death, and fails only once one is known.
        match team.rank() != VICTIM && me.is_direct(team.world_rank(VICTIM)?) {
            true => window.local().wait_until(0, Comparison::Equal, 1_u8).map(drop),
            false => Ok(()),
        }
    })
}

fn barrier(_: &Rank, team: &Team, begin: &dyn Fn()) -> Result<()> {
    begin();
    until_failure(|| team.barrier())
}

/// Rank 0 is the neighbour of both others, so the last hears of the death at second hand.
fn star(team: &Team) -> Result<Forest> {
    Forest::new(team, 1, None, &[Root { rank: 0, index: 0 }])
}

fn forest_set_up(_: &Rank, team: &Team, begin: &dyn Fn()) -> Result<()> {
    begin();
    until_failure(|| star(team)?.free())
}

fn forest_exchange<const WIDTH: usize>(_: &Rank, team: &Team, begin: &dyn Fn()) -> Result<()> {
    let (forest, leaf, mut root) = (star(team).unwrap(), vec![1_u64; WIDTH], vec![0; WIDTH]);
    begin();
    until_failure(|| forest.reduce(WIDTH, &leaf, &mut root, Op::Sum))
}

fn held_lock(_: &Rank, team: &Team, begin: &dyn Fn()) -> Result<()> {
    let window = Window::allocate(team, 8).unwrap();
    let _held = (team.rank() == VICTIM).then(|| window.lock(0, LockMode::Exclusive).unwrap());
    begin();
    window.lock(0, if team.rank() == 0 { LockMode::Exclusive } else { LockMode::Shared }).map(drop)
}

/// Each phase has a victim of its own, between the same two survivors: the first and last ranks.
fn kill_in_each_phase(job: testkit::Launch, delay: Duration) {
    // A death that the system reports does not wait for the deadline.
    let job = job.env("SATEEN_TIMEOUT_SECONDS", "3600");
    let outcome = job.survive(2, || {
        let me = Rank::join();
        let survives = me.rank() == 0 || me.rank() == me.size() - 1;
        let with = |victim| me.split((survives || me.rank() == victim).then_some(0), 0).unwrap();
        let (survivors, teams) = (with(0), (1..=PHASES.len()).map(with).collect::<Vec<_>>());
        for ((name, phase), team) in PHASES.into_iter().zip(teams) {
            let Some(team) = team else { continue };
            let ready = Window::allocate(&team, 8).unwrap();
            let began = std::cell::Cell::new(Instant::now());
            let outcome = phase(&me, &team, &|| {
                team.barrier().unwrap();
                began.set(Instant::now());
                if team.rank() != VICTIM {
                    // The death may overtake the answer.
                    return drop(ready.fetch_op(1_u64, VICTIM, 0, Op::Sum));
                }
                ready.local().wait_until(0, Comparison::Equal, 2_u64).unwrap();
                std::thread::spawn(move || {
                    std::thread::sleep(delay);
                    die()
                });
            });
            println!("{name} ended after {:?} with {outcome:?}", began.get().elapsed());
            names(team.world_rank(VICTIM).unwrap(), outcome);
            survivors.as_ref().unwrap().barrier().unwrap();
        }
        let survivors = survivors.unwrap();
        let window = WindowOptions::new().adopt(&survivors, vec![7_u64]).unwrap();
        assert_eq!(window.fetch::<u64>(1 - survivors.rank(), 0).unwrap(), 7);
        survivors.barrier().unwrap();
    });
    outcome.map(|outcome| outcome.failure("was killed by signal 9"));
}

const RANKS: usize = PHASES.len() + 2;

fn transports() -> [testkit::Launch; 4] {
    [job(RANKS), job(RANKS).with(RINGS), job(RANKS).over_tcp(), job(RANKS).with(&TCP[..1]).hosts(2)]
}

#[test]
fn a_rank_killed_in_any_phase_is_named() {
    side_by_side(transports(), |job| kill_in_each_phase(job, Duration::from_millis(3)));
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_a_rank_killed_at_any_moment_is_named() {
    for (round, more) in [&[][..], &[MANUAL], &[NATIVE]].into_iter().cycle().take(9).enumerate() {
        let delay = Duration::from_micros(170 * (round * round) as u64);
        side_by_side(transports(), |job| kill_in_each_phase(job.with(more), delay));
    }
}

/// Start-up is two all-gathers through the launcher, and then a barrier of the job's own.
#[test]
fn a_rank_killed_at_any_step_of_start_up_is_named() {
    let shared = (0..3).map(|steps| (job(3), steps));
    let fabric = [(job(2).over_tcp(), 2), (job(2).with(&TCP[..1]).hosts(2), 2)];
    side_by_side(shared.chain(fabric), |(job, mut steps)| {
        let survivors = job.ranks() - 1;
        job.survive(survivors, || {
            let mut launcher = bootstrap::from_environment(Duration::MAX).unwrap();
            let (rank, size, mut lost) = (launcher.rank(), launcher.size(), None);
            let die_if_due = |steps| (rank == VICTIM && steps == 0).then(|| die());
            die_if_due(steps);
            let job = Job::from_all_gather(rank, size, |mine, all| {
                let gathered =
                    launcher.all_gather(mine).inspect_err(|error| lost = error.peer())?;
                all.copy_from_slice(&gathered);
                steps -= 1;
                die_if_due(steps);
                Ok::<_, sateen::Error>(())
            });
            match job {
                Ok(job) => names(VICTIM, job.barrier()),
                failed => {
                    refused(failed, ErrorKind::Launcher, &["rank 1 is dead"]);
                    assert_eq!(lost, Some(VICTIM));
                }
            }
        });
    });
}

/// The victim dies after its first message of a barrier, which then fails for only one of the others.
#[test]
fn a_member_that_has_met_a_death_is_not_awaited_in_the_next_collective() {
    job(4).survive(3, || {
        let me = Rank::join();
        let survivors = me.split((me.rank() != VICTIM).then_some(0), 0).unwrap();
        let (victim, sent) = (me.process_of(VICTIM), me.counters().messages());
        let Some(survivors) = survivors else {
            std::thread::scope(|threads| {
                threads.spawn(|| me.barrier());
                eventually(|| me.counters().messages() > sent);
                die()
            })
        };
        eventually(|| testkit::gauges::state_of(victim).is_none());
        names(VICTIM, until_failure(|| me.barrier()));
        survivors.barrier().unwrap();
    });
}
