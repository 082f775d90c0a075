//! Sequences as padded tensors for a trainer, with a row for each sequence. [`TokenRows`] makes them on
//! the host, and a [`TensorMaker`] makes the same on a GPU.

mod cuda;
mod notes;
mod padding;
mod parameters;
mod places;
mod pool;
mod rows;
#[cfg(test)]
mod tests;

pub use cuda::TensorMaker;
pub use padding::{Field, Number, Padding, Shape};
pub use places::{Destination, DeviceLetters, LetterRows};
pub use pool::{DeviceTensors, ProcessBound};
pub use rows::{Padded, TokenRows};
