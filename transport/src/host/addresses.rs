//! Lists the addresses of this host's running interfaces.

use std::cmp::Reverse;
use std::ffi::CStr;
use std::net::IpAddr;

use crate::{Error, Result};

pub(crate) struct Address {
    pub interface: String,
    pub ip: IpAddr,
    pub prefix: u8,
    /// Whether the default route leaves by this interface.
    pub routed: bool,
}

/// Every address that can be bound without a scope, loopback included, best first.
pub(crate) fn running() -> Result<Vec<Address>> {
    let mut addresses = from_kernel()?;
    addresses.retain(|address| !matches!(address.ip, IpAddr::V6(ip) if ip.is_unicast_link_local()));
    let routes = std::fs::read_to_string("/proc/self/net/route").unwrap_or_default();
    for address in &mut addresses {
        address.routed = routes.lines().any(|route| {
            route.split_ascii_whitespace().take(2).eq([address.interface.as_str(), "00000000"])
        });
    }
    addresses.sort_by_cached_key(|address| {
        let link_local = matches!(address.ip, IpAddr::V4(ip) if ip.is_link_local());
        let speed = hardware_speed(&address.interface);
        (link_local, address.ip.is_ipv6(), Reverse(speed), !address.routed)
    });
    Ok(addresses)
}

/// Megabits per second. Bridges and virtual links claim a speed that says nothing, and count as 0.
fn hardware_speed(interface: &str) -> u32 {
    let folder = std::path::Path::new("/sys/class/net").join(interface);
    if !["device", "bonding"].iter().any(|part| folder.join(part).exists()) {
        return 0;
    }
    let speed = std::fs::read_to_string(folder.join("speed")).unwrap_or_default();
    speed.trim().parse().unwrap_or(1)
}

fn from_kernel() -> Result<Vec<Address>> {
    let mut list = std::ptr::null_mut();
    // SAFETY: `list` is writable.
    if unsafe { libc::getifaddrs(&mut list) } != 0 {
        return Err(Error::system("list the network interfaces", std::io::Error::last_os_error()));
    }
    let running = (libc::IFF_UP | libc::IFF_RUNNING) as u32;
    let mut addresses = Vec::new();
    // SAFETY: the entries, their names and their addresses are valid until the list is freed.
    unsafe {
        let mut next = list;
        while let Some(entry) = next.as_ref() {
            next = entry.ifa_next;
            let (Some(ip), Some(mask)) = (ip_of(entry.ifa_addr), ip_of(entry.ifa_netmask)) else {
                continue;
            };
            if entry.ifa_flags & running == running {
                let interface = CStr::from_ptr(entry.ifa_name).to_string_lossy().into_owned();
                let prefix = match mask {
                    IpAddr::V4(mask) => mask.to_bits().count_ones(),
                    IpAddr::V6(mask) => mask.to_bits().count_ones(),
                };
                addresses.push(Address { interface, ip, prefix: prefix as u8, routed: false });
            }
        }
        libc::freeifaddrs(list);
    }
    Ok(addresses)
}

/// # Safety
/// `address` is null or points at a whole socket address of the family that it names.
unsafe fn ip_of(address: *const libc::sockaddr) -> Option<IpAddr> {
    // SAFETY: as the caller promises.
    unsafe {
        match i32::from(address.as_ref()?.sa_family) {
            libc::AF_INET => {
                Some((*address.cast::<libc::sockaddr_in>()).sin_addr.s_addr.to_ne_bytes().into())
            }
            libc::AF_INET6 => {
                Some((*address.cast::<libc::sockaddr_in6>()).sin6_addr.s6_addr.into())
            }
            _ => None,
        }
    }
}

/// Either family in 16 bytes.
pub(crate) fn to_octets(ip: IpAddr) -> [u8; 16] {
    match ip {
        IpAddr::V4(ip) => ip.to_ipv6_mapped().octets(),
        IpAddr::V6(ip) => ip.octets(),
    }
}

pub(crate) fn from_octets(octets: [u8; 16]) -> IpAddr {
    IpAddr::from(octets).to_canonical()
}
