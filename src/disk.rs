//! Files and folders that we write. They get their names when they are whole, and replace only what
//! we can show that we wrote.

mod bgzip;
mod file;
mod folder;
mod ownership;

pub use bgzip::uncompressed_blocks;
pub use file::{
    OutputFile, STANDARD_OUTPUT, close, is_stream, remove_partial_files, start_write_back, sync,
    try_to_remove_partial_files, write_file, write_synced,
};
pub use folder::Folder;
pub use ownership::{FolderEntry, FolderKind, first_bytes, protect_inputs, refuse};
