//! Start-up: all-gathers through the launcher. The first tells who is where, and the second how to
//! reach them within a host, or why some rank cannot go on. Further ones open the fabric.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use bytemuck::{Pod, Zeroable};

use super::agreement::{AllGather, gather_or_fail};
use super::network::{self, Candidates, Offers};
use super::progress_timer::ProgressTimer;
use crate::fabric::{Locality, Selection};
use crate::host::{
    Affinity, Credentials, HostId, Interfaces, Topology, Visibility, descriptors, random,
};
use crate::liveness::{Liveness, LivenessAddress};
use crate::log::warn_once;
use crate::peers::{Peer, PeerTable, RankLocation, ring_bytes};
use crate::planner::Path;
use crate::protocol::{Secret, Sizes};
use crate::settings::Settings;
use crate::shared::{ControlBlock, Doorbell, FileHandle, FileServer};
use crate::target::Link;
use crate::text::ShortText;
use crate::tuning::providers;
use crate::worker::Worker;
use crate::{Error, Result, refuse};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Hello {
    /// Rank 0's becomes the job's. It comes first, where the start-up tree hides it.
    secret: [u8; 16],
    /// Rank 0's becomes the job's public number.
    job_id: u64,
    /// What all ranks must agree on.
    terms: ShortText<120>,
    host: HostId,
    credentials: Credentials,
    affinity: Affinity,
    interfaces: Interfaces,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct PeerAddress {
    control_block: FileHandle,
    doorbell: FileHandle,
    numa_node: u32,
    has_thread: u32,
    liveness_address: LivenessAddress,
    adapters: Offers,
}

impl PeerAddress {
    /// For its way through the all-gather, and back.
    fn masked(self, secret: Secret) -> Self {
        let [control_block, doorbell] = [self.control_block, self.doorbell]
            .map(|it| it.masked(|name| secret.ticket_mask(name)));
        Self { control_block, doorbell, ..self }
    }
}

pub(crate) fn join(
    rank: usize,
    size: usize,
    settings: Result<Settings>,
    all_gather: AllGather<'_>,
) -> Result<(Arc<PeerTable>, Worker, ProgressTimer)> {
    descriptors::make_room();
    let hello = settings.as_ref().map_err(Error::clone).and_then(make_hello);
    let hellos = gather_or_fail(hello, size, all_gather);
    let (settings, hellos) = (settings?, hellos?);
    if let Some(other) = hellos.iter().position(|theirs| theirs.terms != hellos[0].terms) {
        let [first, theirs] = [0, other].map(|rank| hellos[rank].terms.text().into_owned());
        refuse!(
            Setting,
            "rank 0 runs {first}, but rank {other} runs {theirs}; give all ranks the same"
        );
    }
    let mut first_on_host = HashMap::new();
    let hosts: Vec<usize> = hellos
        .iter()
        .enumerate()
        .map(|(rank, theirs)| *first_on_host.entry(theirs.host).or_insert(rank))
        .collect();

    let (mut prepared, secret) = (None, Secret(hellos[0].secret));
    let peer_address = prepare(rank, &hellos, &hosts, settings).and_then(
        |(peer_table, candidates, peer_address)| {
            prepared = Some((peer_table, candidates, ProgressTimer::new()?));
            Ok(peer_address.masked(secret))
        },
    );
    let peer_addresses = gather_or_fail(peer_address, size, all_gather)?;
    let Some((mut peer_table, candidates, progress_timer)) = prepared else {
        refuse!(Launcher, "the all-gather hid this rank's failure")
    };
    for (peer, peer_address) in peer_table.peers.iter_mut().zip(&peer_addresses) {
        let peer_address = peer_address.masked(secret);
        (peer.control_block, peer.doorbell, peer.liveness_address) =
            (peer_address.control_block, peer_address.doorbell, peer_address.liveness_address);
        (peer.place.numa_node, peer.has_thread) =
            (peer_address.numa_node, peer_address.has_thread != 0);
    }
    let offers: Vec<_> = peer_addresses.iter().map(|peer_address| peer_address.adapters).collect();
    let endpoint = candidates.map(|it| it.open(&peer_table, &offers, all_gather)).transpose()?;
    if peer_table.settings.shares_memory() {
        warn_of_split_machine(rank, &hellos);
    }
    let peer_table = Arc::new(peer_table);
    Ok((Arc::clone(&peer_table), Worker::new(peer_table, 0, endpoint), progress_timer))
}

/// Where a machine is several hosts, the job's first rank to be cut off from another says so.
fn warn_of_split_machine(rank: usize, hellos: &[Hello]) {
    let mut first_on_machine = HashMap::new();
    let split = hellos.iter().enumerate().find_map(|(rank, theirs)| {
        let first = *first_on_machine.entry(theirs.host.machine()).or_insert(rank);
        (hellos[first].host != theirs.host).then_some((first, rank))
    });
    if let Some((first, _)) = split.filter(|&(_, second)| second == rank) {
        warn_once!(
            "ranks {first} and {rank} run on one machine but share no memory, because they are in \
             different network namespaces; start their containers on the host's network (such as \
             --network=host), or set SATEEN_SHARED_MEMORY=off to accept the slower path"
        );
    }
}

fn make_hello(settings: &Settings) -> Result<Hello> {
    let terms = format!(
        "Sateen {} with SATEEN_SHARED_MEMORY={} SATEEN_PATH={} SATEEN_CHUNK_BYTES={}",
        env!("CARGO_PKG_VERSION"),
        if settings.shared_memory { "on" } else { "off" },
        settings.path.map_or("auto".into(), |path| path.to_string()),
        settings.chunk_bytes,
    );
    Ok(Hello {
        secret: random()?,
        job_id: random()?,
        terms: ShortText::new(terms.as_bytes()),
        host: HostId::current()?,
        credentials: Credentials::current()?,
        affinity: Affinity::current(),
        interfaces: network::interfaces(settings)?,
    })
}

/// Opens what this rank needs, and describes it. The peer table still lacks the peers' addresses.
fn prepare(
    rank: usize,
    hellos: &[Hello],
    hosts: &[usize],
    settings: Settings,
) -> Result<(PeerTable, Option<Candidates>, PeerAddress)> {
    let interfaces: Vec<Interfaces> = (0..hosts.len())
        .filter(|&rank| hosts[rank] == rank)
        .map(|rank| hellos[rank].interfaces)
        .collect();
    if interfaces.len() > 1 && settings.path == Some(Path::Direct) {
        refuse!(Setting, "SATEEN_PATH=direct needs all ranks on one host; unset it");
    }
    let own = &hellos[rank];
    let neighbours = (0..hosts.len()).filter(|&other| other != rank && hosts[other] == hosts[rank]);
    let visibility = own.credentials.visibility(neighbours.map(|it| &hellos[it].credentials));
    // That provider names its files by pid.
    if (interfaces.len() > 1 || visibility == Visibility::Hidden)
        && settings.provider.as_deref() == Some("shm")
    {
        refuse!(
            Setting,
            "SATEEN_PROVIDER=shm needs all ranks on one host, in one pid namespace; unset it"
        );
    }
    let on_machine = hellos.iter().filter(|it| it.host.machine() == own.host.machine());
    // Before any file is shared.
    let file_server =
        if settings.shares_memory() { FileServer::start_for(visibility)? } else { None };
    let address =
        (interfaces.len() > 1).then(|| hellos[rank].interfaces.choose(&interfaces)).transpose()?;
    let rank_on_host = hosts[..rank].iter().filter(|&&host| host == hosts[rank]).count();
    let numa_node = Topology::numa_node(settings.topology.as_deref(), rank_on_host)?;
    let peer = |&host: &usize| Peer {
        place: RankLocation { host, numa_node: 0 },
        has_thread: false,
        liveness_address: LivenessAddress::zeroed(),
        control_block: FileHandle::default(),
        doorbell: FileHandle::default(),
        fabric: OnceLock::new(),
        opened: OnceLock::new(),
        death: OnceLock::new(),
    };
    let mut peer_table = PeerTable {
        rank,
        secret: Secret(hellos[0].secret),
        job_id: hellos[0].job_id,
        uses_fabric: false,
        oversubscribed: Affinity::oversubscribed(on_machine.map(|it| &it.affinity)),
        sizes: Sizes::new(settings.chunk_bytes),
        ring_bytes: ring_bytes(hosts.iter().filter(|&&host| host == hosts[rank]).count()),
        slot_lender: Mutex::default(),
        last_id: 0.into(),
        has_tasks: AtomicBool::new(false),
        liveness: Liveness::new(address, visibility, settings.timeout)?,
        guards_direct_path: AtomicBool::new(!settings.progress_thread && hosts.len() > 1),
        settings,
        file_server,
        control_block: ControlBlock::new()?,
        doorbell: Doorbell::new()?,
        address,
        provider: OnceLock::new(),
        ping_listener: Mutex::default(),
        peers: hosts.iter().map(peer).collect(),
        closed: AtomicBool::new(false),
        forked: AtomicBool::new(false),
        kernel_copy_forbidden: AtomicBool::new(visibility == Visibility::Hidden),
        own_failure: OnceLock::new(),
        aborted: OnceLock::new(),
    };

    peer_table.uses_fabric = (0..hosts.len()).any(|rank| peer_table.link_to(rank) == Link::Fabric);
    let locality = Locality { numa_node, turn: rank_on_host };
    let selection = Selection { locality, ..peer_table.settings.selection(address) };
    let candidates = peer_table.uses_fabric.then(|| Candidates::find(selection)).transpose()?;
    let core_name = peer_table.settings.provider.as_deref().and_then(|name| name.split(';').next());
    // Naming a provider that libfabric ships does not make the library load.
    if candidates.is_none() && core_name.is_some_and(|name| !providers::is_core(name)) {
        peer_table.provider()?;
    }
    let peer_address = PeerAddress {
        control_block: peer_table.control_block.handle(),
        doorbell: peer_table.doorbell.handle(),
        numa_node,
        has_thread: peer_table.wants_thread().into(),
        adapters: candidates.as_ref().map_or(Offers::zeroed(), Candidates::offers),
        liveness_address: peer_table.liveness.address(),
    };
    Ok((peer_table, candidates, peer_address))
}
