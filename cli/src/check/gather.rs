//! Brings the ranks' findings together, first within each host, so that the whole stays short.

use sateen::{Job, Level, Op, Team};
use serde_json::Value;

use crate::report::Fallible;

pub struct Teams<'a> {
    pub job: &'a Job,
    pub host: Team,
    leaders: Option<Team>,
}

impl<'a> Teams<'a> {
    /// Collective.
    pub fn new(job: &'a Job) -> Fallible<Self> {
        Ok(Self { job, host: job.split_by(Level::Host)?, leaders: job.leaders(Level::Host)? })
    }

    /// At the first rank of each host: what `shorten` leaves of each host's values, in rank order.
    /// Collective.
    pub fn gather(
        &self,
        mine: Vec<Value>,
        shorten: impl FnOnce(&mut Vec<Value>),
    ) -> Fallible<Vec<Value>> {
        let mut ours = all_gather(&self.host, mine)?;
        shorten(&mut ours);
        self.leaders.as_ref().map_or(Ok(Vec::new()), |leaders| all_gather(leaders, ours))
    }
}

fn all_gather(team: &Team, mine: Vec<Value>) -> Fallible<Vec<Value>> {
    let mut text = serde_json::to_vec(&mine)?;
    let mut longest = [text.len() as u64];
    team.all_reduce(&mut longest, Op::Max)?;
    text.resize(longest[0] as usize, b' ');
    let mut all = Vec::new();
    for part in team.all_gather(&text)?.chunks(text.len()) {
        let damaged = |cause| format!("a rank's findings arrived damaged: {cause}");
        all.extend(serde_json::from_slice::<Vec<Value>>(part).map_err(damaged)?);
    }
    Ok(all)
}
