//! How the other ranks reach one through the fabric.

use std::net::SocketAddr;

use bytemuck::{Pod, Zeroable};

use crate::fabric::{Port, Provider};
use crate::host::addresses::{from_octets, to_octets};
use crate::node::Directory;
use crate::text::ShortText;
use crate::{Result, refuse};

/// A rank's provider, the name of its endpoint there, and where it answers pings.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct FabricName {
    provider: ShortText<30>,
    port: ShortText<128>,
    pulse_ip: [u8; 16],
    /// 0 if it has no pulse.
    pulse_port: u16,
}

impl FabricName {
    pub(in crate::node) fn new(
        provider: &Provider,
        port: &Port,
        directory: &Directory,
    ) -> Result<Self> {
        let pulse = directory.open_pulse()?;
        Ok(Self {
            provider: ShortText::new(provider.name().as_bytes()),
            port: ShortText::new(port.name()),
            pulse_ip: pulse.map_or([0; 16], |pulse| to_octets(pulse.ip())),
            pulse_port: pulse.map_or(0, |pulse| pulse.port()),
        })
    }

    pub(in crate::node) fn port(&self) -> &[u8] {
        self.port.bytes()
    }

    pub(in crate::node) fn pulse(&self) -> Option<SocketAddr> {
        (self.pulse_port != 0).then(|| (from_octets(self.pulse_ip), self.pulse_port).into())
    }

    /// A name means nothing to another provider.
    pub(in crate::node) fn require_one_provider(names: &[Self]) -> Result<()> {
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
