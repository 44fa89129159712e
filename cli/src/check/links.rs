//! The measured links, and which host is the slowest.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::hosts::{Hosts, Pair, Scope};
use crate::report::{self, Report, Table};

/// The size of the transfers that give the bandwidth.
pub const LARGE_BYTES: usize = 4 << 20;

pub struct Link {
    pub pair: Pair,
    /// Of a get of one word.
    pub seconds: f64,
    /// Of puts or of gets, whichever is less, so that it covers both directions.
    pub bytes_per_second: f64,
}

pub struct Links(pub Vec<Link>);

#[derive(Clone, Copy)]
enum Figure {
    Latency,
    Bandwidth,
}

impl Figure {
    fn name(self) -> &'static str {
        ["latency", "bandwidth"][self as usize]
    }

    fn value(self, link: &Link) -> f64 {
        [link.seconds, link.bytes_per_second][self as usize]
    }

    /// The faster comes first.
    fn order(self, one: &Link, other: &Link) -> Ordering {
        let slowness = |link: &Link| [link.seconds, -link.bytes_per_second][self as usize];
        slowness(one).total_cmp(&slowness(other))
    }

    fn show(self, link: &Link) -> String {
        match self {
            Self::Latency => format!("{} µs", report::three_digits(link.seconds * 1e6)),
            Self::Bandwidth => {
                format!("{} GB/s", report::three_digits(link.bytes_per_second / 1e9))
            }
        }
    }
}

impl Links {
    pub fn report(&self, hosts: &Hosts) -> Report {
        // The rank tells which adapter it was.
        let name = |rank| match hosts.has_several_adapters(rank) {
            true => format!("{} (rank {rank})", hosts.name(rank)),
            false => hosts.name(rank).to_owned(),
        };
        let (mut table, mut summary) = (Table::new(), Vec::new());
        table.row(["", "", "median", "slowest host", "slowest link"]);
        let figures = |scope| [Figure::Latency, Figure::Bandwidth].map(|figure| (scope, figure));
        for (scope, figure) in Scope::ALL.into_iter().flat_map(figures) {
            let mut links =
                Vec::from_iter(self.0.iter().filter(|it| hosts.scope(it.pair) == scope));
            links.sort_by(|a, b| figure.order(a, b));
            let Some(slowest) = links.last() else { continue };
            let (median, culprit) = (links[(links.len() - 1) / 2], culprit(&links, scope, figure));
            let host =
                culprit.map(|(rank, link)| format!("{} on {}", figure.show(link), name(rank)));
            let (one, other) = slowest.pair;
            let link = (scope == Scope::BetweenHosts)
                .then(|| format!("{} from {} to {}", figure.show(slowest), name(one), name(other)));
            let [host, link] = [host, link].map(|cell| cell.unwrap_or("-".into()));
            table.row([scope.name(), figure.name(), &figure.show(median), &host, &link]);
            let host = |(rank, link)| json!({ "host": hosts.name(rank), "rank": rank, "value": figure.value(link) });
            summary.push(json!({
                "scope": scope.name(),
                "figure": figure.name(),
                "median": figure.value(median),
                "slowest": figure.value(slowest),
                "slowest_host": culprit.map(host),
            }));
        }
        let link = |link: &Link| {
            json!({
                "hosts": [hosts.name(link.pair.0), hosts.name(link.pair.1)],
                "ranks": link.pair,
                "seconds": link.seconds,
                "bytes_per_second": link.bytes_per_second,
            })
        };
        let (large, table) = (report::size(LARGE_BYTES as u64), table.render());
        Report {
            text: format!(
                "Speed: a get of 8 B, and the slower of a put and a get of {large}\n{table}"
            ),
            json: json!({ "summary": summary, "links": Value::from_iter(self.0.iter().map(link)) }),
        }
    }
}

/// The rank whose better link is the slowest, and that link. One link blames neither end.
fn culprit<'a>(sorted: &[&'a Link], scope: Scope, figure: Figure) -> Option<(usize, &'a Link)> {
    let mut of_rank: BTreeMap<usize, Vec<&Link>> = BTreeMap::new();
    for &link in sorted {
        of_rank.entry(link.pair.0).or_default().push(link);
        of_rank.entry(link.pair.1).or_default().push(link);
    }
    let judged = of_rank.into_iter().filter(|it| it.1.len() > 1 || scope == Scope::WithinHost);
    judged.map(|(rank, its)| (rank, its[0])).max_by(|a, b| figure.order(a.1, b.1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_host_is_told_from_its_partners_and_from_a_slow_link() {
        let hosts = Hosts::imagined(&[1; 1000], 1);
        let link = |pair| {
            let factor = match pair {
                (99, _) => 50.0,
                (416, _) | (_, 416) => 10.0,
                _ => 1.0,
            };
            Link { pair, seconds: 2e-6 * factor, bytes_per_second: 20e9 / factor }
        };
        let links = Links(hosts.timed_turns().concat().into_iter().map(link).collect());
        let text = links.report(&hosts).text;
        for cells in [
            ["2.00 µs", "20.0 µs on node417", "100 µs from node100 to node101"],
            ["20.0 GB/s", "2.00 GB/s on node417", "0.400 GB/s from node100 to node101"],
        ] {
            assert!(text.lines().any(|line| cells.iter().all(|it| line.contains(it))), "{text}");
        }
    }
}
