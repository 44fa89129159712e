//! The job's secret, and what is derived from it by keyed BLAKE2b. The secret itself is never sent.

use bytemuck::{Pod, Zeroable};

/// Known to every rank of a job, and to nobody else.
#[derive(Clone, Copy)]
pub(crate) struct Secret(pub(crate) [u8; 16]);

/// Admits one channel's requests, or its replies. Whoever takes over the port of an endpoint that has
/// closed learns only tokens that lead to that endpoint.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Token([u64; 2]);

impl Secret {
    /// For the requests of `context` of rank `origin` to rank `target`, and for their replies.
    pub(crate) fn tokens(&self, origin: u32, context: u32, target: u32) -> [Token; 2] {
        [&b"request"[..], b"reply"]
            .map(|purpose| Token(self.derive(purpose, [origin, context, target])))
    }

    /// Masks the memory key of `region` for its way to other ranks, or unmasks it. A key alone lets
    /// anyone reach a window through the provider.
    pub(crate) fn mask_key(&self, region: u64, key: u64) -> u64 {
        key ^ self.derive(b"memory key", region)[0]
    }

    /// What masks the proofs in the ticket with this `name`, which would open a rank's shared memory.
    pub(crate) fn ticket_mask(&self, name: [u32; 2]) -> [u64; 2] {
        self.derive(b"file ticket", name)
    }

    fn derive(&self, purpose: &[u8], subject: impl Pod) -> [u64; 2] {
        let mut function = blake2b_simd::Params::new();
        function.hash_length(16).key(&self.0).personal(purpose);
        bytemuck::pod_read_unaligned(function.hash(bytemuck::bytes_of(&subject)).as_bytes())
    }
}

impl PartialEq for Token {
    /// With no early exit, so that timing tells nothing about a guess.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        (self.0[0] ^ other.0[0]) | (self.0[1] ^ other.0[1]) == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_channels_or_directions_share_a_token() {
        let of_channel = |at: u32| Secret([3; 16]).tokens(at / 9, at / 3 % 3, at % 3);
        let tokens: std::collections::HashSet<_> =
            (0..27).flat_map(of_channel).map(|it| it.0).collect();
        assert_eq!(tokens.len(), 2 * 27);
    }
}
