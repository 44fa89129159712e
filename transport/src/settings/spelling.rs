//! Reads values as people write them. `None` refuses one.

use std::time::Duration;

use crate::host::addresses;

/// Without the spaces and quotes that files of variables leave around it.
pub(super) fn bare(value: &str) -> &str {
    let value = value.trim();
    let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).map_or(value, str::trim)
}

/// What the first of `choices` that has `value` among its words stands for.
pub(super) fn choice<T: Copy>(value: &str, choices: &[(&str, T)]) -> Option<T> {
    let has = |words: &str| words.split(' ').any(|word| word.eq_ignore_ascii_case(value));
    choices.iter().find(|(words, _)| has(words)).map(|&(_, chosen)| chosen)
}

pub(super) fn switch(value: &str) -> Option<bool> {
    let on = "on 1 true yes y enable enabled";
    choice(value, &[(on, true), ("off 0 false no n disable disabled none never", false)])
}

pub(super) fn unless_auto(value: &str) -> Option<&str> {
    (!value.eq_ignore_ascii_case("auto")).then_some(value)
}

/// Bytes. Every unit is a power of two, as `KB` is where memory is meant.
pub(super) fn size(value: &str) -> Option<usize> {
    let units = [
        (" b byte bytes", 1),
        ("k kb ki kib", 1 << 10),
        ("m mb mi mib", 1 << 20),
        ("g gb gi gib", 1 << 30),
    ];
    quantity(value, &units).filter(|&bytes| bytes < usize::MAX as f64).map(|bytes| bytes as usize)
}

/// Seconds, unless it has another unit.
pub(super) fn time(value: &str) -> Option<Duration> {
    let milliseconds = [
        ("ms", 1),
        (" s sec secs second seconds", 1000),
        ("m min mins minute minutes", 60_000),
        ("h hr hour hours", 3_600_000),
        ("d day days", 86_400_000),
    ];
    Duration::try_from_secs_f64(quantity(value, &milliseconds)? / 1000.0).ok()
}

/// A comma is refused, since `1,500` has two meanings.
fn quantity(value: &str, units: &[(&str, u32)]) -> Option<f64> {
    let number = value.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let unit = f64::from(choice(&value[number.len()..], units)?);
    number.trim().replace('_', "").parse().ok().filter(|&n: &f64| n >= 0.0).map(|n| n * unit)
}

/// The items with commas between them, whatever parted or enclosed them.
pub(super) fn list(value: &str) -> String {
    let items = value.split([',', ';', ' ', '[', ']']).filter(|item| !item.is_empty());
    items.collect::<Vec<_>>().join(",")
}

/// This host's spelling of an interface's or an adapter's name.
pub(super) fn interface(value: &str) -> String {
    let interfaces = addresses::running().into_iter().flatten().map(|it| it.interface);
    let adapters = std::fs::read_dir("/sys/class/infiniband").into_iter().flatten().flatten();
    let names = interfaces.chain(adapters.filter_map(|it| it.file_name().into_string().ok()));
    let alike = names.filter(|name| name.eq_ignore_ascii_case(value));
    alike.max_by_key(|name| name == value).unwrap_or_else(|| value.into())
}
