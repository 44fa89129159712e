//! What a bug report needs to know of each host. Hosts that are alike are shown as one kind.

use std::collections::{BTreeMap, BTreeSet};

use rustix::process::{Resource, getrlimit};
use sateen::Job;
use sateen_transport::fabric::Provider;
use sateen_transport::settings::{SETTINGS, Settings};
use serde_json::{Value, json};

use super::gather::Teams;
use super::hosts::Hosts;
use super::names;
use crate::report::{self, Fallible, Table};

/// The most kinds in the text.
const MAX_KINDS: usize = 12;

/// Each field's name in JSON and in the text.
const FIELDS: [(&str, &str); 7] = [
    ("sateen", "Sateen"),
    ("kernel", "kernel"),
    ("libfabric", "libfabric"),
    ("provider", "provider"),
    ("adapters", "adapter"),
    ("locked_memory", "ulimit -l"),
    ("settings", "setting"),
];

/// The values that each field has among the ranks of a host.
type Kind = [BTreeSet<String>; FIELDS.len()];

/// Each kind with the first ranks of its hosts, the commonest first.
pub struct Facts(Vec<(Kind, Vec<usize>)>);

impl Facts {
    /// Collective.
    pub fn gather(teams: &Teams, hosts: &Hosts, settings: &Settings) -> Fallible<Self> {
        let mine = json!([teams.host.world_rank(0)?, of_this_rank(teams.job, settings)]);
        let all = teams.gather(vec![mine], |ours| {
            let mut seen = BTreeSet::new();
            ours.retain(|facts| seen.insert(facts.to_string()));
        })?;
        let all: Vec<(usize, Kind)> = serde_json::from_value(all.into())?;
        Ok(Self::of(all.into_iter().filter(|(leader, _)| *leader < hosts.rank_count())))
    }

    fn of(ranks: impl Iterator<Item = (usize, Kind)>) -> Self {
        let mut hosts: BTreeMap<usize, Kind> = BTreeMap::new();
        for (leader, kind) in ranks {
            let fields = hosts.entry(leader).or_default().iter_mut();
            fields.zip(kind).for_each(|(field, values)| field.extend(values));
        }
        let mut kinds: BTreeMap<Kind, Vec<usize>> = BTreeMap::new();
        hosts.into_iter().for_each(|(leader, kind)| kinds.entry(kind).or_default().push(leader));
        let mut kinds = Vec::from_iter(kinds);
        kinds.sort_by_key(|(_, leaders)| (std::cmp::Reverse(leaders.len()), leaders[0]));
        Self(kinds)
    }

    /// The commonest kind in full, and the others by what differs from it.
    pub fn text(&self, hosts: &Hosts) -> String {
        let mut text = format!("{} ranks on {}\n", hosts.rank_count(), counted(hosts.count()));
        for (index, (kind, leaders)) in self.0.iter().take(MAX_KINDS).enumerate() {
            let mut table = Table::new();
            let differs = |&field: &usize| index == 0 || kind[field] != self.0[0].0[field];
            for field in (0..FIELDS.len()).filter(differs) {
                let none = kind[field].is_empty().then_some("none");
                for value in kind[field].iter().map(String::as_str).chain(none) {
                    table.row([FIELDS[field].1, value]);
                }
            }
            let list = names::list(leaders.iter().map(|&rank| hosts.name(rank)));
            let how = if index == 0 { "" } else { ", as the first but for" };
            text += &format!("\n{list}: {}{how}\n{}", counted(leaders.len()), table.render());
        }
        let rest: Vec<_> = self.0.iter().skip(MAX_KINDS).flat_map(|kind| &kind.1).collect();
        if !rest.is_empty() {
            let list = names::list(rest.iter().map(|&&rank| hosts.name(rank)));
            text += &format!("\n{list}: {} of other kinds; see --json\n", counted(rest.len()));
        }
        text
    }

    pub fn json(&self, hosts: &Hosts) -> Value {
        let describe = |(kind, leaders): &(Kind, Vec<usize>)| {
            let fields = FIELDS.iter().zip(kind).map(|((name, _), values)| (*name, json!(values)));
            let names = leaders.iter().map(|&rank| hosts.name(rank)).collect();
            fields.chain([("hosts", names)]).collect::<Value>()
        };
        self.0.iter().map(describe).collect()
    }
}

fn counted(hosts: usize) -> String {
    format!("{hosts} host{}", if hosts == 1 { "" } else { "s" })
}

fn of_this_rank(job: &Job, settings: &Settings) -> Kind {
    let system = rustix::system::uname();
    let (release, machine) =
        (system.release().to_string_lossy(), system.machine().to_string_lossy());
    let libfabric = job.provider().and_then(|name| {
        let settings = Settings { provider: Some(name.into()), ..settings.clone() };
        let (major, minor) = Provider::select(&settings.selection(None)).ok()?.library_version();
        Some(format!("{major}.{minor}"))
    });
    let locked = getrlimit(Resource::Memlock).current.map_or("unlimited".into(), report::size);
    [
        [format!("{}, {} build", env!("CARGO_PKG_VERSION"), env!("BUILD_PROFILE"))].into(),
        [format!("{release} {machine}")].into(),
        libfabric.into_iter().collect(),
        job.provider().into_iter().map(String::from).collect(),
        job.adapter().into_iter().collect(),
        [locked].into(),
        std::env::vars_os()
            .filter_map(|(name, value)| changed(name.to_str()?, value.to_string_lossy().trim()))
            .collect(),
    ]
}

/// A variable as it is shown, if it changes what Sateen or libfabric does.
fn changed(name: &str, value: &str) -> Option<String> {
    let ours = SETTINGS.iter().any(|setting| setting.name == name && setting.default != value);
    // Some providers take their job's key from the environment, and reports are made public.
    let secret = name.ends_with("_UUID") || name.ends_with("_KEY");
    ((ours || name.starts_with("FI_")) && !value.is_empty())
        .then(|| format!("{name}={}", if secret { "(hidden)" } else { value }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text for 1,000 hosts of two ranks.
    fn text(adapter: impl Fn(usize) -> String) -> String {
        let kind = |rank| {
            let mut kind = Kind::default();
            kind[4].insert(adapter(rank));
            (rank / 2 * 2, kind)
        };
        Facts::of((0..2000).map(kind)).text(&Hosts::imagined(&[2; 1000], 1))
    }

    #[test]
    fn a_thousand_hosts_stay_readable() {
        let one_odd = text(|rank| if rank == 13 { "eth0" } else { "mlx5_0" }.into());
        assert!(one_odd.contains("\nnode[1-6,8-1000]: 999 hosts\n"), "{one_odd}");
        let odd = "node7: 1 host, as the first but for\n  adapter  eth0\n  adapter  mlx5_0\n";
        assert!(one_odd.ends_with(odd), "{one_odd}");
        let all_odd = text(|rank| format!("adapter of host {}", rank / 2));
        assert!(all_odd.lines().count() < 50 && all_odd.contains("node[13-1000]"), "{all_odd}");
    }
}
