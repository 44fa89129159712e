//! The job's secret, and what is derived from it by keyed BLAKE2b. The secret itself is never sent.

use bytemuck::{Pod, Zeroable};

/// Known to every rank of a job, and to nobody else.
#[derive(Clone, Copy)]
pub(crate) struct Secret(pub(crate) [u8; 16]);

/// Admits packets from one rank to one other. Whoever takes over a dead rank's port learns only
/// tokens that lead to that rank.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Token([u64; 2]);

impl Secret {
    pub(crate) fn token(&self, from: u32, to: u32) -> Token {
        Token(self.derive(b"packet", u64::from(from) << 32 | u64::from(to)))
    }

    /// Masks the memory key of `region` for its way to other ranks, or unmasks it. A key alone lets
    /// anyone reach a window through the provider.
    pub(crate) fn mask_key(&self, region: u64, key: u64) -> u64 {
        key ^ self.derive(b"memory key", region)[0]
    }

    fn derive(&self, purpose: &[u8], subject: u64) -> [u64; 2] {
        let mut function = blake2b_simd::Params::new();
        function.hash_length(16).key(&self.0).personal(purpose);
        bytemuck::pod_read_unaligned(function.hash(&subject.to_le_bytes()).as_bytes())
    }
}

impl PartialEq for Token {
    /// With no early exit, so that timing tells nothing about a guess.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        (self.0[0] ^ other.0[0]) | (self.0[1] ^ other.0[1]) == 0
    }
}
