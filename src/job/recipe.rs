//! The tokenizer's flags, which Python takes as keywords too. Some stand for others, or name a file to
//! read, so a [`Recipe`] is checked and worked out into [`Settings`].

use std::path::{Path, PathBuf};

use clap::Args;
use serde::Deserialize;

use crate::error::{Result, refuse};
use crate::message::{Choice, Named, message};
use crate::motif::{Background, Matrix, MatrixRows, Pseudocount, ShortMotifs, Strands, Threshold};
use crate::run::Runtime;
use crate::token::{Fallback, FallbackKind, Mode, MotifLayer, Preset, Settings, Variant};

#[derive(Clone, Default, Args, Deserialize)]
pub struct Recipe {
    #[command(flatten)]
    #[serde(flatten)]
    pub motifs: MotifRecipe,
    #[command(flatten)]
    #[serde(flatten)]
    pub pieces: PieceRecipe,
    /// How tokens cover a sequence [default: overlap]
    #[arg(long, conflicts_with = "saved")]
    pub mode: Option<Mode>,
    /// Motifs from memory.
    #[arg(skip)]
    #[serde(skip)]
    pub matrices: Vec<Matrix>,
}

/// The part of a recipe that decides hits and their ids.
#[derive(Clone, Args)]
pub struct ScanRecipe {
    #[command(flatten)]
    motifs: MotifRecipe,
    #[command(flatten)]
    pieces: PieceRecipe,
}

impl From<ScanRecipe> for Recipe {
    fn from(ScanRecipe { motifs, pieces }: ScanRecipe) -> Self {
        Self { motifs, pieces, ..Self::default() }
    }
}

impl From<MotifRecipe> for Recipe {
    fn from(motifs: MotifRecipe) -> Self {
        Self { motifs, ..Self::default() }
    }
}

/// The part of a recipe that decides hits.
#[derive(Clone, Default, Args, Deserialize)]
#[serde(default)]
pub struct MotifRecipe {
    /// A JASPAR, MEME, TRANSFAC, HOMER, HOCOMOCO, CIS-BP, ENCODE or UniPROBE file, or the built-in
    /// jaspar:NAME, for plants, insects, fungi, nematodes or urochordates; repeat for several [default: jaspar:vertebrates]
    #[arg(long, value_name = "FILE")]
    motifs: Vec<PathBuf>,
    /// A motif whose hits are the words that IUPAC letters allow, as in Ebox=CANNTG; several may have commas between
    #[arg(long, value_name = "NAME=WORD")]
    consensus: Vec<String>,
    /// Use only the motifs with these names, accessions or groups, as in CTCF,MA0080,'GATA*'
    #[arg(long, value_name = "LIST")]
    select: Vec<String>,
    /// Groups that stand in for the TFs' names: `similar` clusters the motifs, and a file has two columns,
    /// an accession or a name and its group
    #[arg(long, value_name = "similar|FILE")]
    groups: Option<PathBuf>,
    /// What the rows of a bare 4 by 4 matrix are, where its file does not show that
    #[arg(long, value_name = "ROWS", hide_short_help = true)]
    pub matrix_rows: Option<MatrixRows>,
    /// Read matrices as another scanner does; other flags override it
    #[arg(long)]
    preset: Option<Preset>,
    /// The largest p-value of a hit [default: 1e-4]
    #[arg(long, visible_alias = "thresh", value_name = "P", allow_hyphen_values = true)]
    alpha: Option<f64>,
    /// In place of --alpha: a hit scores at least this share of the way from worst to best
    #[arg(long, value_name = "F", allow_hyphen_values = true)]
    relative_score: Option<f64>,
    /// Four numbers for A,C,G,T; `uniform`; a MEME background file; or a genome to count
    /// [default: 0.295,0.205,0.205,0.295]
    #[arg(long, visible_alias = "bfile", value_name = "B", allow_hyphen_values = true)]
    pub background: Option<String>,
    /// Trim the columns at a matrix's ends in which no base reaches this probability; 0 keeps all
    /// [default: 0.4]
    #[arg(long, value_name = "F", allow_hyphen_values = true)]
    trim: Option<f64>,
    /// Add this to each of a matrix's counts [default: 0.01]
    #[arg(long, value_name = "C", allow_hyphen_values = true)]
    pseudocount: Option<f64>,
    /// The strands to scan [default: both, or + for RNA and where a MEME file says so]
    #[arg(long)]
    strand: Option<Strands>,
    /// FIMO's name for --strand +
    #[arg(long, conflicts_with = "strand", hide_short_help = true)]
    #[serde(skip)]
    norc: bool,
    /// What becomes of a matrix that is too short to reach alpha [default: never, but best in `effects` and
    /// `enrich` at the default alpha]
    #[arg(long, value_name = "RULE")]
    short_motifs: Option<ShortMotifs>,
    /// The motif tokens, or a control in their place [default: real]
    #[arg(long, value_name = "LAYER")]
    motif_layer: Option<MotifLayer>,
    /// Decides the shuffled layer [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
}

/// The part of a recipe that decides the rest of the vocabulary.
#[derive(Clone, Default, Args, Deserialize)]
#[command(next_help_heading = "Fallback and mode")]
#[group(conflicts_with = "saved")]
pub struct PieceRecipe {
    /// One of the paper's twelve tokenizers: motif- or shuffled-, then k6- or bpe-, then ov or no;
    /// or nucleotide, k6-ov, k6-no or bpe-no, which have no motifs
    #[arg(long, value_name = "NAME")]
    variant: Option<String>,
    /// The tokens for bases that no motif takes [default: kmer, or bpe with --bpe]
    #[arg(long)]
    pub fallback: Option<FallbackKind>,
    /// The length of the k-mers, from 1 to 10 [default: 6]
    #[arg(long)]
    k: Option<usize>,
    /// A Hugging Face tokenizer.json with a BPE model
    #[arg(long, value_name = "FILE")]
    pub bpe: Option<PathBuf>,
}

/// Reads `NAME=WORD`, or a word that is its own name.
fn consensus(text: &str) -> Result<Matrix> {
    let (name, word) = text.rsplit_once('=').unwrap_or((text, text));
    Matrix::consensus(name.trim(), word.trim())
}

/// Gives an option the value that a variant stands for.
fn imply<T: PartialEq>(
    name: &'static str,
    given: &mut Option<T>,
    implied: Option<T>,
) -> Result<()> {
    if given.is_some() && *given != implied {
        return refuse(message!("{} contradicts the variant", Named(name)));
    }
    *given = implied;
    Ok(())
}

impl Recipe {
    /// Fills in the options that the variant stands for.
    pub(super) fn expanded(mut self) -> Result<Self> {
        let Some(name) = self.pieces.variant.take() else { return Ok(self) };
        let Variant { motif_layer, fallback, k, mode } = name.parse()?;
        imply("motif_layer", &mut self.motifs.motif_layer, Some(motif_layer))?;
        imply("fallback", &mut self.pieces.fallback, Some(fallback))?;
        imply("k", &mut self.pieces.k, k)?;
        imply("mode", &mut self.mode, Some(mode))?;
        // So that one command line serves all twelve.
        self.pieces.bpe.take_if(|_| fallback != FallbackKind::Bpe);
        Ok(self)
    }

    /// A genome that is given as the background is counted here.
    pub fn settings(self, runtime: &Runtime) -> Result<Settings> {
        let Self { motifs: recipe, pieces, mode, matrices: from_memory } = self.expanded()?;
        let fallback = pieces.checked_fallback()?;
        let preset = recipe.preset.map_or_else(Settings::default, Settings::preset);
        let threshold = recipe.threshold()?.unwrap_or(preset.threshold);
        let words = recipe.consensus.iter().flat_map(|list| list.split(','));
        let mut matrices: Vec<Matrix> = words.map(consensus).collect::<Result<_>>()?;
        matrices.extend(from_memory);
        let (background, background_file) = recipe.read_background(runtime)?;
        let strands = if recipe.norc { Some(Strands::Forward) } else { recipe.strand };
        Ok(Settings {
            motifs: recipe.motifs,
            matrices,
            groups: recipe.groups,
            select: recipe.select,
            matrix_rows: recipe.matrix_rows,
            threshold,
            background: background.unwrap_or(preset.background),
            background_file,
            trim: recipe.trim.unwrap_or(preset.trim),
            pseudocount: recipe.pseudocount.map_or(preset.pseudocount, Pseudocount::EachCell),
            strands: strands.unwrap_or(preset.strands),
            short_motifs: recipe.short_motifs.unwrap_or(preset.short_motifs),
            mode: mode.unwrap_or_default(),
            fallback,
            motif_layer: recipe.motif_layer.unwrap_or_default(),
            seed: recipe.seed.unwrap_or_default(),
        })
    }
}

impl PieceRecipe {
    fn checked_fallback(&self) -> Result<Fallback> {
        let only_with = |name, fallback| {
            refuse(message!("{} goes only with {}", Named(name), Choice("fallback", fallback)))
        };
        match (self.fallback, self.k, &self.bpe) {
            (None | Some(FallbackKind::Kmer), k, None) => {
                Ok(Fallback::Kmer(k.unwrap_or(Settings::K)))
            }
            (Some(FallbackKind::Nucleotide), None, None) => Ok(Fallback::Nucleotide),
            (None | Some(FallbackKind::Bpe), None, Some(path)) => Ok(Fallback::Bpe(path.clone())),
            (Some(FallbackKind::Bpe), None, None) => refuse(message!(
                "the BPE fallback needs {}; `motiftok train-bpe` makes one",
                Choice("bpe", "tokenizer.json")
            )),
            (_, Some(_), _) => only_with("k", "kmer"),
            (_, None, Some(_)) => only_with("bpe", "bpe"),
        }
    }
}

impl MotifRecipe {
    fn threshold(&self) -> Result<Option<Threshold>> {
        let threshold = match (self.alpha, self.relative_score) {
            (None, None) => return Ok(None),
            (Some(alpha), None) => Threshold::Alpha(alpha),
            (None, Some(fraction)) => Threshold::RelativeScore(fraction),
            _ => {
                return refuse(message!(
                    "give {} or {}, not both",
                    Named("alpha"),
                    Named("relative_score")
                ));
            }
        };
        threshold.check()?;
        Ok(Some(threshold))
    }

    /// The background if one is given, and the file that it comes from, if it does.
    fn read_background(&self, runtime: &Runtime) -> Result<(Option<Background>, Option<PathBuf>)> {
        let Some(text) = &self.background else { return Ok((None, None)) };
        let path = Path::new(text);
        match text.parse() {
            Err(_) if path.exists() => {
                Ok((Some(Background::read(path, runtime)?), Some(path.into())))
            }
            parsed => Ok((Some(parsed?), None)),
        }
    }
}
