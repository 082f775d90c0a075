//! The pipeline that takes sequences through an engine to a sink.
//!
//! Each worker thread carries one batch all the way: read, scan, resolve, format, write. Reading,
//! joining chunks in non-overlap mode, and writing happen in the order of the batches, one worker at
//! a time; all else overlaps. A worker keeps its buffers, so memory is bounded by the worker count.

mod device;
mod pipeline;
mod report;
mod sink;
#[cfg(test)]
mod tests;
mod turns;

pub use device::{Device, EngineChoice, Runtime};
pub use pipeline::{Job, Pipeline, Task};
pub use report::Report;
pub use sink::{Encoded, Encoder, Sink};
pub use turns::lock;
