//! Where tokens go.

use crate::error::Result;
use crate::simd::vectorised;
use crate::token::Tokens;

/// Takes a run's tokens in order.
pub trait Sink: Send {
    fn encoder(&self) -> Encoder;

    /// Takes the next tokens, and what the encoder made of them.
    fn write(&mut self, tokens: &Tokens, encoded: &Encoded) -> Result<()>;
}

/// What a sink asks of the workers, which do it in parallel.
pub struct Encoder {
    /// Whether motif tokens need their patterns, scores and p-values.
    pub details: bool,
    /// Whether listed hits need the bases that they matched.
    pub matched: bool,
    /// The most tokens to encode at a time.
    pub max_rows: usize,
    /// Replaces the content of its second argument.
    pub encode: Box<Encode>,
}

type Encode = dyn Fn(&Tokens, &mut Encoded) -> Result<()> + Sync;

impl Encoder {
    /// For a sink that takes the tokens as they are.
    pub fn none(details: bool) -> Self {
        Self { details, matched: false, max_rows: usize::MAX, encode: Box::new(|_, _| Ok(())) }
    }

    /// The ids as little-endian numbers of 16 bits if `narrow`, or else 32, with their CRC.
    pub fn ids(narrow: bool, details: bool) -> Self {
        // In stretches that stay in cache for their CRC.
        const STRETCH: usize = 1 << 13;
        let width = if narrow { 2 } else { 4 };
        let encode = move |tokens: &Tokens, encoded: &mut Encoded| {
            encoded.bytes.resize(tokens.ids.len() * width, 0);
            encoded.crc.reset();
            for (ids, bytes) in
                tokens.ids.chunks(STRETCH).zip(encoded.bytes.chunks_mut(STRETCH * width))
            {
                if narrow {
                    let pairs = bytes.as_chunks_mut().0.iter_mut().zip(ids);
                    vectorised(
                        #[inline(always)]
                        || pairs.for_each(|(bytes, &id)| *bytes = (id as u16).to_le_bytes()),
                    );
                } else {
                    bytes.copy_from_slice(bytemuck::cast_slice(ids));
                }
                encoded.crc.update(bytes);
            }
            Ok(())
        };
        Self { encode: Box::new(encode), ..Self::none(details) }
    }
}

/// Keeps everything, with the parts of each sequence joined.
impl Sink for Tokens {
    fn encoder(&self) -> Encoder {
        Encoder::none(true)
    }

    fn write(&mut self, tokens: &Tokens, _: &Encoded) -> Result<()> {
        self.layout = tokens.layout;
        tokens.parts().for_each(|part| self.append(&part));
        Ok(())
    }
}

#[derive(Default)]
pub struct Encoded {
    pub bytes: Vec<u8>,
    /// The CRC of the bytes, if the sink keeps one.
    pub crc: crc32fast::Hasher,
}
