//! The tuning file's text: TOML with a version, in which an unknown or missing key is a fault.

use std::collections::BTreeMap;
use std::fmt;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toml_writer::ToTomlKey;

use super::{Tuning, providers};
use crate::planner::{Model, Prices};

const VERSION: u32 = 1;
const PRICES: [&str; 3] = ["start_ns", "operation_ns", "packing_ns_per_kib"];
const DEVICE: [&str; 3] = ["group_size", "work_per_item", "access_bytes"];

type Value<'a> = Spanned<DeValue<'a>>;

/// What is wrong, and at which byte.
struct Fault(usize, String);

/// The tuning in `bytes`, or the rest of a sentence that begins with the file's name.
pub(crate) fn parse(bytes: &[u8]) -> Result<Tuning, String> {
    let line = |at: usize| 1 + bytes.iter().take(at).filter(|&&byte| byte == b'\n').count();
    let damaged = |Fault(at, what)| {
        format!(
            "is damaged at line {}: {what}; mend the line, or delete the file and run `sateen tune`",
            line(at)
        )
    };
    let text = str::from_utf8(bytes)
        .map_err(|error| damaged(Fault(error.valid_up_to(), "it is not UTF-8 text".into())))?;
    // A later version may have another syntax below its first line.
    let (root, errors) = DeTable::parse_recoverable(text);
    let root = Spanned::new(0..0, DeValue::Table(root.into_inner()));
    if let Some(version) = root.get_ref().get("version")
        && let Ok(newer @ 2..) = whole(version)
    {
        return Err(format!(
            "has version {newer} at line {}, and this Sateen reads version {VERSION}; use a newer \
             Sateen, or write another file with `sateen tune --output FILE`",
            line(version.span().start)
        ));
    }
    let start = |error: &toml::de::Error| error.span().map_or(0, |span| span.start);
    match errors.iter().min_by_key(|error| start(error)) {
        Some(error) => Err(Fault(start(error), error.message().into())),
        None => tuning(&root),
    }
    .map_err(damaged)
}

fn tuning(root: &Value<'_>) -> Result<Tuning, Fault> {
    let [_, providers, devices] = optional_fields(root, ["version", "provider", "device"])?;
    whole(required(root, "version")?)?;
    for name in providers.map(table).transpose()?.into_iter().flat_map(|table| table.keys()) {
        if let Some(meant) = providers::meant_by(name.get_ref()) {
            let what =
                format!("no provider is called {:?}, but one is called {meant:?}", name.get_ref());
            return Err(Fault(name.span().start, what));
        }
    }
    Ok(Tuning { providers: sections(providers, model)?, devices: sections(devices, device)? })
}

fn model(value: &Value<'_>) -> Result<Model, Fault> {
    let [put, get] = fields(value, ["put", "get"], |value| {
        let [start, operation, packing] = fields(value, PRICES, nanoseconds)?;
        Ok(Prices { start, operation, packing })
    })?;
    Ok(Model { put, get })
}

fn device(value: &Value<'_>) -> Result<[usize; 3], Fault> {
    Ok(fields(value, DEVICE, whole)?.map(|number| number as usize))
}

fn sections<T>(
    value: Option<&Value<'_>>,
    read: fn(&Value<'_>) -> Result<T, Fault>,
) -> Result<BTreeMap<String, T>, Fault> {
    let sections = value.map(table).transpose()?.into_iter().flatten();
    sections.map(|(name, section)| Ok((name.get_ref().to_string(), read(section)?))).collect()
}

fn fields<T: Copy + Default, const N: usize>(
    value: &Value<'_>,
    names: [&str; N],
    read: fn(&Value<'_>) -> Result<T, Fault>,
) -> Result<[T; N], Fault> {
    optional_fields(value, names)?;
    let mut all = [T::default(); N];
    for (field, name) in all.iter_mut().zip(names) {
        *field = read(required(value, name)?)?;
    }
    Ok(all)
}

fn optional_fields<'a, 'b, const N: usize>(
    value: &'a Value<'b>,
    names: [&str; N],
) -> Result<[Option<&'a Value<'b>>; N], Fault> {
    let table = table(value)?;
    if let Some(key) = table.keys().find(|key| !names.contains(&key.get_ref().as_ref())) {
        let what = format!("{:?} is not one of {}", key.get_ref(), names.join(", "));
        return Err(Fault(key.span().start, what));
    }
    Ok(names.map(|name| table.get(name)))
}

fn required<'a, 'b>(value: &'a Value<'b>, name: &str) -> Result<&'a Value<'b>, Fault> {
    table(value)?.get(name).ok_or_else(|| Fault(value.span().start, format!("{name} is missing")))
}

fn table<'a, 'b>(value: &'a Value<'b>) -> Result<&'a DeTable<'b>, Fault> {
    value.get_ref().as_table().ok_or_else(|| expected(value, "a table"))
}

fn number(value: &Value<'_>) -> Option<f64> {
    match value.get_ref() {
        DeValue::Integer(n) => i64::from_str_radix(n.as_str(), n.radix()).ok().map(|n| n as f64),
        DeValue::Float(n) => n.as_str().parse().ok(),
        _ => None,
    }
}

fn nanoseconds(value: &Value<'_>) -> Result<f64, Fault> {
    let valid = number(value).filter(|n| (0.0..=Prices::MAX).contains(n));
    valid.ok_or_else(|| expected(value, "a number of nanoseconds from 0 to 1e12"))
}

fn whole(value: &Value<'_>) -> Result<u32, Fault> {
    let valid = number(value).filter(|&n| n >= 1.0 && n == f64::from(n as u32));
    valid.map(|n| n as u32).ok_or_else(|| expected(value, "a whole number from 1"))
}

fn expected(value: &Value<'_>, what: &str) -> Fault {
    let quoted = if value.get_ref().is_str() { ", without quotes" } else { "" };
    Fault(value.span().start, format!("expected {what}{quoted}"))
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# Written by `sateen tune`. Jobs read it if SATEEN_TUNING names it.")?;
        writeln!(f, "version = {VERSION}")?;
        for (name, Model { put, get }) in &self.providers {
            writeln!(f, "\n[provider.{}]", name.to_toml_key())?;
            for (key, &Prices { start, operation, packing }) in [("put", put), ("get", get)] {
                let [a, b, c] = PRICES;
                writeln!(f, "{key} = {{ {a} = {start}, {b} = {operation}, {c} = {packing} }}")?;
            }
        }
        for (name, device) in &self.devices {
            writeln!(f, "\n[device.{}]", name.to_toml_key())?;
            for (key, value) in DEVICE.iter().zip(device) {
                writeln!(f, "{key} = {value}")?;
            }
        }
        Ok(())
    }
}
