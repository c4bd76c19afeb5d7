//! Looking at many bytes of a string at once. In a mask, bit `n` stands for byte `n`.

use wide::u8x16;

pub(super) const BLOCK: usize = 64;
pub(super) const LANES: usize = 16;
const EVEN_BITS: u64 = 0x5555_5555_5555_5555;

/// The `N` bytes from `at`, with zeros for those past the end.
#[inline(always)]
pub(super) fn window<'a, const N: usize>(
    bytes: &'a [u8],
    at: usize,
    spare: &'a mut Option<[u8; N]>,
) -> &'a [u8; N] {
    let rest = bytes.get(at..).unwrap_or_default();
    rest.first_chunk().unwrap_or_else(|| {
        let padded = spare.insert([0; N]);
        padded[..rest.len()].copy_from_slice(rest);
        padded
    })
}

/// The place of the first byte that does not stand for itself in a string.
#[inline(always)]
pub(super) fn first_special(bytes: &[u8; LANES]) -> Option<usize> {
    places(special([u8x16::from_array(*bytes)]).to_bitmask().into()).next()
}

/// The lanes in which any of `vectors` has a quote, a backslash or a control character.
#[inline(always)]
fn special<const N: usize>(vectors: [u8x16; N]) -> u8x16 {
    let (mut least, mut backslashes) = (u8x16::splat(u8::MAX), u8x16::splat(0));
    for vector in vectors {
        // This swaps the quote with the space, which puts it just above the control characters.
        least = least.min(vector ^ u8x16::splat(b'"' ^ b' '));
        backslashes |= vector.simd_eq(u8x16::splat(b'\\'));
    }
    at_most(least, b' ') | backslashes
}

#[inline(always)]
fn at_most(vector: u8x16, most: u8) -> u8x16 {
    vector.min(u8x16::splat(most)).simd_eq(vector)
}

#[derive(Clone, Copy)]
pub(super) struct Block([u8x16; BLOCK / LANES]);

impl Block {
    /// The first [`BLOCK`] of `bytes`.
    #[inline(always)]
    pub(super) fn of<const N: usize>(bytes: &[u8; N]) -> Self {
        let (vectors, _) = bytes.as_chunks();
        Self([vectors[0], vectors[1], vectors[2], vectors[3]].map(u8x16::from_array))
    }

    /// Whether every byte stands for itself in a string.
    #[inline(always)]
    pub(super) fn is_plain(self) -> bool {
        special(self.0).to_bitmask() == 0
    }

    #[inline(always)]
    pub(super) fn find(self, byte: u8) -> u64 {
        self.mask(|vector| vector.simd_eq(u8x16::splat(byte)))
    }

    #[inline(always)]
    pub(super) fn controls(self) -> u64 {
        self.mask(|vector| at_most(vector, b' ' - 1))
    }

    #[inline(always)]
    fn mask(self, test: impl Fn(u8x16) -> u8x16) -> u64 {
        let bits = |index: usize| u64::from(test(self.0[index]).to_bitmask()) << (index * LANES);
        bits(0) | bits(1) | bits(2) | bits(3)
    }
}

/// Those of `backslashes` that begin an escape: the first, third and so on of each run.
#[inline(always)]
pub(super) fn escapes(backslashes: u64) -> u64 {
    let firsts = backslashes & !(backslashes << 1);
    // Adding the first bit of a run clears the run.
    let from_even = backslashes & !backslashes.wrapping_add(firsts & EVEN_BITS);
    (from_even & EVEN_BITS) | (backslashes & !from_even & !EVEN_BITS)
}

/// The places of the bits that are set, the lowest first.
#[inline(always)]
pub(super) fn places(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(place)
    })
}
