//! The part of start-up that opens the fabric. The ranks try their adapters together, best first,
//! and take TCP if none joins them.

mod offers;

use std::time::Duration;

use bytemuck::{Pod, Zeroable};

pub(super) use self::offers::Offers;
use self::offers::picks;
use super::agreement::{AllGather, gather_or_fail, gather_outcomes};
use crate::fabric::{Adapter, ConnectivityCheck, FabricEndpoint, Provider, Selection};
use crate::host::Interfaces;
use crate::log::{log, warn_once};
use crate::peers::{FabricName, PeerTable};
use crate::rma::RemoteKey;
use crate::settings::Settings;
use crate::{Error, ErrorKind, Result};

/// How long a first connection may take is a third of `SATEEN_TIMEOUT_SECONDS`, within these.
const MIN_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_TIMEOUT: Duration = Duration::from_secs(60);

/// Where a rank's neighbour in a connectivity check writes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct CheckAddress {
    key: u64,
    base: u64,
    name: FabricName,
}

/// The addresses that this host may listen on. The name of an adapter leaves them all.
pub fn interfaces(settings: &Settings) -> Result<Interfaces> {
    Interfaces::current(settings.interface.as_deref()).or_else(|refusal| {
        let name = settings.interface.as_deref().filter(|_| refusal.kind() == ErrorKind::Setting);
        let Some(name) = name else { return Err(refusal) };
        let any = Selection { library: settings.libfabric.clone(), ..Selection::default() };
        let providers = Provider::on_adapters(&any).unwrap_or_default();
        if providers.iter().any(|it| it.adapter().has_device_name(name)) {
            return Interfaces::current(None);
        }
        let adapters = providers.iter().map(|it| format!(", {}", it.adapter()));
        Err(Error::new(refusal.kind(), format_args!("{refusal}{}", adapters.collect::<String>())))
    })
}

/// What one rank can open.
pub(super) struct Candidates {
    selection: Selection,
    on_adapters: Vec<Provider>,
}

impl Candidates {
    pub(super) fn find(selection: Selection) -> Result<Self> {
        Ok(Self { on_adapters: Provider::on_adapters(&selection)?, selection })
    }

    pub(super) fn offers(&self) -> Offers {
        let is_left_out = || {
            let any = Selection { interface: None, ..self.selection.clone() };
            Provider::on_adapters(&any).is_ok_and(|all| !all.is_empty())
        };
        let has_device =
            Adapter::any_active().is_some() || self.selection.interface.is_some() && is_left_out();
        Offers::new(&self.on_adapters, has_device)
    }

    /// Opens this rank's fabric endpoint, and tells the peer table the provider and every rank's
    /// name. Collective.
    pub(super) fn open(
        self,
        peer_table: &PeerTable,
        offers: &[Offers],
        all_gather: AllGather<'_>,
    ) -> Result<FabricEndpoint> {
        let mut first_failure = None;
        for pick in picks(offers) {
            let mut provider = self.on_adapters[usize::from(pick[peer_table.rank])].clone();
            match try_adapter(&mut provider, peer_table, all_gather)? {
                Ok((endpoint, names)) => {
                    if let Some(failure) = first_failure.filter(|_| peer_table.rank == 0) {
                        let adapter = provider.adapter();
                        warn_once!(
                            "the job runs on {adapter}, and not on its first choice: {failure}"
                        );
                    }
                    peer_table.adopt(provider, &names);
                    return Ok(endpoint);
                }
                Err(failure) => {
                    log!(info, %failure, "passed over an adapter");
                    first_failure.get_or_insert(failure);
                }
            }
        }
        let cause = first_failure.unwrap_or_else(|| self.why_no_pick(offers));
        // A provider that was asked for by name has no stand-in.
        let provider = match self.selection.provider.is_some() && !self.on_adapters.is_empty() {
            true => Err(cause.clone()),
            false => Provider::in_software(&self.selection),
        };
        let opened = provider.and_then(|mut provider| {
            let endpoint = provider.open(peer_table.sizes.longest)?;
            Ok((FabricName::new(&provider, &endpoint, peer_table)?, provider, endpoint))
        });
        let name = opened.as_ref().map(|opened| opened.0).map_err(Error::clone);
        let names = gather_or_fail(name, peer_table.size(), all_gather)?;
        let (_, provider, endpoint) = opened?;
        FabricName::require_one_provider(&names)?;
        let tells = offers.iter().position(Offers::has_device) == Some(peer_table.rank);
        if tells && self.selection.provider.is_none() {
            warn_once!(
                "the job runs on TCP beside an RDMA adapter: {cause}. SATEEN_PROVIDER=tcp accepts the \
                 slower path"
            );
        }
        peer_table.adopt(provider, &names);
        Ok(endpoint)
    }

    /// Why the ranks have no adapters to try, as a rank that has one sees it.
    fn why_no_pick(&self, offers: &[Offers]) -> Error {
        let device = || Adapter::any_active().unwrap_or_default();
        let cause = match (offers.iter().position(Offers::is_empty), &self.selection.interface) {
            (None, _) => "the ranks' adapters have no provider in common; use alike hosts".into(),
            (Some(rank), _) if !self.on_adapters.is_empty() => {
                format!("rank {rank} has none that it may use; run `sateen info` on its host")
            }
            (_, Some(name)) => {
                format!(
                    "SATEEN_INTERFACE={name} belongs to no usable adapter; name one, or unset it"
                )
            }
            (_, None) => format!(
                "libfabric offers no provider for {}; it needs access to the device, its driver's \
                 library (Debian: ibverbs-providers), an IP address for `verbs`, and no FI_PROVIDER \
                 that excludes it",
                device()
            ),
        };
        Error::new(ErrorKind::Fabric, cause)
    }
}

/// Opens a fabric endpoint on every rank's adapter and writes through each. The inner error is the
/// same on all ranks, and the outer one is the launcher's.
fn try_adapter(
    provider: &mut Provider,
    peer_table: &PeerTable,
    all_gather: AllGather<'_>,
) -> Result<Result<(FabricEndpoint, Vec<FabricName>)>> {
    let (size, adapter) = (peer_table.size(), provider.adapter().to_string());
    let opened = provider.open(peer_table.sizes.longest).and_then(ConnectivityCheck::new).and_then(
        |check| {
            let name = FabricName::new(provider, check.endpoint(), peer_table)?;
            Ok((CheckAddress { key: check.key.key, base: check.key.base, name }, check))
        },
    );
    let address = opened.as_ref().map(|opened| opened.0).map_err(|it| it.clone().during(&adapter));
    let (addresses, mut check) = match (gather_outcomes(address, size, all_gather)?, opened) {
        (Ok(addresses), Ok((_, check))) => (addresses, check),
        (Err(failure), _) | (_, Err(failure)) => return Ok(Err(failure)),
    };
    let hosts: Vec<_> = peer_table.peers.iter().map(|peer| peer.place.host).collect();
    let neighbour = next_in_ring(&hosts, peer_table.rank);
    let CheckAddress { key, base, name } = &addresses[neighbour];
    let timeout = (peer_table.settings.timeout / 3).clamp(MIN_TIMEOUT, MAX_TIMEOUT);
    let verdict = check.run(name.endpoint(), RemoteKey { key: *key, base: *base }, timeout);
    let verdict = verdict.map(|()| 0_u8).map_err(|error| {
        let remedy = "check its link, or name another in SATEEN_INTERFACE";
        Error::new(error.kind(), format_args!("{adapter}: {error}; {remedy}"))
    });
    let names = addresses.iter().map(|address| address.name).collect();
    Ok(gather_outcomes(verdict, size, all_gather)?.map(|_| (check.into_endpoint(), names)))
}

/// The rank after `rank` in a ring through all ranks that changes hosts at every step that it can.
/// If each step works, then every adapter reaches every other.
fn next_in_ring(hosts: &[usize], rank: usize) -> usize {
    let mut seen = vec![0; hosts.len()];
    let mut place = |(rank, &host): (usize, &usize)| {
        seen[host] += 1;
        (seen[host], host, rank)
    };
    let places: Vec<_> = hosts.iter().enumerate().map(&mut place).collect();
    let after = places.iter().filter(|&&place| place > places[rank]).min();
    after.map_or(0, |place| place.2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ring_passes_every_rank_once_and_changes_hosts() {
        let ring = |hosts: &[usize]| {
            let steps = std::iter::successors(Some(0), |&rank| Some(next_in_ring(hosts, rank)));
            steps.skip(1).take(hosts.len()).collect::<Vec<_>>()
        };
        assert_eq!(ring(&[0, 0, 0, 3, 3]), [3, 1, 4, 2, 0]);
        assert_eq!(ring(&[0, 0]), [1, 0]);
        assert_eq!(ring(&[0]), [0]);
    }
}
