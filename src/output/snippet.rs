//! Copying short texts into a line. A copy of a fixed size is a few instructions, where one of any
//! other size is a call to `memcpy`. So more is copied than is wanted, and the surplus is cut off.

/// Text that is being written.
pub trait Text {
    /// Appends the first `count` of `bytes`.
    fn add_first<const N: usize>(&mut self, bytes: &[u8; N], count: usize);

    fn add_slice(&mut self, bytes: &[u8]);

    #[inline(always)]
    fn add<const N: usize>(&mut self, bytes: &[u8; N]) {
        self.add_first(bytes, N);
    }
}

impl Text for Vec<u8> {
    #[inline(always)]
    fn add_first<const N: usize>(&mut self, bytes: &[u8; N], count: usize) {
        let end = self.len() + count;
        self.extend_from_slice(bytes);
        self.truncate(end);
    }

    #[inline(always)]
    fn add_slice(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// Text in room that was made for it beforehand. It never grows, and so its length can stay in a
/// register, where a vector's goes through memory for every field.
pub struct FixedText<'a> {
    pub room: &'a mut [u8],
    pub length: usize,
}

impl Text for FixedText<'_> {
    #[inline(always)]
    fn add_first<const N: usize>(&mut self, bytes: &[u8; N], count: usize) {
        self.room[self.length..self.length + N].copy_from_slice(bytes);
        self.length += count;
    }

    #[inline(always)]
    fn add_slice(&mut self, bytes: &[u8]) {
        self.room[self.length..self.length + bytes.len()].copy_from_slice(bytes);
        self.length += bytes.len();
    }
}

/// A text that many lines have, padded so that it is quick to copy.
#[repr(align(64))]
pub struct Snippet {
    /// The text's first bytes, and then zeros.
    head: [u8; Self::HEAD],
    text: String,
}

impl Snippet {
    const HEAD: usize = 32;

    pub fn new(text: String) -> Self {
        let head = std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0));
        Self { head, text }
    }

    /// The bytes that writing it may touch.
    pub fn room(&self) -> usize {
        self.text.len().max(Self::HEAD)
    }

    #[inline(always)]
    pub fn write(&self, out: &mut impl Text) {
        if self.text.len() <= Self::HEAD {
            out.add_first(&self.head, self.text.len());
        } else {
            out.add_slice(self.text.as_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snippet_of_any_length_is_written_whole_and_no_more() {
        for length in 0..2 * Snippet::HEAD {
            let mut out = b"x".to_vec();
            Snippet::new("y".repeat(length)).write(&mut out);
            assert_eq!(out, format!("x{}", "y".repeat(length)).as_bytes());
        }
    }
}
