//! The `SHMEM_*` variables, and their deprecated `SMA_*` forms.

use crate::call::Result;

/// The variable that is set, and its value.
fn variable(name: &str) -> Option<(String, String)> {
    ["SHMEM_", "SMA_"].into_iter().find_map(|prefix| {
        let name = format!("{prefix}{name}");
        std::env::var_os(&name).map(|value| (name, value.to_string_lossy().into_owned()))
    })
}

/// Any value counts, as the specification says.
pub fn is_set(name: &str) -> bool {
    variable(name).is_some()
}

/// The heap's size, if the user has chosen one.
pub fn symmetric_size() -> Result<Option<usize>> {
    let Some((name, value)) = variable("SYMMETRIC_SIZE") else { return Ok(None) };
    match value.trim().trim_matches(['"', '\'']) {
        "" => Ok(None),
        text => match parse_size(text) {
            Some(bytes) => Ok(Some(bytes)),
            None => {
                refuse!("{name} is {value:?}, which is no size; write one such as 512M or 1.5G")
            }
        },
    }
}

/// The specification ignores what follows the first letter of a suffix.
fn parse_size(text: &str) -> Option<usize> {
    let number = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let power = match text[number.len()..].chars().next() {
        Some(letter) => "bkmgt".find(letter.to_ascii_lowercase())?,
        None => 0,
    };
    let bytes = number.trim_end().parse::<f64>().ok()? * 1024_f64.powi(power as i32);
    (0.0..2_f64.powi(60)).contains(&bytes).then(|| bytes.ceil() as usize)
}

pub fn describe(heap_bytes: usize) -> String {
    format!(
        "SHMEM_VERSION         prints the library's version at start-up\n\
         SHMEM_INFO            prints this text\n\
         SHMEM_DEBUG           makes each PE say how its symmetric memory is reached\n\
         SHMEM_SYMMETRIC_SIZE  the heap of a PE, such as 512M or 1.5G; now {heap_bytes} bytes\n\
         `sateen info` lists the SATEEN_* variables, which apply too."
    )
}

#[cfg(test)]
#[test]
fn sizes_are_read_as_users_write_them() {
    let good = [
        ("3.1M", 3_250_586),
        (".5g", 1 << 29),
        ("2T", 2 << 40),
        ("20kk", 20 << 10),
        ("1 GiB", 1 << 30),
        ("64MB", 64 << 20),
        ("1e6", 1_000_000),
        ("100B", 100),
        ("0", 0),
    ];
    good.into_iter().for_each(|(text, bytes)| assert_eq!(parse_size(text), Some(bytes), "{text}"));
    for bad in ["1,5G", "-1M", "G", "nan", "inf", "12x", "1e30", "1M 2"] {
        assert_eq!(parse_size(bad), None, "{bad}");
    }
}
