//! Nonblocking collectives. They go on in every wait of the rank, and in its progress thread.

use std::sync::Arc;

use sateen_transport::{Result, Stop, Task, locked};

use super::call::Kind;
use super::collective::Collective;
use super::queue::Ticket;
use super::run::Run;
use super::{Members, Team};
use crate::context::Context;
use crate::handle::{Handle, Work};

#[derive(Debug)]
struct Started(Team, Ticket);

impl Team {
    /// Starts what [`run`](Self::run) would do. It takes its turn among the team's collectives now, and
    /// the handle gives its outcome, a refusal too.
    ///
    /// # Safety
    /// As for `run`, until the handle is finished. Any thread may use the buffers, and call the function.
    pub unsafe fn start(&self, collective: Result<Collective<'static>>) -> Handle {
        let (team, ticket) = (self.clone(), Ticket::default());
        let handle = Handle::of(Arc::new(Started(self.clone(), ticket.clone())));
        if let Err(error) = self.runtime().check_open() {
            ticket.get_or_init(|| Err(error));
            return handle;
        }
        let kind = collective.as_ref().map_or(Kind::SetUp, Collective::kind);
        let checked = collective.and_then(|mut it| Ok((it.check(self.rank_group())?, it)));
        let mut queue = locked(&self.rank_group().queue);
        queue.push(Box::new(move |mut state, pace| {
            Box::pin(async move {
                let group = team.rank_group();
                let outcome = match checked {
                    Ok((call, collective)) if state.poison.is_none() => {
                        let mut run = Run::new(group, &mut state, call, Some(&pace));
                        // SAFETY: as the caller promises.
                        unsafe { collective.follow(&mut run) }.await;
                        run.end()
                    }
                    checked => {
                        Err(group.decline(&mut state, Some(&pace), kind, checked.err()).await)
                    }
                };
                ticket.get_or_init(|| outcome);
                state
            })
        }));
        queue.advance(false);
        let is_finished = queue.is_empty();
        drop(queue);
        if !is_finished {
            self.runtime().adopt(self.0.clone());
        }
        handle
    }
}

impl Task for Members {
    fn advance(&self, watches: bool) -> bool {
        self.rank_group.queue.try_lock().is_ok_and(|mut queue| queue.advance(watches))
    }

    fn is_done(&self) -> bool {
        self.rank_group.queue.try_lock().is_ok_and(|queue| queue.is_empty())
    }
}

impl Work for Started {
    fn context(&self) -> &Context {
        self.0.default_context()
    }

    fn test(&self) -> Option<Result<()>> {
        if self.1.get().is_none() {
            self.0.progress();
        }
        self.1.get().cloned().or_else(|| self.0.runtime().check_unforked().err().map(Err))
    }

    fn wait(&self, stop: Stop) -> Result<Result<()>> {
        if self.1.get().is_none() && !self.0.runtime().is_forked() {
            stop.during(|| locked(&self.0.rank_group().queue).finish(|| self.1.get().is_some()))?;
        }
        Ok(self.1.get().cloned().unwrap_or_else(|| self.0.runtime().check_open()))
    }
}
