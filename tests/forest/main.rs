//! Forests, against a serial model that every rank works out in full.

mod algebra;
mod bad_input;
mod c_interface;
mod colouring;
mod devices;
mod distribution;
mod examples;
mod exchanges;
mod halos;
mod listed;
mod long;
mod memory;
mod model;
mod neighbourhoods;
mod repetition;
mod started;

use sateen::{ErrorKind, Team};
use testkit::{Launch, job};

/// The same job on shared memory and over TCP.
fn transports(ranks: usize) -> [Launch; 2] {
    [job(ranks), job(ranks).over_tcp()]
}

/// Both transports, with and without the progress thread, and a job whose ranks have neighbours on
/// their own host and on another.
fn launches(ranks: usize) -> impl Iterator<Item = Launch> {
    let manual = transports(ranks).map(|launch| launch.env("SATEEN_PROGRESS", "manual"));
    transports(ranks).into_iter().chain(manual).chain([job(ranks).hosts(2)])
}

/// Runs `body` on teams of 1 to 5 ranks, on both transports, in one launch for each.
fn on_every_team(body: impl Fn(&Team)) {
    for launch in transports(5) {
        launch.run_in_job(|job| {
            for first_size in [5, 4, 3] {
                let colour = usize::from(job.rank() >= first_size);
                // Reversed, so that ranks in the team are not those in the job.
                body(&job.split(Some(colour as _), -(job.rank() as i64)).unwrap().unwrap());
            }
        });
    }
}

/// Panics unless `result` is an error of `kind` whose message holds `text`.
#[track_caller]
fn fails<T: std::fmt::Debug>(result: sateen::Result<T>, kind: ErrorKind, text: &str) {
    testkit::rank::refused(result, kind, &[text]);
}
