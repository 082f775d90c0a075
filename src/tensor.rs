//! Windows as padded tensors for a trainer, made on the host or on a GPU, with equal content.

mod cuda;
mod pool;
mod rows;
#[cfg(test)]
mod tests;

pub use cuda::{Destination, DeviceLetters, LetterRows, TensorMaker};
pub use pool::{DeviceTensors, Field, ProcessBound, Shape};
pub use rows::{Padded, Padding, TokenRows};
