//! An RDMA adapter as a provider and the kernel describe it, and the order in which a rank wants them.

use std::cmp::Reverse;
use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use super::family::Family;
use super::info::Info;
use crate::host::addresses::Address;

/// The classes under which the kernel lists adapters.
const CLASSES: [&str; 2] = ["/sys/class/infiniband", "/sys/class/cxi"];

/// One port of an adapter, or for a software provider its interface.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Adapter {
    /// Such as `mlx5_1`.
    pub device: String,
    /// The provider's name for the network that it is plugged into.
    pub fabric: String,
    /// Its IP interface, such as `ib0`.
    pub interface: Option<String>,
    /// The address of its endpoints with the length of the subnet's prefix, if they have one.
    pub address: Option<(IpAddr, u8)>,
    /// In Gb/s, if the provider says.
    pub speed: Option<u32>,
    numa_node: Option<u32>,
}

impl Adapter {
    pub(super) fn of(info: &Info, addresses: &[Address]) -> Self {
        // Some providers append the endpoint type to the device's name, as in `efa_0-rdm`.
        let device = info.domain_name().trim_end_matches("-rdm").to_owned();
        let bus_folder = bus_folder(&device, info.pci_address());
        let source = addresses.iter().find(|it| Some(it.ip) == info.source());
        let on_device = |it: &&Address| {
            let folder = Path::new("/sys/class/net").join(&it.interface).join("device");
            bus_folder.is_some() && folder.canonicalize().ok() == bus_folder
        };
        let interface = source.or_else(|| addresses.iter().find(on_device));
        let gigabits = info.link().map(|link| (link.speed / 1_000_000_000) as u32);
        Self {
            speed: gigabits.filter(|&speed| speed != 0).or_else(|| port_speed(&device)),
            device,
            fabric: info.fabric_name().to_owned(),
            interface: interface.map(|it| it.interface.clone()),
            address: source.map(|it| (it.ip, it.prefix)),
            numa_node: bus_folder.and_then(|folder| read(&folder.join("numa_node"))?.parse().ok()),
        }
    }

    /// Whether `name` is its device, its interface or an address of that.
    pub(super) fn answers_to(&self, name: &str, addresses: &[Address]) -> bool {
        let holder = addresses.iter().find(|it| name.parse() == Ok(it.ip));
        match (holder, self.address) {
            (Some(holder), Some((ip, _))) => holder.ip == ip,
            (Some(holder), None) => self.interface.as_ref() == Some(&holder.interface),
            (None, _) => self.has_device_name(name) || self.interface.as_deref() == Some(name),
        }
    }

    /// Whether `name` is its device's, as the kernel or the provider spells it, or UCX with its port.
    pub(crate) fn has_device_name(&self, name: &str) -> bool {
        self.device == name.trim_end_matches("-rdm").trim_end_matches(":1")
    }

    /// The kernel's distance from a NUMA node: 10 on the same, and more further off.
    fn distance_from(&self, numa_node: u32) -> u32 {
        const UNKNOWN: u32 = 20;
        match self.numa_node {
            Some(own) if own == numa_node => 10,
            Some(own) => read(Path::new(&format!("/sys/devices/system/node/node{own}/distance")))
                .and_then(|row| row.split_whitespace().nth(numa_node as usize)?.parse().ok())
                .unwrap_or(UNKNOWN),
            None => UNKNOWN,
        }
    }

    /// The name of an adapter that the kernel has, with a link that is up. It needs no libfabric.
    pub(crate) fn any_active() -> Option<String> {
        let devices = CLASSES.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let active =
            devices.filter(|device| match std::fs::read_dir(device.path().join("ports")) {
                Ok(ports) => ports.flatten().any(|port| {
                    read(&port.path().join("state")).is_some_and(|state| state.ends_with("ACTIVE"))
                }),
                Err(_) => true,
            });
        active.map(|device| device.file_name().to_string_lossy().into_owned()).min()
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let interface = self.interface.clone().filter(|interface| *interface != self.device);
        let speed = self.speed.map(|speed| format!("{speed} Gb/s"));
        match &interface.into_iter().chain(speed).collect::<Vec<_>>()[..] {
            [] => f.write_str(&self.device),
            details => write!(f, "{} ({})", self.device, details.join(", ")),
        }
    }
}

/// Where a rank runs, as far as its choice among equally fast adapters goes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Locality {
    /// Its NUMA node.
    pub numa_node: u32,
    /// Its place among the ranks of its host, which take equally near adapters in turn.
    pub turn: usize,
}

/// Sorts by speed, then by provider, then by distance. An adapter that does not tell its speed
/// comes first: `opx` does not, and is better than `verbs` on the same device, which does.
pub(super) fn sort<T>(all: &mut [T], near: Locality, of: impl Fn(&T) -> (Family, &Adapter)) {
    let merit = |entry: &T| {
        let (family, adapter) = of(entry);
        let is_ipv6 = adapter.address.is_some_and(|(ip, _)| ip.is_ipv6());
        let distance = adapter.distance_from(near.numa_node);
        (Reverse(adapter.speed.unwrap_or(u32::MAX)), family, is_ipv6, distance)
    };
    all.sort_by_cached_key(|entry| (merit(entry), of(entry).1.device.clone()));
    for equals in all.chunk_by_mut(|a, b| merit(a) == merit(b)) {
        equals.rotate_left(near.turn % equals.len());
    }
}

/// The kernel's word for the fastest port, for a libfabric that is older than the link.
fn port_speed(device: &str) -> Option<u32> {
    let ports = std::fs::read_dir(Path::new(CLASSES[0]).join(device).join("ports")).ok()?;
    let rates = ports.flatten().filter_map(|port| read(&port.path().join("rate")));
    // Such as "200 Gb/sec (4X HDR)".
    rates.filter_map(|rate| rate.split([' ', '.']).next()?.parse().ok()).max()
}

/// The adapter's folder under `/sys/devices`. `verbs` gives no PCI address.
fn bus_folder(device: &str, pci_address: Option<String>) -> Option<PathBuf> {
    let by_bus = pci_address.map(|address| Path::new("/sys/bus/pci/devices").join(address));
    let by_class = CLASSES.map(|class| Path::new(class).join(device).join("device"));
    by_bus.into_iter().chain(by_class).find_map(|folder| folder.canonicalize().ok())
}

fn read(file: &Path) -> Option<String> {
    Some(std::fs::read_to_string(file).ok()?.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fastest_comes_first_then_the_nearest_and_equals_take_turns() {
        let adapter = |device: &str, speed, numa_node| Adapter {
            device: device.into(),
            speed: Some(speed),
            numa_node: Some(numa_node),
            ..Adapter::default()
        };
        let order = |numa_node, turn| {
            let mut all = [
                adapter("slow", 25, 900),
                adapter("c", 200, 901),
                adapter("b", 200, 901),
                adapter("a", 200, 900),
            ];
            sort(&mut all, Locality { numa_node, turn }, |adapter| (Family::Verbs, adapter));
            all.map(|adapter| adapter.device).join(" ")
        };
        assert_eq!(order(900, 0), "a b c slow");
        assert_eq!(order(901, 0), "b c a slow");
        assert_eq!(order(901, 1), "c b a slow");
    }
}
