//! Host names, and lists of them in Slurm's short form.

use std::collections::BTreeMap;

/// The most names and ranges in a list.
const MAX_PARTS: usize = 8;

pub fn own() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// A list such as `login, node[001-128,130]`. A long one ends with the number of names left out.
pub fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    // Names that differ only in their last number, by what stands around it.
    let mut families: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
    for name in names {
        let end = name.trim_end_matches(|letter: char| !letter.is_ascii_digit()).len();
        let start = name[..end].trim_end_matches(|letter: char| letter.is_ascii_digit()).len();
        families.entry((&name[..start], &name[end..])).or_default().push(&name[start..end]);
    }
    let (mut shown, mut room, mut left_out) = (Vec::new(), MAX_PARTS, 0);
    for ((before, after), mut numbers) in families {
        numbers.sort_by_key(|number| (number.len(), *number));
        let mut runs: Vec<_> = numbers.chunk_by(|one, next| follows(one, next)).collect();
        left_out += runs.drain(room.min(runs.len())..).map(<[_]>::len).sum::<usize>();
        room -= runs.len();
        let range = |run: &&[&str]| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run.concat(),
        };
        let ranges = runs.iter().map(range).collect::<Vec<_>>().join(",");
        match runs[..] {
            [] => {}
            [[_]] => shown.push(format!("{before}{ranges}{after}")),
            _ => shown.push(format!("{before}[{ranges}]{after}")),
        }
    }
    shown.join(", ") + &if left_out == 0 { String::new() } else { format!(" and {left_out} more") }
}

fn follows(one: &str, next: &str) -> bool {
    one.parse::<u64>().is_ok_and(|number| next == format!("{:01$}", number as u128 + 1, one.len()))
}

#[cfg(test)]
mod tests {
    use super::list;

    #[test]
    fn names_fold_into_ranges() {
        assert_eq!(list(["n10", "login", "n9", "n12", "gpu01.ib"]), "login, gpu01.ib, n[9-10,12]");
        let many: Vec<_> = (1..=1000).map(|number| format!("node{number:04}")).collect();
        assert_eq!(list(many.iter().map(String::as_str)), "node[0001-1000]");
        assert_eq!(
            list(many.iter().map(String::as_str).step_by(2)),
            "node[0001,0003,0005,0007,0009,0011,0013,0015] and 492 more"
        );
    }
}
