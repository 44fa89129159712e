//! Jobs on the two software adapters of `softverbs/`, under libfabric's real verbs provider.

use std::path::PathBuf;

use rustix::process::{Resource, geteuid, getrlimit};

use crate::replay::is_replaying;
use crate::settings::VERBS;
use crate::{Lack, Launch, Scratch, compile_preload, job, skip};

/// The library to preload, and the folder of its sockets. A rank has inherited both.
pub struct Adapters(Option<(PathBuf, Scratch)>);

impl Adapters {
    /// Says that the test is skipped where Sateen would rightly refuse any adapter.
    pub fn new() -> Option<Self> {
        if is_replaying() {
            return Some(Self(None));
        }
        if !geteuid().is_root() && getrlimit(Resource::Memlock).current.is_some() {
            skip(Lack::Kernel, "software adapters need root, or no `ulimit -l`");
            return None;
        }
        Some(Self(Some((compile_preload("testkit/helpers/softverbs/softverbs.c"), Scratch::new()))))
    }

    /// A job that sends everything through the fabric, and names no provider.
    pub fn job(&self, ranks: usize, hosts: usize) -> Launch {
        // Another copy of libfabric may bring a libibverbs of its own, with other symbols.
        let job = job(ranks).hosts(hosts).with(VERBS).env("SATEEN_LIBFABRIC", "");
        let Some((library, sockets)) = &self.0 else { return job };
        job.env("LD_PRELOAD", library).env("SOFTVERBS_DIR", sockets.join(""))
    }
}
