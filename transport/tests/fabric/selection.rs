//! Finding the library, the provider and the address.

use crate::support::*;
use sateen_transport::ErrorKind;
use sateen_transport::fabric::*;
use std::net::{Ipv4Addr, Ipv6Addr};

#[test]
fn the_default_is_the_first_listed_and_each_listed_name_selects_itself() {
    let listed = Provider::list(&selection(None)).unwrap();
    let best = Provider::select(&selection(None)).unwrap();
    assert_eq!(best.name(), listed[0].name());
    assert!(best.limits().hardware || best.name() == "tcp");
    assert!(best.library_version() >= (1, 17));
    for name in ["tcp", "shm", "tcp;ofi_rxm", "sockets"] {
        assert_eq!(listed.iter().filter(|provider| provider.name() == name).count(), 1, "{name}");
    }
    for name in listed.iter().map(Provider::name) {
        assert_eq!(provider(name).name(), name);
    }
}

#[test]
fn a_core_name_stands_for_its_layer() {
    assert_eq!(provider("udp").name(), "udp;ofi_rxd");
}

#[test]
fn an_unknown_provider_is_refused_with_the_choices() {
    for name in ["tpc", "tcp;rxm", "", "^shm", "a\0b"] {
        let error = Provider::select(&selection(Some(name))).unwrap_err();
        let message = error.to_string();
        assert_eq!(error.kind(), ErrorKind::Setting);
        assert!(message.contains(&format!("{name:?}")) && message.contains("tcp, "), "{message}");
    }
}

#[test]
fn a_library_that_is_missing_or_not_libfabric_is_refused() {
    for (path, cause) in
        [("/nonexistent/libfabric.so.1", "/nonexistent"), ("libm.so.6", "fi_getinfo")]
    {
        let selection = Selection { library: Some(path.into()), ..Selection::default() };
        let message = Provider::select(&selection).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("SATEEN_LIBFABRIC"), "{message}");
    }
}

#[test]
fn ip_providers_listen_on_the_given_address_and_otherwise_on_loopback() {
    for name in ["tcp", "tcp;ofi_rxm", "sockets"] {
        for (address, expected) in
            [(None, [127, 0, 0, 1]), (Some(Ipv4Addr::new(127, 0, 0, 2).into()), [127, 0, 0, 2])]
        {
            let provider =
                Provider::select(&Selection { address, ..selection(Some(name)) }).unwrap();
            let mut pair = Pair::new(&provider, 16);
            assert_eq!(pair.origin.name()[4..8], expected, "{name}");
            pair.warm_up();
        }
    }
}

#[test]
fn tcp_works_over_ipv6() {
    if std::net::TcpListener::bind("[::1]:0").is_err() {
        return testkit::skip(testkit::Lack::Kernel, "TCP over IPv6: this host has no ::1");
    }
    let address = Some(Ipv6Addr::LOCALHOST.into());
    let provider = Provider::select(&Selection { address, ..selection(Some("tcp")) }).unwrap();
    let mut pair = Pair::new(&provider, 16);
    assert_eq!(pair.origin.name()[8..24], Ipv6Addr::LOCALHOST.octets());
    pair.warm_up();
}
