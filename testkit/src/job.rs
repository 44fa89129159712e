//! Launches a test's body, or another program, as the ranks of a job.
//!
//! ```text
//! #[test]
//! fn flush_makes_put_visible() {
//!     for ranks in [2, 4] {
//!         testkit::job(ranks).env("SATEEN_SHARED_MEMORY", "off").run(|| {
//!             // Runs in every rank.
//!         });
//!     }
//! }
//! ```
//!
//! A launch starts this same test again in each rank. There the test runs from its top, passes over
//! the launches before its own, runs the body and exits. So code outside a body should be cheap, and
//! must reach the same launches in the same order every time. Launch from the test's own thread,
//! or through [`side_by_side`].

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crate::process::DEADLINE;
use crate::replay::{IN_BODY, LAUNCH, is_replaying};
use crate::rerun::{this_program, this_test};
use crate::settings::{Settings, TCP};
use crate::{
    Lack, Outcome, Scratch, command, execute, finish, needs_program, repository, sateen_command,
    skip,
};

/// In a rank: the file in which it records that it began and ended the body.
const ROLL: &str = "TEST_ROLL";
/// In a rank: the answer of [`needs_hosts`], if it was asked.
const HOSTS: &str = "TEST_CAN_MAKE_HOSTS";

static CAN_MAKE_HOSTS: OnceLock<bool> = OnceLock::new();

thread_local! {
    static LAUNCHES: Cell<usize> = const { Cell::new(0) };
}

/// A job that is yet to be launched.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Launch {
    ranks: usize,
    environment: Vec<(OsString, OsString)>,
    deadline: Duration,
    keep_going: bool,
    launcher: Option<Vec<OsString>>,
    hosts: Option<usize>,
    wrappers: Vec<OsString>,
}

/// A job of `ranks` ranks under `sateen run`, with no `SATEEN_*` setting but `SATEEN_LIBFABRIC`.
pub fn job(ranks: usize) -> Launch {
    Launch { ranks, deadline: DEADLINE, ..Launch::default() }
}

/// Gives each case a thread of its own, for launches that mostly wait. Cases do not nest.
pub fn side_by_side<T: Send, R>(
    cases: impl IntoIterator<Item = T>,
    launch: impl Fn(T) -> R + Sync,
) {
    const LAUNCHES_EACH: usize = 100;
    let (test, first) = (std::thread::current(), LAUNCHES.get());
    let mut firsts = (first..).step_by(LAUNCHES_EACH);
    let run = |first, case| {
        LAUNCHES.set(first);
        launch(case);
    };
    std::thread::scope(|threads| {
        for (case, first) in cases.into_iter().zip(&mut firsts) {
            if is_replaying() {
                run(first, case);
            } else {
                let named = std::thread::Builder::new().name(test.name().unwrap().into());
                named.spawn_scoped(threads, move || run(first, case)).unwrap();
            }
        }
    });
    LAUNCHES.set(firsts.next().unwrap());
}

impl Launch {
    pub fn ranks(&self) -> usize {
        self.ranks
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    pub fn with(self, settings: Settings) -> Self {
        settings.iter().fold(self, |job, (name, value)| job.env(name, value))
    }

    /// Sends all traffic between ranks through libfabric's TCP provider.
    pub fn over_tcp(self) -> Self {
        self.with(TCP)
    }

    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// Lets the other ranks run on after one has failed.
    pub fn keep_going(self) -> Self {
        Self { keep_going: true, ..self }
    }

    /// Uses this command in place of `sateen run`. It is followed by `-n RANKS PROGRAM ARGS…`.
    pub fn launcher(self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self {
            launcher: Some(words.into_iter().map(|word| word.as_ref().into()).collect()),
            ..self
        }
    }

    /// Runs each rank under this command, inside any earlier ones.
    pub fn wrapper(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.wrappers.extend(words.into_iter().map(|word| word.as_ref().into()));
        self
    }

    /// Runs each rank under a shell script, whose arguments are the rank's command line.
    pub fn shell(self, script: &str) -> Self {
        self.wrapper(["sh", "-c", script, "sh"])
    }

    /// Spreads the ranks in blocks over network namespaces, which `hosts.sh` describes. The launch
    /// is skipped where the system allows none.
    pub fn hosts(self, hosts: usize) -> Self {
        Self { hosts: Some(hosts), ..self }
    }

    /// As [`outcome`](Self::outcome), and panics unless all ranks finish the body.
    #[track_caller]
    pub fn run(self, body: impl FnOnce()) -> Option<Outcome> {
        let (outcome, roll) = self.launch(body)?;
        let (outcome, finished) = (outcome.success(), roll.matches("ended").count());
        assert!(finished == self.ranks, "only {finished} ranks finished the body\n{outcome}");
        Some(outcome)
    }

    /// Runs `body` in every rank, and returns how the job ended. `None` means that there is nothing
    /// to check and the test should go on to its next launch: this one was skipped, or this process
    /// is a rank of a later one.
    #[track_caller]
    pub fn outcome(self, body: impl FnOnce()) -> Option<Outcome> {
        let (outcome, roll) = self.launch(body)?;
        // A failure may end the others before they get that far.
        let expected = if self.keep_going || outcome.status.success() { self.ranks } else { 1 };
        let began = roll.matches("began").count();
        assert!(began >= expected, "only {began} ranks began the body\n{outcome}");
        Some(outcome)
    }

    /// As [`outcome`](Self::outcome), for a job that keeps going. Exactly `survivors` ranks must
    /// finish the body.
    #[track_caller]
    pub fn survive(self, survivors: usize, body: impl FnOnce()) -> Option<Outcome> {
        let ranks = self.ranks;
        let (outcome, roll) = self.keep_going().launch(body)?;
        let counts = ["began", "ended"].map(|word| roll.matches(word).count());
        assert_eq!(counts, [ranks, survivors], "ranks that began and ended the body\n{outcome}");
        Some(outcome)
    }

    /// Runs another program as the ranks. Not for tests that also launch a body. With `hosts`, ask
    /// [`needs_hosts`] first.
    #[track_caller]
    pub fn program(self, path: impl AsRef<OsStr>, arguments: &[&str]) -> Outcome {
        execute(self.command().arg(path).args(arguments), self.deadline)
    }

    /// The launcher's command line, up to the program.
    pub fn command(&self) -> Command {
        let mut words: Vec<OsString> = Vec::new();
        let script = repository().join("testkit/helpers/hosts.sh");
        if let Some(hosts) = self.hosts {
            words.extend([script.clone().into(), "create".into(), hosts.to_string().into()]);
        }
        // Unbound, since several tests run at once.
        let own = || [sateen_command(), "run", "--no-bind"].map(Into::into).into();
        words.extend(self.launcher.clone().unwrap_or_else(own));
        words.extend(self.keep_going.then(|| "--keep-going".into()));
        words.extend(["-n".into(), self.ranks.to_string().into()]);
        if let Some(hosts) = self.hosts {
            words.extend([script.into(), "enter".into(), hosts.to_string().into()]);
        }
        words.extend(self.wrappers.iter().cloned());
        let mut command = command(&words[0]);
        command.args(&words[1..]).envs(self.environment.iter().cloned());
        command
    }

    #[track_caller]
    fn launch(&self, body: impl FnOnce()) -> Option<(Outcome, String)> {
        let number = LAUNCHES.replace(LAUNCHES.get() + 1).to_string();
        if let Ok(own) = std::env::var(LAUNCH) {
            if own == number {
                be_a_rank(body);
            }
            return None;
        }
        if self.hosts.is_some() && !needs_hosts() {
            return None;
        }

        let scratch = Scratch::new();
        let roll = scratch.join("roll");
        let mut command = self.command();
        command.args(this_program());
        command.args(["--exact", &this_test(), "--nocapture", "--include-ignored", "--quiet"]);
        command.envs(CAN_MAKE_HOSTS.get().map(|answer| (HOSTS, answer.to_string())));
        let outcome = execute(command.env(LAUNCH, number).env(ROLL, &roll), self.deadline);
        outcome.repeat_skips();
        Some((outcome, std::fs::read_to_string(roll).unwrap_or_default()))
    }
}

fn be_a_rank(body: impl FnOnce()) -> ! {
    let path = std::env::var_os(ROLL).unwrap();
    let mut roll = std::fs::File::options().create(true).append(true).open(path).unwrap();
    roll.write_all(b"began\n").unwrap();
    IN_BODY.store(true, Ordering::Relaxed);
    body();
    roll.write_all(b"ended\n").unwrap();
    std::process::exit(0)
}

/// In a rank of a job with hosts: sets an interface of its own host `up` or `down`.
pub fn set_link(interface: &str, state: &str) {
    finish(command("ip").args(["link", "set", interface, state])).success();
}

/// Whether this user may make network namespaces. If not, it says that the test is skipped.
#[must_use]
pub fn needs_hosts() -> bool {
    let can = *CAN_MAKE_HOSTS.get_or_init(|| {
        // A rank learns the answer from the process that launched it.
        if let Ok(answer) = std::env::var(HOSTS) {
            return answer == "true";
        }
        let mut probe = command(repository().join("testkit/helpers/hosts.sh"));
        needs_program("ip") && finish(probe.args(["create", "1", "true"])).status.success()
    });
    if !can {
        skip(Lack::Kernel, "cannot make network namespaces here");
    }
    can
}
