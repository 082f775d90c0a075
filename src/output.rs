//! Tokens out: as text tables, or as a store.

mod decimal;
mod destination;
pub mod store;
mod table;

pub use destination::{Folder, FolderKind, OutputFile, is_stream, save_tokenizer};
pub use table::{Table, TableFormat};
