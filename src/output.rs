//! Tokens out: as tables, as files for other trainers, or as a store.

mod alignment;
mod counts;
pub mod decimal;
mod file;
mod folder;
mod format;
mod megatron;
mod ownership;
mod parquet;
pub mod store;
mod table;
mod tokenizer;

pub use alignment::{AlignmentWriter, names_zip};
pub use file::{OutputFile, is_stream, remove_partial_files, write_file};
pub use folder::Folder;
pub use format::{Format, Output};
pub use ownership::{Entry, FolderKind, first_bytes, protect_inputs};
pub use tokenizer::{TOKENIZER_FOLDER, save_tokenizer};
