//! The token store: columns of NumPy files, a vocabulary, and a manifest that is written last.
//! docs/formats.md describes it for readers in other languages.

mod column;
mod manifest;
mod npy;
mod writer;

pub use manifest::Manifest;
pub use writer::{StoreOptions, StoreWriter};
