//! `motiftok inspect`

use std::path::PathBuf;

use clap::Args;

use super::console::{Console, flag, print, print_json};
use super::options::TokenizerOptions;
use crate::error::{Error, Result};
use crate::job::Recipe;
use crate::motif::Threshold;
use crate::output::decimal::p_value_text;
use crate::run::Runtime;
use crate::spelling::spelling;
use crate::store::{Store, Summary, holds_store};
use crate::token::{Description, Model, TOKENIZER_FILES};

/// Describe a tokenizer or a store
#[derive(Args)]
#[command(after_help = "Examples:
  motiftok inspect --alpha 1e-5
  motiftok inspect genome.store --json")]
pub struct InspectCommand {
    /// A store or a saved tokenizer [default: the tokenizer that the flags make]
    #[arg(conflicts_with_all = ["saved", "MotifRecipe", "PieceRecipe", "mode"])]
    path: Option<PathBuf>,
    /// Print JSON in place of text
    #[arg(long)]
    json: bool,
    /// How many of a store's commonest TFs to print as text
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    #[command(flatten)]
    console: Console,
    #[command(flatten)]
    tokenizer: TokenizerOptions<Recipe>,
}

impl InspectCommand {
    pub fn run(self) -> Result<()> {
        let model = match &self.path {
            Some(path) if holds_store(path) => {
                let summary = Store::open(path)?.summary()?;
                return if self.json {
                    print_json(&summary)
                } else {
                    print(self.store_text(&summary))
                };
            }
            Some(path) if path.is_dir() && !path.join(TOKENIZER_FILES[0]).exists() => {
                return Err(Error::input(format!(
                    "{}: not a token store or a tokenizer; those of a corpus are the folders in it",
                    path.display()
                )));
            }
            Some(path) => Model::load(path)?,
            None => self.tokenizer.model(&Runtime::default())?,
        };
        model.warnings(flag).iter().for_each(|warning| self.console.warn(warning));
        let description = model.describe();
        if self.json { print_json(&description) } else { print(tokenizer_text(&description)) }
    }

    fn store_text(&self, summary: &Summary) -> String {
        let mut lines = facts(&[
            ("tokenizer", &summary.tokenizer_hash),
            ("mode", &summary.mode),
            ("sequences", &summary.sequences),
            ("bases", &summary.bases),
            ("tokens", &summary.tokens),
            ("motif tokens", &summary.motif_tokens),
            ("bases per token", &format!("{:.3}", summary.bases_per_token)),
            ("coverage", &format!("{:.3} of the bases lie under a motif token", summary.coverage)),
            (
                "masked share",
                &format!("{:.3} of the tokens, with the paper's masking", summary.masked_share),
            ),
            ("distinct TFs", &summary.tfs.len()),
            (
                "distinct patterns",
                &summary
                    .distinct_patterns
                    .map_or("unknown without --details".into(), |count| count.to_string()),
            ),
        ]);
        lines.push("\nTF\ttokens".into());
        lines.extend(
            summary.tfs.iter().take(self.top).map(|tf| format!("{}\t{}", tf.name, tf.tokens)),
        );
        lines.join("\n")
    }
}

fn facts(facts: &[(&str, &dyn std::fmt::Display)]) -> Vec<String> {
    facts.iter().map(|(name, value)| format!("{name:<19}{value}")).collect()
}

fn tokenizer_text(description: &Description) -> String {
    let Description { matrices, never_occur, .. } = description;
    let idle = matrices.iter().filter(|matrix| matrix.threshold.is_none()).count();
    let stranded = matrices.iter().filter(|matrix| matrix.strands == 1).count();
    let strands = match stranded {
        0 => "both".into(),
        _ => format!("+ for {stranded} of {} matrices", matrices.len()),
    };
    let mut lines = facts(&[
        ("hash", &description.hash),
        ("mode", &description.mode),
        ("fallback", &description.fallback),
        ("motif layer", &spelling(&description.motif_layer)),
        (
            "threshold",
            &match description.threshold {
                Threshold::Alpha(alpha) => format!("p <= {alpha:e}"),
                Threshold::RelativeScore(fraction) => format!("relative score >= {fraction}"),
                Threshold::Own => "each matrix's own".into(),
            },
        ),
        ("background", &description.background),
        ("strands", &strands),
        ("vocabulary", &description.vocabulary_size),
        ("matrices", &format!("{}, of which {idle} never match", matrices.len())),
        (
            "motif tokens",
            &format!("{}, of which {} never occur", description.motif_tokens, never_occur.len()),
        ),
        ("never occur", &never_occur.join(" ")),
    ]);
    lines.push("\naccession\tname\tlength\tthreshold\tbest_score\tbest_p_value".into());
    lines.extend(matrices.iter().map(|matrix| {
        let threshold = matrix.threshold.map_or("never".into(), |score| format!("{score:.2}"));
        format!(
            "{}\t{}\t{}\t{threshold}\t{:.2}\t{}",
            matrix.accession,
            matrix.name,
            matrix.length,
            matrix.best_score,
            p_value_text(matrix.best_p_value)
        )
    }));
    lines.join("\n")
}
