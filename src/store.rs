//! The token store: columns of NumPy files, a vocabulary, and a manifest that is written last.
//! docs/formats.md describes it for readers in other languages.

mod checkpoint;
mod column_file;
mod evidence;
mod fill;
mod index;
mod manifest;
mod mapped;
mod merge;
mod npy;
mod queues;
mod reader;
mod summary;
#[cfg(test)]
mod tests;
mod writer;

pub use evidence::STORE_FOLDER;
pub use fill::{Existing, StoreJob};
pub use manifest::{CHECKPOINT, MANIFEST, Manifest, ShardOf, holds_checkpoint, holds_store};
pub use merge::merge;
pub use reader::{Store, StoredSequence};
pub use summary::Summary;
pub use writer::{StoreOptions, StoreWriter};
