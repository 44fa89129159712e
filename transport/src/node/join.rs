//! Start-up: all-gathers through the launcher. The first tells who is where, and the second how to
//! reach them within a host, or why some rank cannot go on. Further ones open the fabric.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use bytemuck::{Pod, Zeroable};

use super::agreement::{AllGather, gather_or_fail};
use super::directory::{Directory, Peer, Place};
use super::nap::Nap;
use super::network::{self, Candidates, Offers};
use crate::endpoint::Endpoint;
use crate::fabric::{Locality, Selection};
use crate::host::{
    Affinity, Contact, Credentials, HostId, Interfaces, Liveness, Topology, Visibility, random,
};
use crate::log::warn_once;
use crate::operation::Link;
use crate::planner::Path;
use crate::protocol::Sizes;
use crate::settings::Settings;
use crate::shared::{Board, Doorbell, FileHandle, FileServer};
use crate::text::ShortText;
use crate::{Error, Result, refuse};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Introduction {
    /// Rank 0's become the job's secret and its public number.
    random: [u64; 3],
    /// What all ranks must agree on.
    terms: ShortText<120>,
    host: HostId,
    credentials: Credentials,
    affinity: Affinity,
    interfaces: Interfaces,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Card {
    board: FileHandle,
    doorbell: FileHandle,
    numa_node: u32,
    has_thread: u32,
    contact: Contact,
    adapters: Offers,
}

/// The providers that libfabric ships. Naming one of them does not make the library load.
const KNOWN_PROVIDERS: &[&str] =
    &["tcp", "net", "shm", "sockets", "udp", "verbs", "efa", "cxi", "opx", "psm2", "psm3", "ucx"];

pub(crate) fn join(
    rank: usize,
    size: usize,
    settings: Result<Settings>,
    all_gather: AllGather<'_>,
) -> Result<(Arc<Directory>, Endpoint)> {
    let introduction = settings.as_ref().map_err(Error::clone).and_then(introduce);
    let introductions = gather_or_fail(introduction, size, all_gather);
    let (settings, introductions) = (settings?, introductions?);
    if let Some(other) =
        introductions.iter().position(|theirs| theirs.terms != introductions[0].terms)
    {
        let [first, theirs] = [0, other].map(|rank| introductions[rank].terms.text().into_owned());
        refuse!(
            Setting,
            "rank 0 runs {first}, but rank {other} runs {theirs}; give all ranks the same"
        );
    }
    let mut first_on_host = HashMap::new();
    let hosts: Vec<usize> = introductions
        .iter()
        .enumerate()
        .map(|(rank, theirs)| *first_on_host.entry(theirs.host).or_insert(rank))
        .collect();

    let mut prepared = None;
    let card =
        prepare(rank, &introductions, &hosts, settings).map(|(directory, candidates, card)| {
            prepared = Some((directory, candidates));
            card
        });
    let cards = gather_or_fail(card, size, all_gather)?;
    let Some((mut directory, candidates)) = prepared else {
        refuse!(Launcher, "the all-gather hid this rank's failure")
    };
    for (peer, card) in directory.peers.iter_mut().zip(&cards) {
        (peer.board, peer.doorbell, peer.contact) = (card.board, card.doorbell, card.contact);
        (peer.place.numa_node, peer.has_thread) = (card.numa_node, card.has_thread != 0);
    }
    let offers: Vec<_> = cards.iter().map(|card| card.adapters).collect();
    let port = candidates.map(|it| it.open(&directory, &offers, all_gather)).transpose()?;
    if directory.settings.shares_memory() {
        warn_of_split_machine(rank, &introductions);
    }
    let directory = Arc::new(directory);
    Ok((Arc::clone(&directory), Endpoint::new(directory, 0, port)))
}

/// Where a machine is several hosts, the job's first rank to be cut off from another says so.
fn warn_of_split_machine(rank: usize, introductions: &[Introduction]) {
    let mut first_on_machine = HashMap::new();
    let split = introductions.iter().enumerate().find_map(|(rank, theirs)| {
        let first = *first_on_machine.entry(theirs.host.machine()).or_insert(rank);
        (introductions[first].host != theirs.host).then_some((first, rank))
    });
    if let Some((first, _)) = split.filter(|&(_, second)| second == rank) {
        warn_once!(
            "ranks {first} and {rank} run on one machine but share no memory, because they are in \
             different network namespaces; start their containers on the host's network (such as \
             --network=host), or set SATEEN_SHARED_MEMORY=off to accept the slower path"
        );
    }
}

fn introduce(settings: &Settings) -> Result<Introduction> {
    let terms = format!(
        "Sateen {} with SATEEN_SHARED_MEMORY={} SATEEN_PATH={} SATEEN_CHUNK_BYTES={}",
        env!("CARGO_PKG_VERSION"),
        if settings.shared_memory { "on" } else { "off" },
        settings.path.map_or("auto".into(), |path| path.to_string()),
        settings.chunk_bytes,
    );
    Ok(Introduction {
        random: random()?,
        terms: ShortText::new(terms.as_bytes()),
        host: HostId::current()?,
        credentials: Credentials::current()?,
        affinity: Affinity::current(),
        interfaces: network::interfaces(settings)?,
    })
}

/// Opens what this rank needs, and describes it. The directory's peers still lack their cards.
fn prepare(
    rank: usize,
    introductions: &[Introduction],
    hosts: &[usize],
    settings: Settings,
) -> Result<(Directory, Option<Candidates>, Card)> {
    let interfaces: Vec<Interfaces> = (0..hosts.len())
        .filter(|&rank| hosts[rank] == rank)
        .map(|rank| introductions[rank].interfaces)
        .collect();
    if interfaces.len() > 1 && settings.path == Some(Path::Direct) {
        refuse!(Setting, "SATEEN_PATH=direct needs all ranks on one host; unset it");
    }
    let own = &introductions[rank];
    let neighbours = (0..hosts.len()).filter(|&other| other != rank && hosts[other] == hosts[rank]);
    let visibility =
        own.credentials.visibility(neighbours.map(|it| &introductions[it].credentials));
    // That provider names its files by pid.
    if (interfaces.len() > 1 || visibility == Visibility::Hidden)
        && settings.provider.as_deref() == Some("shm")
    {
        refuse!(
            Setting,
            "SATEEN_PROVIDER=shm needs all ranks on one host, in one pid namespace; unset it"
        );
    }
    let on_machine = introductions.iter().filter(|it| it.host.machine() == own.host.machine());
    // Before any file is shared.
    let file_server =
        if settings.shares_memory() { FileServer::start_for(visibility)? } else { None };
    let address = (interfaces.len() > 1)
        .then(|| introductions[rank].interfaces.choose(&interfaces))
        .transpose()?;
    let rank_on_host = hosts[..rank].iter().filter(|&&host| host == hosts[rank]).count();
    let numa_node = Topology::numa_node(settings.topology.as_deref(), rank_on_host)?;
    let peer = |&host: &usize| Peer {
        place: Place { host, numa_node: 0 },
        has_thread: false,
        contact: Contact::zeroed(),
        board: FileHandle::default(),
        doorbell: FileHandle::default(),
        fabric: OnceLock::new(),
        opened: OnceLock::new(),
    };
    let mut directory = Directory {
        rank,
        secret: [introductions[0].random[0], introductions[0].random[1]],
        job_id: introductions[0].random[2],
        uses_fabric: false,
        crowded: Affinity::oversubscribed(on_machine.map(|it| &it.affinity)),
        sizes: Sizes::new(settings.chunk_bytes),
        liveness: Liveness::new(address, visibility, settings.timeout)?,
        settings,
        file_server,
        board: Board::new()?,
        doorbell: Doorbell::new()?,
        nap: Nap::new()?,
        address,
        provider: OnceLock::new(),
        pulse: Mutex::default(),
        peers: hosts.iter().map(peer).collect(),
        closed: AtomicBool::new(false),
        kernel_copy_forbidden: AtomicBool::new(visibility == Visibility::Hidden),
        resignation: OnceLock::new(),
    };

    directory.uses_fabric = (0..hosts.len()).any(|rank| directory.link_to(rank) == Link::Fabric);
    let locality = Locality { numa_node, turn: rank_on_host };
    let selection = Selection { locality, ..directory.settings.selection(address) };
    let candidates = directory.uses_fabric.then(|| Candidates::find(selection)).transpose()?;
    let core_name = directory.settings.provider.as_deref().and_then(|name| name.split(';').next());
    if candidates.is_none() && core_name.is_some_and(|name| !KNOWN_PROVIDERS.contains(&name)) {
        directory.provider()?;
    }
    let card = Card {
        board: directory.board.handle(),
        doorbell: directory.doorbell.handle(),
        numa_node,
        has_thread: directory.settings.progress_thread.into(),
        adapters: candidates.as_ref().map_or(Offers::zeroed(), Candidates::offers),
        contact: directory.liveness.contact(),
    };
    Ok((directory, candidates, card))
}
