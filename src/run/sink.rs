//! Where tokens go.

use std::sync::Arc;
use std::time::Duration;

use crate::error::Result;
use crate::simd::vectorised;
use crate::token::Tokens;

/// Takes a run's tokens in order.
pub trait Sink: Send {
    fn renderer(&self) -> Renderer;

    /// Takes the next tokens, and what the renderer made of them. It may swap that for a spare buffer.
    fn write(&mut self, tokens: &Tokens, rendered: &mut Rendered) -> Result<()>;
}

/// A sink whose files get their names when it is finished.
pub trait FileSink: Sink {
    fn finish(self: Box<Self>) -> Result<()>;
}

/// The part of a sink's writing that needs no turn. A worker does it after each of its writes.
pub trait Flush: Send + Sync {
    /// `workers` is how many share the sink.
    fn flush(&self, workers: usize) -> Result<Flushed>;
}

/// What kept a sink's writes from overlapping.
#[derive(Default)]
pub struct Flushed {
    /// This call's wait for the writes of other workers.
    pub waited: Duration,
    /// The longest time, so far, that all the writes to one file have taken.
    pub slowest_file: Duration,
}

/// What a sink asks of the workers, which do it in parallel.
pub struct Renderer {
    /// Whether motif tokens need their patterns, scores and p-values.
    pub details: bool,
    /// Without this, the details have NaN for p-values, which saves a cache miss for each.
    pub p_values: bool,
    /// Whether listed hits need the bases that they matched.
    pub matched: bool,
    /// The most tokens to render at a time.
    pub max_rows: usize,
    /// If this is given, the sink takes the ids as bytes alone, and never reads [`Tokens::ids`].
    pub id_bytes: Option<IdWidth>,
    /// Replaces the content of its second argument. With `id_bytes`, that holds the ids, and this
    /// adds to them.
    pub render: Box<Render>,
    pub flush: Option<Arc<dyn Flush>>,
}

/// The size of an id, as a little-endian number.
#[derive(Clone, Copy, PartialEq)]
pub enum IdWidth {
    U16,
    U32,
}

impl IdWidth {
    pub fn bytes(self) -> usize {
        match self {
            Self::U16 => 2,
            Self::U32 => 4,
        }
    }
}

type Render = dyn Fn(&Tokens, &mut Rendered) -> Result<()> + Sync;

impl Renderer {
    /// For a sink that takes the tokens as they are.
    pub fn none(details: bool) -> Self {
        let render = Box::new(|_: &Tokens, _: &mut Rendered| Ok(()));
        Self {
            details,
            p_values: true,
            matched: false,
            max_rows: usize::MAX,
            id_bytes: None,
            render,
            flush: None,
        }
    }

    /// Tokens that lack their ids have them in `rendered` already.
    pub fn render_all(&self, tokens: &Tokens, rendered: &mut Rendered) -> Result<()> {
        if let Some(width) = self.id_bytes.filter(|_| tokens.ids.len() == tokens.count()) {
            rendered.set_ids(&tokens.ids, width);
        }
        (self.render)(tokens, rendered)
    }

    /// As [`none`](Self::none), for a sink that needs patterns and scores, but no p-values.
    pub fn of_scores() -> Self {
        Self { p_values: false, ..Self::none(true) }
    }
}

/// Keeps nothing.
pub struct Discard;

impl Sink for Discard {
    fn renderer(&self) -> Renderer {
        Renderer::none(false)
    }

    fn write(&mut self, _: &Tokens, _: &mut Rendered) -> Result<()> {
        Ok(())
    }
}

/// Keeps everything, with the parts of each sequence joined.
impl Sink for Tokens {
    fn renderer(&self) -> Renderer {
        Renderer::none(true)
    }

    fn write(&mut self, tokens: &Tokens, _: &mut Rendered) -> Result<()> {
        self.layout = tokens.layout;
        tokens.parts().for_each(|part| self.append(&part));
        Ok(())
    }
}

#[derive(Default)]
pub struct Rendered {
    pub bytes: Vec<u8>,
}

impl Rendered {
    /// Replaces the bytes by ids.
    fn set_ids(&mut self, ids: &[u32], width: IdWidth) {
        if width == IdWidth::U32 {
            return bytemuck::cast_slice::<_, u8>(ids).clone_into(&mut self.bytes);
        }
        self.bytes.resize(2 * ids.len(), 0);
        let pairs = self.bytes.as_chunks_mut().0.iter_mut().zip(ids);
        vectorised!(|| pairs.for_each(|(bytes, &id)| *bytes = (id as u16).to_le_bytes()));
    }
}
