//! PMI-1's wire form, shared by the client and by `sateen run`: one line of `key=value` words for
//! each request and each reply.
//!
//! `sateen run` adds one command, which it advertises as `all_gather=1` in its reply to `init`.
//! `cmd=all_gather value=HEX` is answered, once all ranks have asked, by
//! `cmd=all_gather_result rc=0 bytes=N` and then N raw bytes.

/// The value of `key` in `line`.
pub fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split_ascii_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

/// Spells bytes as a value, which can hold no space, newline or `=`.
pub fn to_hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

/// The inverse of [`to_hex`].
pub fn from_hex(text: &str) -> Option<Vec<u8>> {
    let nibble = |digit: u8| char::from(digit).to_digit(16).map(|value| value as u8);
    let byte = |pair: &[u8]| Some(nibble(pair[0])? << 4 | nibble(*pair.get(1)?)?);
    text.as_bytes().chunks(2).map(byte).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_match_whole_keys() {
        let line = "cmd=maxes keylen_max=64 key=a value=\n";
        assert_eq!(field(line, "key"), Some("a"));
        assert_eq!(field(line, "value"), Some(""));
        assert_eq!(field(line, "max"), None);
    }

    #[test]
    fn hex_round_trips_and_refuses_other_text() {
        let bytes: Vec<u8> = (0..=255).collect();
        assert_eq!(from_hex(&to_hex(&bytes)), Some(bytes));
        assert_eq!(from_hex("abc"), None);
        assert_eq!(from_hex("zz"), None);
    }
}
