//! How the other ranks reach one through the fabric.

use std::net::SocketAddr;

use bytemuck::{Pod, Zeroable};

use super::PeerTable;
use crate::fabric::{FabricEndpoint, Provider};
use crate::host::addresses::{from_octets, to_octets};
use crate::text::ShortText;
use crate::{Result, refuse};

/// A rank's provider, the name of its endpoint there, and where it answers pings.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct FabricName {
    provider: ShortText<30>,
    endpoint: ShortText<128>,
    ping_ip: [u8; 16],
    /// 0 if it has no ping listener.
    ping_port: u16,
}

impl FabricName {
    pub(crate) fn new(
        provider: &Provider,
        endpoint: &FabricEndpoint,
        peer_table: &PeerTable,
    ) -> Result<Self> {
        let ping_address = peer_table.open_ping_listener()?;
        Ok(Self {
            provider: ShortText::new(provider.name().as_bytes()),
            endpoint: ShortText::new(endpoint.name()),
            ping_ip: ping_address.map_or([0; 16], |ping_address| to_octets(ping_address.ip())),
            ping_port: ping_address.map_or(0, |ping_address| ping_address.port()),
        })
    }

    pub(crate) fn endpoint(&self) -> &[u8] {
        self.endpoint.bytes()
    }

    pub(crate) fn ping_address(&self) -> Option<SocketAddr> {
        (self.ping_port != 0).then(|| (from_octets(self.ping_ip), self.ping_port).into())
    }

    /// A name means nothing to another provider.
    pub(crate) fn require_one_provider(names: &[Self]) -> Result<()> {
        let mut providers = names.iter().map(|name| name.provider.text()).enumerate();
        if let Some((_, first)) = providers.next()
            && let Some((other, theirs)) = providers.find(|(_, theirs)| *theirs != first)
        {
            refuse!(
                Setting,
                "rank 0 chose provider {first}, but rank {other} chose {theirs}; set SATEEN_PROVIDER"
            );
        }
        Ok(())
    }
}
