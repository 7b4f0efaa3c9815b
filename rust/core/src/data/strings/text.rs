//! A string, and its key of a fixed number of machine words.

pub const MAX_WORDS: usize = 8;

/// By tag, the bits that belong to the string. A tag is the length plus one, or 0 if missing.
const MASKS: [[u64; MAX_WORDS]; 8 * MAX_WORDS + 1] = {
    let mut masks = [[0; MAX_WORDS]; 8 * MAX_WORDS + 1];
    let mut byte = 0;
    while byte + 2 < masks.len() {
        masks[byte + 2] = masks[byte + 1];
        masks[byte + 2][byte / 8] |= 0xFF << (8 * (byte % 8));
        byte += 1;
    }
    masks
};

/// One cell of a column of strings.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    /// The string, and whatever follows it in memory.
    buffer: &'a [u8],
    /// The length plus one, or zero if the cell is missing.
    tag: usize,
}

impl<'a> Text<'a> {
    /// The first `len` bytes of `buffer`. It is read faster if `buffer` goes on after them.
    #[inline(always)]
    pub fn new(buffer: &'a [u8], len: usize, is_present: bool) -> Self {
        Self { buffer, tag: std::hint::select_unpredictable(is_present, len + 1, 0) }
    }

    #[inline]
    pub(super) fn bytes(self) -> &'a [u8] {
        &self.buffer[..self.tag.saturating_sub(1)]
    }

    #[inline(always)]
    pub(super) fn fits(self, words: usize) -> bool {
        self.tag <= 8 * words
    }

    /// The first words of `buffer`, if it has so many.
    #[inline(always)]
    pub(super) fn words<const WORDS: usize>(self) -> Option<&'a [[u8; 8]; WORDS]> {
        let (words, _) = self.buffer.as_chunks();
        words.first_chunk()
    }

    /// Turns the first words into a key: the string, then zeros, then the tag in the last byte.
    #[inline(always)]
    pub(super) fn key<const WORDS: usize>(self, words: &[[u8; 8]; WORDS]) -> [u64; WORDS] {
        let mut key = [0; WORDS];
        for word in 0..WORDS {
            key[word] = u64::from_le_bytes(words[word]) & MASKS[self.tag][word];
        }
        key[WORDS - 1] |= (self.tag as u64) << 56;
        key
    }
}

pub fn padded<const WORDS: usize>(bytes: &[u8]) -> [[u8; 8]; WORDS] {
    let mut words = [[0; 8]; WORDS];
    words.as_flattened_mut()[..bytes.len()].copy_from_slice(bytes);
    words
}
