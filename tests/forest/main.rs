//! Forests, against a serial model that every rank works out in full.

#[path = "../support/mod.rs"]
mod support;

mod algebra;
mod bad_input;
mod c_interface;
mod colouring;
mod devices;
mod distribution;
mod examples;
mod exchanges;
mod halos;
mod long;
mod memory;
mod model;
mod neighbourhoods;
mod repetition;

use sateen::{ErrorKind, Job, Team};

/// The same job on shared memory and over TCP.
fn transports(ranks: usize) -> [support::Job; 2] {
    [support::job(ranks), support::job(ranks).over_tcp()]
}

/// Runs `body` in each rank of `launch`, between the start and the end of the job.
fn in_job(launch: support::Job, body: impl FnOnce(&Job)) {
    launch.run(|| {
        let job = Job::init().unwrap();
        body(&job);
        job.finalize().unwrap();
    });
}

/// Runs `body` on teams of 1 to 5 ranks, on both transports, in one launch for each.
fn on_every_team(body: impl Fn(&Team)) {
    for launch in transports(5) {
        in_job(launch, |job| {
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
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
}
