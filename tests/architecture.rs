//! Dependencies point one way: between the crates, and between the modules of each. Only the
//! sources are read, less what is under `#[cfg(test)]` or `#[path]`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::TokenTree::{self, Group, Ident};
use serde_json::Value;

/// The crates of the workspace that a crate may use. Any other is a front end, and gets `sateen` alone.
const MAY_USE: &[(&str, &[&str])] = &[
    ("sateen-datatype", &[]),
    ("sateen-libfabric-sys", &[]),
    ("sateen-signals", &[]),
    ("sateen-device", &["sateen-datatype", "sateen-signals"]),
    ("sateen-transport", &["sateen-datatype", "sateen-libfabric-sys", "sateen-signals"]),
    ("sateen", &["sateen-datatype", "sateen-device", "sateen-transport"]),
    ("sateen-cli", &["sateen", "sateen-datatype", "sateen-device", "sateen-transport"]),
];
/// These serve the tests, and may use any.
const TOOLS: &[&str] = &["sateen-fuzz", "testkit"];

fn packages() -> Vec<Value> {
    let mut cargo = testkit::command(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let metadata: Value = serde_json::from_slice(&cargo.output().unwrap().stdout).unwrap();
    metadata["packages"].as_array().unwrap().clone()
}

/// A path, such as `crate::window::Window`, by its segments.
type Name = Vec<String>;

/// For each module of a crate, the paths that it mentions, each with the name that it imports it as.
#[derive(Default)]
struct Crate(BTreeMap<Name, Vec<(Name, Option<String>)>>);

impl Crate {
    fn read(root: &Path) -> Self {
        let mut modules = Self::default();
        modules.add_file(&["crate".into()], root, root.parent().unwrap());
        modules
    }

    fn add_file(&mut self, module: &[String], file: &Path, folder: &Path) {
        let text = std::fs::read_to_string(file).unwrap_or_else(|_| panic!("cannot read {file:?}"));
        self.0.entry(module.into()).or_default();
        self.add_tokens(module, text.parse().unwrap(), folder);
    }

    fn add_tokens(&mut self, module: &[String], tokens: proc_macro2::TokenStream, folder: &Path) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let is_end = |it: &TokenTree| is(it, ";") || it.to_string().starts_with('{');
        let is_left_out = |what: &str| what == "[cfg (test)]" || what.starts_with("[path =");
        let mut rest = &tokens[..];
        while let Some(first) = rest.first() {
            let item = || 1 + rest.iter().position(is_end).unwrap_or(rest.len() - 1);
            let taken = match rest {
                [hash, Group(what), ..] if is(hash, "#") && is_left_out(&what.to_string()) => {
                    item()
                }
                [_, Ident(name), body, ..] if is(first, "mod") => {
                    let (child, folder) =
                        ([module, &[name.to_string()]].concat(), folder.join(name.to_string()));
                    self.0.entry(child.clone()).or_default();
                    match body {
                        Group(body) => self.add_tokens(&child, body.stream(), &folder),
                        _ => self.add_file(&child, &file_of(&folder), &folder),
                    }
                    3
                }
                [_, tree @ ..] if is(first, "use") => {
                    1 + self.add_path(module, tree, Vec::new(), true)
                }
                [Ident(_), a, b, ..] if is(a, ":") && is(b, ":") => {
                    self.add_path(module, rest, Vec::new(), false)
                }
                [Group(group), ..] => {
                    self.add_tokens(module, group.stream(), folder);
                    1
                }
                _ => 1,
            };
            rest = &rest[taken..];
        }
    }

    /// Takes in the path, or the tree of imports, that `tokens` begin with. Returns its length.
    fn add_path(
        &mut self,
        module: &[String],
        tokens: &[TokenTree],
        mut path: Name,
        imports: bool,
    ) -> usize {
        let mut at = 0;
        while let Some(Ident(segment)) = tokens.get(at) {
            path.push(segment.to_string());
            match &tokens[at + 1..] {
                [a, b, ..] if is(a, ":") && is(b, ":") => at += 3,
                rest => {
                    let name = match rest {
                        [word, alias, ..] if is(word, "as") => alias.to_string(),
                        _ => path.iter().rfind(|it| *it != "self").cloned().unwrap_or_default(),
                    };
                    self.0.get_mut(module).unwrap().push((path, imports.then_some(name)));
                    return at + 1;
                }
            }
        }
        if let (Some(Group(list)), true) = (tokens.get(at), imports) {
            let list: Vec<TokenTree> = list.stream().into_iter().collect();
            for branch in list.split(|it| is(it, ",")).filter(|it| !it.is_empty()) {
                self.add_path(module, branch, path.clone(), true);
            }
            return at + 1;
        }
        self.0.get_mut(module).unwrap().push((path, None));
        at
    }

    /// Adds every module that `path` leads through from `module`, by way of imports too. Returns
    /// the last, if the path names a module.
    fn follow(
        &self,
        module: &[String],
        path: &[String],
        passed: &mut BTreeSet<Name>,
    ) -> Option<Name> {
        let mut here = module.to_vec();
        for segment in path {
            let child = [&here[..], std::slice::from_ref(segment)].concat();
            match segment.as_str() {
                "crate" => here.truncate(1),
                "super" => drop(here.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => here = child,
                _ => {
                    let mut imports =
                        self.0[&here].iter().filter(|it| it.0.first() != Some(segment));
                    let (source, _) = imports.find(|it| it.1.as_ref() == Some(segment))?;
                    here = self.follow(&here, source, passed)?;
                }
            }
            passed.insert(here.clone());
        }
        Some(here)
    }

    /// Each use of a module by a sibling that it uses in turn, directly or not.
    fn cycles(&self) -> Vec<String> {
        let mut uses = BTreeMap::<(Name, Name), String>::new();
        for (module, paths) in &self.0 {
            for (path, _) in paths {
                let mut passed = BTreeSet::new();
                self.follow(module, path, &mut passed);
                for used in passed {
                    let Some(fork) = module.iter().zip(&used).position(|(a, b)| a != b) else {
                        continue;
                    };
                    let example = format!("{} uses {}", module.join("::"), path.join("::"));
                    uses.entry((module[..=fork].into(), used[..=fork].into())).or_insert(example);
                }
            }
        }
        let leads_back = |(user, used): &(Name, Name)| {
            let mut reached = BTreeSet::from([used]);
            while let Some((_, next)) =
                uses.keys().find(|(a, b)| reached.contains(a) && !reached.contains(b))
            {
                reached.insert(next);
            }
            reached.contains(user)
        };
        uses.iter()
            .filter(|(pair, _)| leads_back(pair))
            .map(|(_, example)| example.clone())
            .collect()
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, Group(_)) && token.to_string() == text
}

fn file_of(folder: &Path) -> PathBuf {
    Some(folder.join("mod.rs")).filter(|it| it.exists()).unwrap_or(folder.with_extension("rs"))
}

#[test]
fn each_crate_uses_only_those_below_it() {
    for package in packages().iter().filter(|it| !TOOLS.iter().any(|tool| it["name"] == *tool)) {
        let listed = MAY_USE.iter().find(|(name, _)| package["name"] == *name);
        for used in package["dependencies"].as_array().unwrap() {
            let is_allowed =
                listed.map_or(&["sateen"][..], |it| it.1).iter().any(|it| used["name"] == *it);
            let is_ours = used["path"].is_string() && used["kind"] != "dev";
            assert!(is_allowed || !is_ours, "{} uses {}", package["name"], used["name"]);
        }
    }
}

#[test]
fn no_modules_use_each_other() {
    let mut cycles = Vec::new();
    for package in packages() {
        let is_product =
            |it: &&Value| !["test", "bench", "example"].iter().any(|kind| it["kind"][0] == *kind);
        for target in package["targets"].as_array().unwrap().iter().filter(is_product) {
            let found = Crate::read(Path::new(target["src_path"].as_str().unwrap())).cycles();
            cycles.extend(found.iter().map(|it| format!("{}: {it}", package["name"])));
        }
    }
    assert!(cycles.is_empty(), "these uses form cycles:\n{}", cycles.join("\n"));
}

#[test]
fn a_cycle_shows_through_the_root_and_between_nested_modules() {
    let cycles = |source: &str| {
        let mut modules = Crate([(vec!["crate".into()], Vec::new())].into());
        modules.add_tokens(&["crate".into()], source.parse().unwrap(), Path::new(""));
        modules.cycles().len()
    };
    assert_eq!(
        cycles(
            "pub use a::A as B; mod a { use crate::b::{c::C}; } mod b { mod c { fn f(_: crate::B) {} } }"
        ),
        2
    );
    assert_eq!(
        cycles("mod a { mod b { use super::c; } mod c { fn f() { super::b::g::<u8>() } } }"),
        2
    );
    assert_eq!(
        cycles("mod a { use crate::b; } mod b { #[cfg(test)] mod tests { use crate::a; } }"),
        0
    );
}
