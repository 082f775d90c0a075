//! Copying short texts into a line. A copy of a fixed size is a few instructions, where one of any
//! other size is a call to `memcpy`. So more is copied than is wanted, and the surplus is cut off.

/// Appends the first `count` of `bytes`.
#[inline(always)]
pub fn extend_with_first<const N: usize>(out: &mut Vec<u8>, bytes: &[u8; N], count: usize) {
    let end = out.len() + count;
    out.extend_from_slice(bytes);
    out.truncate(end);
}

/// A text that many lines have, padded so that it is quick to copy.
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

    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>) {
        if self.text.len() <= Self::HEAD {
            extend_with_first(out, &self.head, self.text.len());
        } else {
            out.extend_from_slice(self.text.as_bytes());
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
