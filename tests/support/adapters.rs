//! Jobs on the two software adapters of `softverbs/`, under libfabric's real verbs provider.

use std::path::PathBuf;
use std::time::Duration;

use rustix::process::{Resource, geteuid, getrlimit};

use super::job::is_replaying;
use super::settings::VERBS;
use super::{Job, Scratch, command, execute, job, repository, skip};

/// The library to preload, and the folder of its sockets.
pub struct Adapters(Option<Scratch>);

impl Adapters {
    /// Says that the test is skipped where Sateen would rightly refuse any adapter.
    pub fn new() -> Option<Self> {
        if is_replaying() {
            return Some(Self(None));
        }
        if !geteuid().is_root() && getrlimit(Resource::Memlock).current.is_some() {
            skip("software adapters need root, or no `ulimit -l`");
            return None;
        }
        let adapters = Self(Some(Scratch::new()));
        let mut compile = command(env!("BUILD_C_COMPILER").split_whitespace().next().unwrap());
        compile.args(["-O1", "-shared", "-fPIC", "-pthread", "-Wall", "-Wextra", "-Werror"]);
        compile.arg(repository().join("tests/support/softverbs/softverbs.c"));
        execute(compile.arg("-o").arg(adapters.path("softverbs.so")), Duration::from_secs(120))
            .success();
        Some(adapters)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.as_ref().map(|folder| folder.join(name)).unwrap_or_default()
    }

    /// A job that sends everything through the fabric, and names no provider.
    pub fn job(&self, ranks: usize, hosts: usize) -> Job {
        let job = job(ranks).hosts(hosts).envs(VERBS.iter().copied());
        // Another copy of libfabric may bring a libibverbs of its own, with other symbols.
        job.env("SATEEN_LIBFABRIC", "")
            .env("LD_PRELOAD", self.path("softverbs.so"))
            .env("SOFTVERBS_DIR", self.path(""))
    }
}
