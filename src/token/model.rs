//! A tokenizer's definition, apart from any engine.

use std::sync::Arc;

use super::fallback::Pieces;
use super::{Mode, Settings, Vocabulary};
use crate::error::Result;
use crate::motif::{self, Background, Library, MAX_COLUMNS, Motif, Threshold};

pub struct Model {
    pub mode: Mode,
    pub threshold: Threshold,
    pub background: Background,
    pub pieces: Pieces,
    pub library: Arc<Library>,
    pub vocabulary: Arc<Vocabulary>,
    /// The token of each motif.
    pub motif_ids: Vec<u32>,
    /// What the user should know about the motif files.
    file_warnings: Vec<String>,
}

impl Model {
    pub fn new(settings: &Settings) -> Result<Self> {
        let Settings { mode, threshold, background, .. } = *settings;
        threshold.check()?;
        let pieces = Pieces::new(&settings.fallback)?;
        let mut file_warnings = Vec::new();
        let counts = match settings.motifs.is_empty() {
            true => motif::built_in(),
            false => motif::read_counts(&settings.motifs, &mut file_warnings)?,
        };
        let library = Library::calibrate(&counts, background, threshold)?;
        Ok(Self { file_warnings, ..Self::from_parts(mode, threshold, background, pieces, library) })
    }

    pub fn from_parts(
        mode: Mode,
        threshold: Threshold,
        background: Background,
        pieces: Pieces,
        library: Library,
    ) -> Self {
        let mut vocabulary = Vocabulary::new(pieces.spellings());
        let add =
            |motif: &Motif| vocabulary.add_motif(format!("<TF:{}>", motif.name), &motif.accession);
        let motif_ids = library.motifs().iter().map(add).collect();
        let (library, vocabulary) = (Arc::new(library), Arc::new(vocabulary));
        Self {
            mode,
            threshold,
            background,
            pieces,
            library,
            vocabulary,
            motif_ids,
            file_warnings: Vec::new(),
        }
    }

    /// How many bases after a start can decide its token.
    pub fn lookahead(&self) -> usize {
        MAX_COLUMNS.max(self.pieces.longest()) - 1
    }

    /// Renamed accessions, and matrices that can never match.
    pub fn warnings(&self) -> Vec<String> {
        let motifs = self.library.motifs();
        let report = |idle: &dyn Fn(&Motif) -> bool, why: &str| {
            let names: Vec<_> = motifs
                .iter()
                .filter(|m| idle(m))
                .map(|m| format!("{} {}", m.accession, m.name))
                .collect();
            let (shown, more) = if names.len() > 3 { (3, ", ...") } else { (names.len(), "") };
            let (count, total, shown) = (names.len(), motifs.len(), names[..shown].join(", "));
            (count > 0).then(|| {
                format!("{count} of {total} matrices {why}, and never match ({shown}{more})")
            })
        };
        let mut warnings = self.file_warnings.clone();
        warnings.extend(report(&|m| m.len() == 0, "are trimmed to nothing"));
        warnings
            .extend(report(&|m| m.len() > 0 && m.tail.is_empty(), "are too short to reach alpha"));
        warnings
    }
}
