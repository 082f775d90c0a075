//! Checking a store of either kind.

use std::path::Path;

use crate::error::Result;
use crate::store::Store;

/// Checks a token store or an alignment store against its checksums, and says what it has checked.
pub fn verify(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    #[cfg(feature = "zarr")]
    if crate::align::holds_alignment(path) {
        let alignment = crate::align::Alignment::open(path)?;
        let chunks = alignment.verify()?;
        if alignment.has_checksums() {
            return Ok(format!("{chunks} chunks"));
        }
        return Ok(format!(
            "{chunks} chunks decode; the store has no checksums, so a lost chunk would go unseen"
        ));
    }
    let store = Store::open(path)?;
    store.verify()?;
    Ok(format!("{} tokens", store.manifest.tokens))
}
