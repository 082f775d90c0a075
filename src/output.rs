//! Tokens out: as tables, as files for other trainers, or as a store.

mod alignment;
mod counts;
pub mod decimal;
mod destination;
mod format;
mod megatron;
mod parquet;
pub mod store;
mod table;

pub use alignment::AlignmentWriter;
pub use destination::{Folder, FolderKind, OutputFile, is_stream, save_tokenizer, write_file};
pub use format::{Format, Output};
