//! The pipeline that takes sequences through an engine to a sink.
//!
//! Each worker thread carries one batch all the way: read, scan, resolve, format, write. Three steps
//! are taken in the order of the batches, by one worker at a time: claiming a batch's bases, joining
//! chunks in non-overlap mode, and giving tokens to the sink. They hand out places, and leave the
//! bulk of the work outside the turn. A worker keeps its buffers, so memory is bounded by their count.
//!
//! `ordered` has the part of this that the job on alleles uses too: workers, tickets and turns.

mod device;
mod job;
mod messages;
mod ordered;
mod pipeline;
mod report;
mod sink;
#[cfg(test)]
mod tests;
mod worker;

pub use device::{Device, EngineChoice, Runtime};
pub use job::{Job, Listing, Task};
pub use messages::{Listener, Messages, Outcome};
pub use ordered::{StartOthers, Tickets, Turns, run_workers};
pub use pipeline::Pipeline;
pub use report::{InTurn, Report};
pub use sink::{Discard, FileSink, Flush, Flushed, IdWidth, Rendered, Renderer, Sink};
