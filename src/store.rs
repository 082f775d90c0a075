//! The token store: columns of NumPy files, a vocabulary, and a manifest that is written last.
//! docs/formats.md describes it for readers in other languages.
//!
//! Tokens reach the disk in these steps:
//!
//! 1. A [`StoreJob`] claims the folder, or finds where an earlier run stopped.
//! 2. A [`StoreWriter`] turns each batch's tokens into rows of the columns.
//! 3. The `queues` hold those rows until a worker appends them to the columns' files.
//! 4. A `checkpoint` says what is on disk so far, until the manifest replaces it.
//!
//! In this module a *shard* is a store that `--shard` made. Only the keys of the manifest, which
//! cannot change, use that word for the files of a column.

mod bases;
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
mod shifts;
mod summary;
#[cfg(test)]
mod tests;
mod writer;

pub use bases::{CasedBases, TakeBases};
pub use evidence::STORE_FOLDER;
pub use fill::{Existing, StoreJob};
pub use manifest::{CHECKPOINT, MANIFEST, Manifest, ShardOf, holds_checkpoint, holds_store};
pub use merge::merge;
pub use reader::{Store, StoredSequence};
pub use summary::{Summary, TfCount};
pub use writer::{StoreOptions, StoreWriter};
