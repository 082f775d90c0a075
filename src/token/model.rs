//! A tokenizer's definition, apart from any engine.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fallback::Pieces;
use super::{Mode, MotifLayer, Settings, Vocabulary};
use crate::error::Result;
use crate::message::{Message, Spelling};
use crate::motif::{
    self, Background, Collection, Library, MAX_COLUMNS, Matrix, Motif, ShortMotifs, Threshold,
};

/// The settings that a model keeps as they were given.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Choices {
    pub mode: Mode,
    pub threshold: Threshold,
    /// As given if any motif is for one strand. [`Motif::frequencies`] says what each is judged against.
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
    /// What the user should know about the motifs. A saved model has none: they were given when it
    /// was built.
    warnings: Vec<Message>,
    /// As it was given. A saved model has `Never` or the default, since `Best` shows in its motifs.
    pub(super) short_motifs: ShortMotifs,
    /// Whether it was [`loosened`](Self::loosened), and so has hits that its `choices` do not allow.
    is_loosened: bool,
    /// The files that it was made from, which no output of its jobs may replace.
    pub files: Vec<PathBuf>,
}

impl Model {
    pub fn new(settings: &Settings) -> Result<Self> {
        Self::with_pieces(settings, Pieces::new(&settings.fallback)?)
    }

    /// A model whose fallback is given, in place of the one in `settings`.
    pub fn with_pieces(settings: &Settings, pieces: Pieces) -> Result<Self> {
        let Settings { mode, threshold, motif_layer, short_motifs, .. } = *settings;
        let mut calibration = settings.calibration();
        calibration.check()?;
        settings.check_lists()?;
        let seed = if motif_layer == MotifLayer::Shuffled { settings.seed } else { 0 };
        let (matrices, mut warnings) = match motif_layer {
            MotifLayer::None => Default::default(),
            _ => choose_matrices(settings)?,
        };
        if matrices.iter().any(|counts| calibration.is_one_strand(counts)) {
            calibration.background = calibration.background.on_one_strand()?;
        }
        let library = Library::calibrate(&matrices, calibration)?;
        // That a few of the built-in matrices never match is no news, unless they were asked for.
        let chosen = !settings.uses_built_in_motifs() || !settings.select.is_empty();
        let matching = library.motifs().iter().filter(|motif| motif.can_match()).count();
        if chosen || 2 * matching < library.motifs().len() {
            warnings.extend(motif::never_matching(library.motifs()));
        }
        let background = calibration.background;
        let choices = Choices { mode, threshold, background, motif_layer, seed };
        let model = Self { warnings, short_motifs, ..Self::from_parts(choices, pieces, library) };
        Ok(model.made_from(settings.files()))
    }

    /// The paths are kept whole, since a program may change its folder later.
    pub fn made_from(self, files: Vec<PathBuf>) -> Self {
        let whole = |file: PathBuf| std::path::absolute(&file).unwrap_or(file);
        Self { files: files.into_iter().map(whole).collect(), ..self }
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
        let library = Arc::new(library);
        let vocabulary = Arc::new(vocabulary);
        Self {
            choices,
            pieces,
            library,
            vocabulary,
            motif_ids,
            warnings: Vec::new(),
            short_motifs: ShortMotifs::default(),
            is_loosened: false,
            files: Vec::new(),
        }
    }

    /// A model in which each matrix that cannot reach the default alpha hits with its best words. It serves
    /// only to scan. There is none if no matrix gains by that, or if the settings ask for something else.
    pub fn with_best_words(&self) -> Option<Self> {
        let Choices { threshold, background, .. } = self.choices;
        let has_defaults =
            threshold == Threshold::default() && self.short_motifs == ShortMotifs::default();
        if !has_defaults || !self.library.motifs().iter().any(Motif::is_too_short) {
            return None;
        }
        let mut motifs = self.library.motifs().to_vec();
        for motif in motifs.iter_mut().filter(|motif| motif.is_too_short()) {
            motif.tail = motif.p_values(background, 1);
        }
        Some(self.scanning_for(motifs))
    }

    /// As [`with_best_words`](Self::with_best_words), but with `alpha` in place of the default.
    pub fn loosened(&self, alpha: f64) -> Result<Option<Self>> {
        let Choices { threshold, background, .. } = self.choices;
        if threshold != Threshold::default() || self.is_loosened {
            return Ok(None);
        }
        let motifs = self.library.motifs_at(alpha, background, self.short_motifs)?;
        Ok(Some(Self { is_loosened: true, ..self.scanning_for(motifs) }))
    }

    /// `motifs` are its own, with more scores that pass.
    fn scanning_for(&self, motifs: Vec<Motif>) -> Self {
        let outdated = motif::too_short(self.library.motifs());
        let mut warnings = self.warnings.clone();
        warnings.retain(|warning| Some(warning) != outdated.as_ref());
        let library = Library::new(motifs, self.choices.threshold);
        let model = Self::from_parts(self.choices, Pieces::Kmer(1), library);
        Self { warnings, files: self.files.clone(), ..model }
    }

    /// How many bases after a start can decide its token.
    pub fn lookahead(&self) -> usize {
        MAX_COLUMNS.max(self.pieces.longest()) - 1
    }

    /// One sentence for each kind of thing that is amiss with the motifs.
    pub fn warnings(&self, spelling: Spelling) -> Vec<String> {
        self.warnings.iter().map(|warning| warning.spelled(spelling)).collect()
    }
}

/// The matrices to calibrate, and the warnings about them.
fn choose_matrices(settings: &Settings) -> Result<(Vec<Matrix>, Vec<Message>)> {
    let Settings { motifs, matrix_rows, matrices, select, groups, .. } = settings;
    let calibration = settings.calibration();
    let mut collection = match (motifs.is_empty() && matrices.is_empty(), groups) {
        (true, None) => Collection::built_in_for(select, calibration),
        (true, Some(_)) => Collection::built_in_for(&[], calibration),
        (false, _) => Collection::gather(motifs, *matrix_rows, matrices, calibration)?,
    };
    let mut warnings = Vec::new();
    if let Some(file) = settings.file_of_groups() {
        warnings.extend(collection.group(file)?.into_iter().map(Message::from));
    } else if groups.is_some() {
        collection.group_similar()?;
    }
    if !select.is_empty() {
        collection.select(select)?;
    }
    if settings.motif_layer == MotifLayer::Shuffled {
        collection.shuffle(settings.seed);
    }
    if !settings.uses_built_in_motifs() {
        warnings.extend(collection.warnings());
    }
    Ok((collection.into_matrices()?, warnings))
}
