//! The idle hook, by which a host runtime such as MPI keeps moving while a caller waits in Sateen.

use std::sync::Arc;
use std::thread;

use crate::team::Team;

/// The threads whose waits call an idle hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IdleThreads {
    /// All of the program's, perhaps at once.
    All,
    /// The one that set the hook.
    Caller,
}

impl Team {
    /// Has the job's waits call `hook`, in place of any earlier one: about every millisecond or more
    /// often, once a wait has lasted 30 µs. Sateen's own threads never call it. Not collective.
    ///
    /// The hook must not block, nor make a collective call or an exchange.
    pub fn set_idle_hook(&self, threads: IdleThreads, hook: impl Fn() + Send + Sync + 'static) {
        let caller = thread::current().id();
        let admits = move || match threads {
            IdleThreads::All => true,
            IdleThreads::Caller => thread::current().id() == caller,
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
