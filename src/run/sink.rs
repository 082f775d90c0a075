//! Where tokens go.

use crate::error::Result;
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
    /// The most tokens to encode at a time.
    pub max_rows: usize,
    /// Replaces the content of its second argument.
    pub encode: Box<Encode>,
}

type Encode = dyn Fn(&Tokens, &mut Encoded) + Sync;

impl Encoder {
    /// For a sink that takes the tokens as they are.
    pub fn none(details: bool) -> Self {
        Self { details, max_rows: usize::MAX, encode: Box::new(|_, _| ()) }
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
