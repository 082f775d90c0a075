//! A model as a file: magic, version, checksum, and a bincode payload.
//!
//! The payload holds the integer weights and the p-value tables themselves, so a saved tokenizer
//! gives the same tokens even if calibration should ever change.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use bincode::config::{Config, legacy};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::fallback::Pieces;
use super::{Choices, Model};
use crate::error::{Error, InFile, Result};
use crate::motif::{Background, Library, Motif, ShortMotifs};

/// The files of a saved tokenizer: the model, and its tokens for people to read.
pub const TOKENIZER_FILES: [&str; 2] = ["tokenizer.bin", "vocab.txt"];
pub const MAGIC: &[u8; 8] = b"MOTIFTOK";
const FIRST_VERSION: u32 = 1;
/// This adds a byte for each motif after the payload, which is 1 if the motif is for one strand. It is
/// written only if some motif is, so that other tokenizers keep their bytes and their hash.
const STRANDED_VERSION: u32 = 2;
/// This adds two last bytes, which are 1 for what was asked for by name: that short motifs never match, and
/// a background with the default's numbers. It is written only if either was. They change the defaults of
/// some jobs but no token, so the hash leaves them out.
const INSISTING_VERSION: u32 = 3;
const MAX_BYTES: usize = 1 << 30;

/// Format version 1. bincode stores fields and enum variants by position, so a change to this type or
/// to those inside it needs a new version, unless it only adds a variant at the end.
#[derive(Serialize, Deserialize)]
struct Payload<'a, P> {
    choices: Choices,
    pieces: P,
    motifs: Cow<'a, [Motif]>,
}

fn bincode_config() -> impl Config {
    legacy().with_limit::<MAX_BYTES>()
}

impl Model {
    fn payload(&self) -> Vec<u8> {
        let Self { choices, ref pieces, .. } = *self;
        let payload = Payload { choices, pieces, motifs: self.library.motifs().into() };
        let mut bytes = bincode::serde::encode_to_vec(payload, bincode_config())
            .expect("plain data always encodes");
        if self.is_stranded() {
            bytes.extend(self.library.motifs().iter().map(|motif| u8::from(motif.one_strand)));
        }
        bytes
    }

    fn is_stranded(&self) -> bool {
        self.library.motifs().iter().any(|motif| motif.one_strand)
    }

    /// A hash of all that decides the tokens. It does not depend on how the tokenizer was made.
    pub fn hash(&self) -> String {
        format!("{:032x}", xxh3_128(&self.payload()))
    }

    /// The content of the model file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut rest = self.payload();
        let mut version = if self.is_stranded() { STRANDED_VERSION } else { FIRST_VERSION };
        let background = self.choices.background;
        let insisted = [
            self.short_motifs == ShortMotifs::Never,
            background == Background::default() && !background.is_assumed,
        ];
        if insisted.contains(&true) {
            version = INSISTING_VERSION;
            rest.extend(insisted.map(u8::from));
        }
        let checksum = xxh3_128(&rest).to_le_bytes();
        [&MAGIC[..], &version.to_le_bytes(), &checksum, &rest].concat()
    }

    /// Reads a saved tokenizer, from its folder or its model file.
    pub fn load(given: &Path) -> Result<Self> {
        let path = if given.is_dir() { given.join(TOKENIZER_FILES[0]) } else { given.into() };
        let label = path.display();
        let mut file = File::open(&path).in_file(&label)?;
        let mut bytes = Vec::new();
        // A file of another kind may be huge, so the rest is read only if the magic is right.
        file.by_ref().take(MAGIC.len() as u64).read_to_end(&mut bytes).in_file(&label)?;
        if bytes == MAGIC {
            file.take(MAX_BYTES as u64).read_to_end(&mut bytes).in_file(&label)?;
        }
        let damaged = |cause| Error::damaged(format!("{label}: {cause}"));
        Ok(Self::from_bytes(&bytes).map_err(damaged)?.made_from(vec![given.into()]))
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        let bytes = bytes
            .strip_prefix(MAGIC)
            .ok_or("damaged, or not a tokenizer that `motiftok build` saved")?;
        let damaged = |cause: &str| format!("the tokenizer is damaged ({cause}); build it again");
        let (version, bytes) =
            bytes.split_first_chunk().ok_or_else(|| damaged("it is cut short"))?;
        let version = u32::from_le_bytes(*version);
        if !(FIRST_VERSION..=INSISTING_VERSION).contains(&version) {
            return Err(format!(
                "the tokenizer has format version {version}, and this motiftok reads versions \
                 up to {INSISTING_VERSION}; it is damaged, or needs a later release"
            ));
        }
        let (checksum, bytes) =
            bytes.split_first_chunk().ok_or_else(|| damaged("it is cut short"))?;
        if xxh3_128(bytes) != u128::from_le_bytes(*checksum) {
            return Err(damaged("its checksum does not match"));
        }
        let (bytes, [never_short, chose_background]) = match bytes.split_last_chunk() {
            Some((bytes, last)) if version == INSISTING_VERSION => {
                (bytes, last.map(|flag| flag != 0))
            }
            _ => (bytes, [false; 2]),
        };
        let (payload, length): (Payload<Pieces>, _) =
            bincode::serde::decode_from_slice(bytes, bincode_config())
                .map_err(|error| damaged(&error.to_string()))?;
        let Payload { mut choices, pieces, motifs } = payload;
        choices.background.is_assumed &= !chose_background;
        pieces.check().and_then(|()| Library::check(&motifs)).map_err(|cause| damaged(&cause))?;
        let mut motifs = motifs.into_owned();
        let strand_flags = &bytes[length..];
        let fits = match version {
            FIRST_VERSION => strand_flags.is_empty(),
            STRANDED_VERSION => strand_flags.len() == motifs.len(),
            _ => [0, motifs.len()].contains(&strand_flags.len()),
        };
        if !fits {
            return Err(damaged("its length does not fit its version"));
        }
        for (motif, &flag) in motifs.iter_mut().zip(strand_flags) {
            motif.one_strand = flag != 0;
        }
        let library = Library::new(motifs, choices.threshold);
        let mut model = Self::from_parts(choices, pieces, library);
        if never_short {
            model.short_motifs = ShortMotifs::Never;
        }
        Ok(model)
    }
}
