//! Sequences as padded tensors for a trainer, with a row for each sequence. [`TokenRows`] makes them on
//! the host, and a [`TensorMaker`] makes the same on a GPU.

mod cuda;
mod parameters;
mod pool;
mod rows;
#[cfg(test)]
mod tests;

pub use cuda::{Destination, DeviceLetters, LetterRows, TensorMaker};
pub use pool::{DeviceTensors, Field, ProcessBound, Shape};
pub use rows::{Padded, Padding, TokenRows};
