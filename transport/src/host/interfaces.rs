//! Picks the address on which the other hosts can reach this one.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};

use bytemuck::{Pod, Zeroable};

use super::HostId;
use super::addresses::{self, Address, from_octets, to_octets};
use crate::{Result, refuse};

const CAPACITY: usize = 13;

/// A host's running addresses, best first, in a form that ranks can exchange.
#[repr(C)]
#[derive(Pod, Zeroable, Clone, Copy, PartialEq, Eq, Debug)]
pub struct Interfaces {
    network_stack: u64,
    entries: [Entry; CAPACITY],
    count: u16,
    /// Nonzero if the user named the interface.
    named: u32,
}

#[repr(C)]
#[derive(Pod, Zeroable, Clone, Copy, PartialEq, Eq, Debug)]
struct Entry {
    octets: [u8; 16],
    /// Counted over all 16 octets, for either family.
    prefix: u8,
    routed: u8,
}

impl Entry {
    fn ip(&self) -> IpAddr {
        from_octets(self.octets)
    }

    fn shares_subnet(&self, other: &Self) -> bool {
        let differences = u128::from_be_bytes(self.octets) ^ u128::from_be_bytes(other.octets);
        differences.leading_zeros() >= u32::from(self.prefix.max(other.prefix))
    }
}

impl Interfaces {
    /// This host's addresses other than loopback, or those that `only` names by interface or address.
    pub fn current(only: Option<&str>) -> Result<Self> {
        let all = addresses::running()?;
        let wanted = |address: &&Address| match only {
            Some(name) => address.interface == name || name.parse() == Ok(address.ip),
            None => !address.ip.is_loopback(),
        };
        let found =
            Self::from_addresses(HostId::current()?.network_stack(), all.iter().filter(wanted));
        if let (Some(name), 0) = (only, found.count) {
            let known: Vec<_> =
                all.iter().map(|it| format!("{} ({})", it.interface, it.ip)).collect();
            refuse!(
                Setting,
                "SATEEN_INTERFACE={name} is not a running interface of this host or the address of \
                 one; there are: {}",
                if known.is_empty() { "none".to_owned() } else { known.join(", ") }
            );
        }
        Ok(Self { named: only.is_some().into(), ..found })
    }

    fn from_addresses<'a>(
        network_stack: u64,
        addresses: impl Iterator<Item = &'a Address>,
    ) -> Self {
        let mut list = Self { network_stack, ..Self::zeroed() };
        for (entry, address) in list.entries.iter_mut().zip(addresses) {
            let prefix = address.prefix + if address.ip.is_ipv4() { 96 } else { 0 };
            *entry = Entry { octets: to_octets(address.ip), prefix, routed: address.routed.into() };
            list.count += 1;
        }
        list
    }

    fn entries(&self) -> &[Entry] {
        &self.entries[..usize::from(self.count).min(CAPACITY)]
    }

    /// The address on which this host should listen. `hosts` holds the list of every host of the
    /// job, this one included; all of them arrive at the same subnet, or at least the same family.
    pub fn choose(&self, hosts: &[Interfaces]) -> Result<IpAddr> {
        let mut stacks: Vec<&Self> = [self].into_iter().chain(hosts).collect();
        stacks.sort_by_key(|host| host.network_stack);
        stacks.dedup_by_key(|host| host.network_stack);
        if stacks.len() == 1 {
            let named = self.entries().first().filter(|_| self.named != 0);
            return Ok(named.map_or(Ipv4Addr::LOCALHOST.into(), Entry::ip));
        }

        // An address that several hosts hold, such as docker0's, leads each of them to itself.
        let mut holders = HashMap::<_, usize>::new();
        for entry in stacks.iter().flat_map(|host| host.entries()) {
            *holders.entry(entry.octets).or_default() += 1;
        }
        let is_own = |entry: &Entry| holders.get(&entry.octets) == Some(&1);
        let distinct = |host: &Self| Vec::from_iter(host.entries().iter().copied().filter(is_own));
        let mine = distinct(self);
        let all: Vec<_> = stacks.into_iter().map(distinct).collect();
        let hosts_beside = |entry: &Entry| {
            all.iter().filter(|host| host.iter().any(|other| other.shares_subnet(entry))).count()
        };

        let common = all[0].iter().find(|entry| hosts_beside(entry) == all.len());
        let on_common =
            common.and_then(|subnet| mine.iter().find(|entry| entry.shares_subnet(subnet)));
        // Without a common subnet, traffic crosses routers.
        let routed = || {
            let all_have = |&ipv4: &bool| {
                all.iter().all(|host| host.iter().any(|entry| entry.ip().is_ipv4() == ipv4))
            };
            let ipv4 = [true, false].into_iter().find(all_have)?;
            let of_family = mine.iter().filter(|entry| entry.ip().is_ipv4() == ipv4);
            of_family.min_by_key(|entry| Reverse((entry.routed, hosts_beside(entry))))
        };
        match on_common.or_else(routed) {
            Some(entry) => Ok(entry.ip()),
            None => refuse!(
                Setting,
                "the job's hosts cannot reach each other: each needs an address of its own, in one \
                 family, and this one offers {:?}. Bring up a network, or correct SATEEN_INTERFACE",
                self.entries().iter().map(Entry::ip).collect::<Vec<_>>()
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    /// A trailing `*` marks the interface of the default route.
    fn host(stack: usize, list: &str) -> Interfaces {
        let parse = |word: &str| {
            let (ip, prefix) = word.trim_end_matches('*').split_once('/').unwrap();
            let (ip, prefix) = (ip.parse().unwrap(), prefix.parse().unwrap());
            Address { interface: String::new(), ip, prefix, routed: word.ends_with('*') }
        };
        let addresses: Vec<_> = list.split_whitespace().map(parse).collect();
        Interfaces::from_addresses(stack as u64, addresses.iter())
    }

    fn choices(lists: &[&str]) -> Result<Vec<String>> {
        let hosts: Vec<_> =
            lists.iter().enumerate().map(|(stack, list)| host(stack, list)).collect();
        hosts.iter().map(|host| Ok(host.choose(&hosts)?.to_string())).collect()
    }

    #[test]
    fn hosts_agree_on_one_common_subnet_whatever_their_own_order() {
        let lists = ["10.9.0.1/24 10.1.0.1/24 10.2.0.1/24", "10.2.0.2/24 10.1.0.2/24"];
        assert_eq!(choices(&lists).unwrap(), ["10.1.0.1", "10.1.0.2"]);
    }

    #[test]
    fn an_address_that_several_hosts_hold_is_never_chosen() {
        let lists = ["172.17.0.1/16 fd01::1/64", "172.17.0.1/16 fd01::2/64"];
        assert_eq!(choices(&lists).unwrap(), ["fd01::1", "fd01::2"]);
        let error = choices(&["172.17.0.1/16", "172.17.0.1/16"]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Setting);
    }

    #[test]
    fn without_a_common_subnet_the_default_route_wins_in_a_family_that_all_have() {
        let lists = ["10.7.0.1/24 10.1.0.1/24*", "fd02::1/64* 10.2.0.1/32"];
        assert_eq!(choices(&lists).unwrap(), ["10.1.0.1", "10.2.0.1"]);
        assert!(choices(&["10.1.0.1/24", "fd02::1/64"]).is_err());
    }

    #[test]
    fn containers_over_one_network_stack_count_once() {
        let (here, there) = (host(1, "10.1.0.1/24"), host(2, "10.1.0.2/24"));
        assert_eq!(here.choose(&[here, here]).unwrap().to_string(), "127.0.0.1");
        assert_eq!(here.choose(&[here, here, there]).unwrap().to_string(), "10.1.0.1");
    }

    #[test]
    fn the_setting_takes_a_name_or_an_address_and_lists_what_exists() {
        for only in ["lo", "127.0.0.1"] {
            let named = Interfaces::current(Some(only)).unwrap();
            assert_eq!(named.entries()[0].ip().to_string(), "127.0.0.1");
        }
        assert!(
            Interfaces::current(None).unwrap().entries().iter().all(|it| !it.ip().is_loopback())
        );
        let message = Interfaces::current(Some("nonesuch0")).unwrap_err().to_string();
        assert!(message.contains("nonesuch0") && message.contains("lo (127.0.0.1)"), "{message}");
    }
}
