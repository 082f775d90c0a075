//! Base frequencies under the null model.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::dna;
use crate::error::{Error, Result, refuse};
use crate::input::text;

/// The frequencies of A, C, G and T that matches are judged against.
///
/// They are made the same on both strands. Only a matrix that is scanned on one strand gets the
/// shares as they were given.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "Saved", into = "Saved")]
pub struct Background {
    frequencies: [f64; 4],
    as_given: [f64; 4],
    /// Whether it is the default, which nobody chose for this input.
    pub(crate) is_assumed: bool,
}

impl Background {
    /// With this floor, the chance of a 64-base word does not underflow an `f64`.
    const RAREST: f64 = 1e-4;

    /// Scales the shares of A, C, G and T to a sum of one, and averages A with T, and C with G.
    pub fn new(shares: [f64; 4]) -> Result<Self> {
        let [a, c, g, t] = shares;
        let total = 2.0 * (a + c + g + t);
        // A and T are the weak bases, and C and G the strong ones.
        let weak = (a + t) / total;
        let strong = (c + g) / total;
        if shares.iter().all(|&share| share >= 0.0)
            && weak >= Self::RAREST
            && strong >= Self::RAREST
        {
            let as_given = shares.map(|share| share / (a + c + g + t));
            let frequencies = [weak, strong, strong, weak];
            return Ok(Self { frequencies, as_given, is_assumed: false });
        }
        Err(Self::unusable(shares))
    }

    fn unusable([a, c, g, t]: [f64; 4]) -> Error {
        Error::setting(format!(
            "the background {a},{c},{g},{t} is unusable: no share may be negative, and each base \
             needs a frequency of at least {}",
            Self::RAREST
        ))
    }

    /// The shares as they were given, with no averaging.
    pub(crate) fn on_one_strand(self) -> Result<Self> {
        if self.as_given.iter().any(|&share| share < Self::RAREST) {
            return Err(Self::unusable(self.as_given));
        }
        Ok(Self { frequencies: self.as_given, ..self })
    }

    /// The frequencies for a matrix on one strand, or on both. For both, A is averaged with T and C
    /// with G, which changes no bit of frequencies that are so already.
    pub(crate) fn for_strands(self, one_strand: bool) -> [f64; 4] {
        let [a, c, g, t] = self.frequencies;
        let weak = (a + t) / 2.0;
        let strong = (c + g) / 2.0;
        if one_strand { self.frequencies } else { [weak, strong, strong, weak] }
    }

    /// From the numbers of A, C, G and T. An error names `origin` as where they were counted.
    pub(crate) fn from_counts(counts: [u64; 4], origin: &str) -> Result<Self> {
        Self::new(counts.map(|count| count as f64))
            .map_err(|error| Error::input(format!("{origin}: {error}")))
    }

    /// The shares of the bases that were counted, however rare one is. It serves to judge words that occur
    /// among those bases, and not to make weights.
    pub(super) fn observed(counts: [u64; 4]) -> Self {
        let total = counts.iter().sum::<u64>().max(1) as f64;
        let frequencies = counts.map(|count| count as f64 / total);
        Self { frequencies, as_given: frequencies, is_assumed: false }
    }

    /// Reads the single letters of a MEME background file. The frequencies of longer words are
    /// ignored.
    pub(crate) fn read_meme(path: &Path) -> Result<Self> {
        let text = text::read(path)?;
        let label = path.display();
        let mut shares = [None; 4];
        for (number, line) in text::lines(&text) {
            let fault = |cause: String| Error::at_line(&label, number, cause);
            let words: Vec<&str> =
                line.split('#').next().unwrap_or_default().split_whitespace().collect();
            for pair in words.chunks(2) {
                let (word, share) = match pair {
                    [word, share]
                        if word.bytes().all(|letter| dna::code(letter) < dna::UNKNOWN) =>
                    {
                        (word, share.parse::<f64>().ok())
                    }
                    _ => (&pair[0], None),
                };
                let share = share.ok_or_else(|| {
                    fault(format!(
                        "expected bases and their frequency, as in 'A 0.295', but found '{}'",
                        text::excerpt(line)
                    ))
                })?;
                if word.len() == 1
                    && shares[usize::from(dna::code(word.as_bytes()[0]))].replace(share).is_some()
                {
                    return Err(fault(format!("a second frequency for {word}")));
                }
            }
        }
        let [Some(a), Some(c), Some(g), Some(t)] = shares else {
            return Err(Error::input(format!(
                "{label}: a background needs the frequencies of A, C, G and T"
            )));
        };
        Self::new([a, c, g, t]).map_err(|error| Error::input(format!("{label}: {error}")))
    }

    /// A quarter for each base.
    pub fn uniform() -> Self {
        Saved([0.25; 4]).into()
    }

    /// The frequencies of A, C, G and T.
    pub fn frequencies(&self) -> [f64; 4] {
        self.frequencies
    }
}

/// A background as files hold it.
#[derive(Serialize, Deserialize)]
struct Saved([f64; 4]);

impl From<Saved> for Background {
    fn from(Saved(frequencies): Saved) -> Self {
        // If the default's numbers were asked for, the file says that elsewhere.
        let is_assumed = frequencies == Self::default().frequencies;
        Self { frequencies, as_given: frequencies, is_assumed }
    }
}

impl From<Background> for Saved {
    fn from(background: Background) -> Self {
        Self(background.frequencies)
    }
}

impl PartialEq for Background {
    fn eq(&self, other: &Self) -> bool {
        self.frequencies == other.frequencies
    }
}

impl Default for Background {
    /// A = T = 0.295 and C = G = 0.205, near the human and mouse genomes.
    fn default() -> Self {
        let human = Self::new([0.295, 0.205, 0.205, 0.295]).expect("the default shares are valid");
        Self { is_assumed: true, ..human }
    }
}

impl fmt::Display for Background {
    /// Four numbers, rounded.
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [a, c, g, t] = self.frequencies;
        write!(formatter, "{a:.4},{c:.4},{g:.4},{t:.4}")
    }
}

impl FromStr for Background {
    type Err = Error;

    /// Reads `uniform`, or four numbers for A, C, G and T.
    fn from_str(text: &str) -> Result<Self> {
        // FIMO spells it `--uniform--`.
        if text.trim().trim_matches('-').eq_ignore_ascii_case("uniform") {
            return Ok(Self::uniform());
        }
        let words = text.split([',', ' ']).filter(|word| !word.is_empty());
        let shares: Option<Vec<f64>> = words.map(|word| word.parse().ok()).collect();
        match shares.and_then(|shares| shares.try_into().ok()) {
            Some(shares) => Self::new(shares),
            None => refuse(format!(
                "the background '{text}' is not `uniform`, four numbers for A,C,G,T, or a file"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_scaled_and_made_symmetric() {
        let background: Background = "4, 1,1,2".parse().unwrap();
        assert_eq!(background.frequencies(), [0.375, 0.125, 0.125, 0.375]);
        assert_eq!(background.for_strands(false), background.frequencies());
        assert_eq!(background.on_one_strand().unwrap().frequencies(), [0.5, 0.125, 0.125, 0.25]);
    }

    #[test]
    fn unusable_shares_are_refused() {
        for text in ["1,0,0,1", "1,1,1", "nan,1,1,1", "inf,1,1,1", "-1,1,1,3", "0,0,0,0", "human"] {
            assert!(text.parse::<Background>().is_err(), "{text}");
        }
    }
}
