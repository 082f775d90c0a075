//! A tokenizer's definition, apart from any engine.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fallback::Pieces;
use super::{Mode, MotifLayer, Settings, Vocabulary};
use crate::error::Result;
use crate::motif::{self, Background, Library, MAX_COLUMNS, Motif, Threshold};

/// The settings that a model keeps as they were given.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Choices {
    pub mode: Mode,
    pub threshold: Threshold,
    pub background: Background,
    pub motif_layer: MotifLayer,
    /// Zero unless the layer is shuffled.
    pub seed: u64,
}

pub struct Model {
    pub choices: Choices,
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
        Self::with_pieces(settings, Pieces::new(&settings.fallback)?)
    }

    /// A model whose fallback is given, in place of the one in `settings`.
    pub fn with_pieces(settings: &Settings, pieces: Pieces) -> Result<Self> {
        let Settings { mode, threshold, background, motif_layer, .. } = *settings;
        threshold.check()?;
        let (mut seed, mut file_warnings) = (0, Vec::new());
        let mut counts = match motif_layer {
            MotifLayer::None => Vec::new(),
            _ if settings.motifs.is_empty() => motif::built_in(),
            _ => motif::read_counts(&settings.motifs, settings.matrix_rows, &mut file_warnings)?,
        };
        if motif_layer != MotifLayer::None {
            motif::select(&mut counts, &settings.select)?;
        }
        if motif_layer == MotifLayer::Shuffled {
            seed = settings.seed;
            counts.iter_mut().for_each(|counts| counts.shuffle(seed));
        }
        let library = Library::calibrate(&counts, background, threshold)?;
        let choices = Choices { mode, threshold, background, motif_layer, seed };
        Ok(Self { file_warnings, ..Self::from_parts(choices, pieces, library) })
    }

    pub fn from_parts(choices: Choices, pieces: Pieces, library: Library) -> Self {
        let mut vocabulary = Vocabulary::new(pieces.spellings());
        let add = |motif: &Motif| {
            let token = match choices.motif_layer {
                MotifLayer::Generic => "<MOTIF>".into(),
                _ => format!("<TF:{}>", motif.name),
            };
            vocabulary.add_motif(token, &motif.accession)
        };
        let motif_ids = library.motifs().iter().map(add).collect();
        let (library, vocabulary) = (Arc::new(library), Arc::new(vocabulary));
        Self { choices, pieces, library, vocabulary, motif_ids, file_warnings: Vec::new() }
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
                format!("{count} of {total} matrices {why}, and never match ({shown}{more}); `motiftok inspect` lists them")
            })
        };
        let mut warnings = self.file_warnings.clone();
        warnings.extend(report(&|m| m.len() == 0, "are trimmed to nothing"));
        warnings
            .extend(report(&|m| m.len() > 0 && m.tail.is_empty(), "are too short to reach alpha"));
        warnings
    }
}
