//! What is measured: the suites, their cases, and their columns.

use crate::contenders::{Contender, Network};
use crate::generator;

const ONE_BLOCK: &str = "word vector f64 1 1 1\nmegabyte vector f64 1 131072 131072\n";
const FORESTS: &str = include_str!("forests.txt");
const COLLECTIVES: &str = include_str!("collectives.txt");
const SMALL_LAYOUTS: &str = "word vector f64 1 1 1\ntile-4x4 vector f64 4 4 8";
const CONTENDED_LAYOUTS: &str = "word vector f64 1 1 1\npatch-64x64 vector f64 64 64 1000";
const LARGE_LAYOUTS: &str = "megabyte vector f64 1 131072 131072\nlines vector f64 16384 8 16";

/// What each put of the block sweep moves.
pub const SWEEP_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    Pack,
    Transfer,
    Forest,
    Collective,
    Sparse,
    Blocks,
    Rate,
    Threads,
    Contention,
    Overlap,
}

#[derive(Clone, Copy)]
pub struct Suite {
    pub name: &'static str,
    pub workload: Workload,
    pub over_tcp: bool,
}

const fn suite(name: &'static str, workload: Workload, over_tcp: bool) -> Suite {
    Suite { name, workload, over_tcp }
}

pub const SUITES: [Suite; 19] = [
    suite("pack", Workload::Pack, false),
    suite("node", Workload::Transfer, false),
    suite("tcp", Workload::Transfer, true),
    suite("forest", Workload::Forest, false),
    suite("forest-tcp", Workload::Forest, true),
    suite("collective", Workload::Collective, false),
    suite("collective-tcp", Workload::Collective, true),
    suite("sparse", Workload::Sparse, false),
    suite("sparse-tcp", Workload::Sparse, true),
    suite("blocks", Workload::Blocks, false),
    suite("blocks-tcp", Workload::Blocks, true),
    suite("rate", Workload::Rate, false),
    suite("rate-tcp", Workload::Rate, true),
    suite("threads", Workload::Threads, false),
    suite("threads-tcp", Workload::Threads, true),
    suite("contention", Workload::Contention, false),
    suite("contention-tcp", Workload::Contention, true),
    suite("overlap", Workload::Overlap, false),
    suite("overlap-tcp", Workload::Overlap, true),
];

/// An operation on a layout or forest.
#[derive(Clone)]
pub struct Case {
    pub operation: &'static str,
    pub name: String,
    /// The words after the name in a file of cases.
    shape: Vec<String>,
}

impl Case {
    /// As the driver reads it.
    pub fn line(&self) -> String {
        format!("{} {}", self.operation, self.as_listed())
    }

    /// As in a file of cases.
    pub fn as_listed(&self) -> String {
        format!("{} {}", self.name, self.shape.join(" "))
    }

    pub fn label(&self) -> String {
        format!("{} {}", self.name, self.operation)
    }

    pub fn is_one_block(&self) -> bool {
        matches!(&self.shape[..], [kind, _, count, ..] if kind == "vector" && count == "1")
    }

    fn makes_sense(&self, workload: Workload) -> bool {
        let kind = self.shape.first().map_or("", String::as_str);
        let own = match kind {
            "bytes" => Some(Workload::Collective),
            "records" => Some(Workload::Sparse),
            _ => kind.parse::<usize>().ok().map(|_| Workload::Forest),
        };
        let is_on_layouts =
            !matches!(workload, Workload::Collective | Workload::Sparse | Workload::Forest);
        match self.operation {
            _ if own.map_or(!is_on_layouts, |own| own != workload) => false,
            "barrier" => self.shape == ["bytes", "8"],
            "put-both" | "put-once" => !self.is_one_block(),
            "fetch-add" | "fetch-add-contended" => self.shape == ["vector", "f64", "1", "1", "1"],
            _ => true,
        }
    }
}

/// A line for each block size of the sweep, in bytes, which is the name of its case.
fn sweep() -> String {
    let line =
        |bytes| format!("{bytes} vector f64 {} {} {}\n", SWEEP_BYTES / bytes, bytes / 8, bytes / 4);
    (3..=SWEEP_BYTES.ilog2()).map(|power| line(1 << power)).collect()
}

impl Suite {
    pub fn title(&self) -> String {
        let subject = match self.workload {
            Workload::Pack => return "Pack and unpack".into(),
            Workload::Transfer => "Put, get and accumulate",
            Workload::Forest => "Forests",
            Workload::Collective => "Collectives",
            Workload::Sparse => "Sparse exchanges",
            Workload::Blocks => "A put of 1 MiB by block size",
            Workload::Rate => "Small nonblocking operations",
            Workload::Threads => "Two threads",
            Workload::Contention => "Four ranks contending",
            Workload::Overlap => "Overlap with computing",
        };
        format!("{subject} {}", if self.over_tcp { "over TCP" } else { "on one host" })
    }

    pub fn operations(&self) -> &'static [&'static str] {
        match self.workload {
            Workload::Pack => &["pack", "unpack"],
            Workload::Transfer => &["put", "get", "add", "put-both", "put-once", "fetch-add"],
            Workload::Forest => &["broadcast", "reduce", "broadcast-split", "reduce-split"],
            Workload::Collective => &["barrier", "broadcast", "sum", "all-gather"],
            Workload::Sparse => &["sparse-exchange"],
            Workload::Blocks => &["put"],
            Workload::Rate => &["put-rate", "add-rate"],
            Workload::Threads => &["put-threads", "add-threads"],
            Workload::Contention => &["add-contended", "fetch-add-contended"],
            Workload::Overlap => &["origin-computes", "target-computes"],
        }
    }

    pub fn ranks(&self) -> usize {
        match self.workload {
            Workload::Pack => 1,
            Workload::Contention => 4,
            _ => 2,
        }
    }

    /// Whether each rank is bound to a core, which two threads or four ranks might have to share.
    pub fn binds(&self) -> bool {
        !matches!(self.workload, Workload::Threads | Workload::Contention)
    }

    /// Sateen, its peers, and the limits, of which the first is the one that rows are held against.
    pub fn columns(&self) -> Vec<Contender> {
        use Contender::*;
        let mpi = [OpenMpi, Mpich(Network::Ucx), Mpich(Network::Libfabric)];
        let peers: &[_] = match self.workload {
            Workload::Pack => &[Loop, OpenMpi, Mpich(Network::Ucx)],
            Workload::Forest => &[Petsc(Network::Ucx), Petsc(Network::Libfabric)],
            _ => &mpi,
        };
        let limits: &[_] = match (self.workload, self.over_tcp) {
            (Workload::Pack | Workload::Transfer | Workload::Blocks, false) => &[Memory],
            (Workload::Transfer | Workload::Blocks, true) => &[PingPong, Stream],
            (Workload::Rate, true) => &[Stream],
            _ => &[],
        };
        [&[Sateen], peers, limits].concat()
    }

    pub fn is_generated(&self) -> bool {
        matches!(self.workload, Workload::Pack | Workload::Transfer)
    }

    /// The peers take milliseconds for a put that takes Sateen microseconds, so the suites with windows
    /// have fewer and smaller layouts.
    fn layouts(&self, seed: u64) -> String {
        let (count, footprint) = match (self.workload, self.over_tcp) {
            (Workload::Pack, _) => (240, 96 << 20),
            (_, false) => (80, 16 << 20),
            (_, true) => (40, 4 << 20),
        };
        ONE_BLOCK.to_owned() + &generator::layouts(seed, count, footprint)
    }

    /// The cases of a file like `layouts.txt`, `forests.txt` or `collectives.txt`, or else the suite's own.
    pub fn cases(&self, file: Option<&str>, seed: u64) -> Vec<Case> {
        let (sweep, layouts) = (sweep(), self.layouts(seed));
        let text = file.unwrap_or(match self.workload {
            Workload::Pack | Workload::Transfer => &layouts,
            Workload::Forest => FORESTS,
            Workload::Collective | Workload::Sparse => COLLECTIVES,
            Workload::Blocks => &sweep,
            Workload::Rate | Workload::Threads => SMALL_LAYOUTS,
            Workload::Contention => CONTENDED_LAYOUTS,
            Workload::Overlap => LARGE_LAYOUTS,
        });
        let mut cases = Vec::new();
        for line in text.lines() {
            let mut words = line.split_whitespace().map(String::from);
            let Some(name) = words.next().filter(|name| !name.starts_with('#')) else { continue };
            let shape: Vec<String> = words.collect();
            let case = |&operation| Case { operation, name: name.clone(), shape: shape.clone() };
            cases.extend(
                self.operations().iter().map(case).filter(|it| it.makes_sense(self.workload)),
            );
        }
        cases
    }
}
