//! The adapters that each rank offers, and the ways to pick one at every rank, best first.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::net::IpAddr;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxBuildHasher;

use crate::fabric::{Adapter, Provider};

/// The most adapters that a rank offers, and the most picks that a job tries.
pub(super) const MAX_OFFERS: usize = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Offer {
    /// Hashes of what adapters that reach each other may have in common, from the best sign to the
    /// worst: the fabric and the subnet; the device's name; just the provider.
    keys: [u32; 3],
    /// In Gb/s. One that does not tell counts as the fastest.
    speed: u16,
    preference: u16,
}

impl Offer {
    fn new(provider: &str, preference: u8, adapter: &Adapter) -> Self {
        let subnet = adapter.address.map(|(ip, prefix)| match ip {
            IpAddr::V4(ip) => ip.to_bits().unbounded_shr(32 - u32::from(prefix)).into(),
            IpAddr::V6(ip) => ip.to_bits().unbounded_shr(128 - u32::from(prefix)),
        });
        let keys = [
            FxBuildHasher.hash_one((provider, &adapter.fabric, subnet)),
            FxBuildHasher.hash_one((provider, &adapter.device)),
            FxBuildHasher.hash_one(provider),
        ];
        let speed = adapter.speed.map_or(u16::MAX, |speed| speed.min(u16::MAX.into()) as u16);
        Self { keys: keys.map(|key| key as u32), speed, preference: preference.into() }
    }
}

/// A rank's adapters, in the order in which it wants them.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::runtime) struct Offers {
    list: [Offer; MAX_OFFERS],
    count: u32,
    /// Whether it has an adapter at all, be it one that it cannot offer.
    has_device: u32,
}

impl Offers {
    pub(super) fn new(providers: &[Provider], has_device: bool) -> Self {
        let offers =
            providers.iter().map(|it| Offer::new(it.name(), it.preference(), it.adapter()));
        Self::of(offers, has_device)
    }

    fn of(offers: impl Iterator<Item = Offer>, has_device: bool) -> Self {
        let mut all = Self { has_device: has_device.into(), ..Self::zeroed() };
        for (entry, offer) in all.list.iter_mut().zip(offers) {
            (*entry, all.count) = (offer, all.count + 1);
        }
        all
    }

    fn list(&self) -> &[Offer] {
        &self.list[..(self.count as usize).min(MAX_OFFERS)]
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub(super) fn has_device(&self) -> bool {
        self.has_device != 0 || !self.is_empty()
    }
}

/// For each try, the place of every rank's adapter in its own list. A try is as fast as its slowest
/// adapter. All ranks work out the same.
pub(super) fn picks(all: &[Offers]) -> Vec<Vec<u8>> {
    let mut ranked = Vec::new();
    for (sign, first) in (0..3).flat_map(|sign| all[0].list().iter().map(move |it| (sign, it))) {
        let place = |offers: &Offers| {
            let place = offers.list().iter().position(|it| it.keys[sign] == first.keys[sign]);
            place.map(|place| place as u8)
        };
        let Some(pick) = all.iter().map(place).collect::<Option<Vec<_>>>() else { continue };
        if ranked.iter().all(|(_, known)| *known != pick) {
            let speeds =
                all.iter().zip(&pick).map(|(it, &place)| it.list[usize::from(place)].speed);
            ranked.push(((Reverse(speeds.min()), first.preference), pick));
        }
    }
    ranked.sort_by_key(|(merit, _)| *merit);
    ranked.into_iter().map(|(_, pick)| pick).take(MAX_OFFERS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each rank's adapters as `device/address/speed`. Returns each try's devices.
    fn tries(ranks: &[&str]) -> Vec<String> {
        let parse = |word: &str| {
            let [device, ip, speed] = word.split('/').collect::<Vec<_>>()[..] else { panic!() };
            let mut adapter = Adapter::default();
            (adapter.device, adapter.speed) = (device.into(), speed.parse().ok());
            adapter.address = Some((ip.parse().unwrap(), 24));
            adapter
        };
        let lists: Vec<Vec<_>> =
            ranks.iter().map(|rank| rank.split_whitespace().map(parse).collect()).collect();
        let offers =
            |list: &Vec<_>| Offers::of(list.iter().map(|it| Offer::new("verbs", 0, it)), true);
        let name = |pick: Vec<u8>| {
            let devices =
                lists.iter().zip(pick).map(|(list, place)| &*list[usize::from(place)].device);
            devices.collect::<Vec<_>>().join(" ")
        };
        picks(&lists.iter().map(offers).collect::<Vec<_>>()).into_iter().map(name).collect()
    }

    #[test]
    fn the_fastest_common_subnet_comes_first_whatever_the_names() {
        let ranks = ["a/10.2.0.1/200 b/10.1.0.1/25", "c/10.2.0.2/200 d/10.1.0.2/25"];
        assert_eq!(tries(&ranks), ["a c", "b d"]);
    }

    #[test]
    fn an_adapter_that_only_some_hosts_have_comes_last() {
        assert_eq!(tries(&["a/10.2.0.1/200 b/10.1.0.1/25", "b/10.1.0.2/25"]), ["b b", "a b"]);
        assert!(tries(&["a/10.2.0.1/200", ""]).is_empty());
    }

    #[test]
    fn ranks_keep_to_their_nearest_on_one_subnet_and_share_a_rail_otherwise() {
        let one = ["a/10.1.0.1/200 b/10.1.0.2/200", "b/10.1.0.4/200 a/10.1.0.3/200"];
        assert_eq!(tries(&one), ["a b", "a a", "b b"]);
        let rails = ["a/10.1.0.1/200 b/10.2.0.1/200", "b/10.2.0.2/200 a/10.1.0.2/200"];
        assert_eq!(tries(&rails), ["a a", "b b", "a b"]);
    }

    #[test]
    fn routed_subnets_are_tried_by_the_devices_name() {
        let ranks = ["a/10.1.1.1/400 b/10.9.0.1/25", "a/10.1.2.1/400 b/10.9.0.2/25"];
        assert_eq!(tries(&ranks), ["a a", "b b"]);
    }
}
