//! The idle hook, by which a host runtime such as MPI keeps moving while a caller waits in Sateen.

use std::cell::Cell;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use sateen_transport::host::OtherThreads;

use crate::team::Team;

/// The threads whose waits call an idle hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IdleThreads {
    /// All of the program's, perhaps at once.
    All,
    /// The one that set the hook.
    Caller,
    /// The one that set the hook, and only while the others are idle helpers: each is Sateen's, or was
    /// there before and waits for descriptors or has slept since. It is for `MPI_THREAD_SERIALIZED`.
    Alone,
}

impl Team {
    /// Has the job's waits call `hook`, in place of any earlier one: about every millisecond or more
    /// often, once a wait has lasted 30 µs. [`progress`](Self::progress) and a failed
    /// [`test`](crate::LocalMemory::test) call it too, but Sateen's own threads never do. Not collective.
    ///
    /// The hook must not block, nor make a collective call or an exchange.
    pub fn set_idle_hook(&self, threads: IdleThreads, hook: impl Fn() + Send + Sync + 'static) {
        let caller = thread::current().id();
        let others = (threads == IdleThreads::Alone).then(OtherThreads::now);
        let admits = move || {
            threads == IdleThreads::All
                || thread::current().id() == caller && others.as_ref().is_none_or(are_idle)
        };
        self.runtime().set_idle_hook(Some(Arc::new(move || {
            if admits() {
                hook()
            }
        })));
    }

    /// Removes the idle hook. A call of it that another thread has begun may still be running.
    pub fn clear_idle_hook(&self) {
        self.runtime().set_idle_hook(None);
    }
}

/// It says no between looks, each of which reads several files.
fn are_idle(others: &OtherThreads) -> bool {
    const PERIOD: Duration = Duration::from_micros(500);
    thread_local!(static LAST_LOOK: Cell<Option<Instant>> = const { Cell::new(None) });
    if LAST_LOOK.get().is_some_and(|last| last.elapsed() < PERIOD) {
        return false;
    }
    LAST_LOOK.set(Some(Instant::now()));
    others.are_idle()
}
