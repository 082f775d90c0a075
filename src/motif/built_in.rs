//! The matrices that are built in: JASPAR CORE 2026, non-redundant (CC BY 4.0; Ovek Baydar et al. 2026).

use std::io::read_to_string;
use std::path::Path;

use flate2::read::GzDecoder;

use crate::error::{Result, refuse};
use crate::input::text;

/// The default library is not compressed, since every run begins by reading it.
pub const VERTEBRATES: &str = include_str!("../../data/JASPAR2026_CORE_vertebrates.jaspar");
const COMPRESSED: [(&str, &[u8]); 5] = [
    ("plants", include_bytes!("../../data/JASPAR2026_CORE_plants.jaspar.gz")),
    ("insects", include_bytes!("../../data/JASPAR2026_CORE_insects.jaspar.gz")),
    ("fungi", include_bytes!("../../data/JASPAR2026_CORE_fungi.jaspar.gz")),
    ("nematodes", include_bytes!("../../data/JASPAR2026_CORE_nematodes.jaspar.gz")),
    ("urochordates", include_bytes!("../../data/JASPAR2026_CORE_urochordates.jaspar.gz")),
];

/// Whether a path, such as `jaspar:plants`, stands for a built-in collection. A file of that name comes first.
pub fn is_named(path: &Path) -> bool {
    collection_in(path).is_some()
}

fn collection_in(path: &Path) -> Option<String> {
    let name = path.to_str()?.to_ascii_lowercase().strip_prefix("jaspar:")?.into();
    (!path.exists()).then_some(name)
}

/// The text of a motif file, or of the collection that its path names.
pub(super) fn or_file(path: &Path) -> Result<String> {
    let Some(name) = collection_in(path) else { return text::read(path) };
    if name == "vertebrates" {
        return Ok(VERTEBRATES.into());
    }
    let Some((_, bytes)) = COMPRESSED.into_iter().find(|(known, _)| *known == name) else {
        let others = COMPRESSED.map(|(name, _)| name).join(", ");
        return refuse(format!(
            "{} is not built in; JASPAR's collections are vertebrates, {others}",
            path.display()
        ));
    };
    Ok(read_to_string(GzDecoder::new(bytes)).expect("the built-in collections are whole"))
}
