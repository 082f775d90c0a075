//! Masking by bases. docs/tokens.md defines the draws, which never change.

use std::ops::Range;

use super::Encoding;
use super::vocabulary::{FIRST_BASE, MASK};
use crate::error::{Result, refuse};
use crate::random::SplitMix64;

/// The label of a token that is left out of the loss.
pub const IGNORED: i64 = -100;

/// What a model is asked to predict where bases are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Predict {
    /// Every token whose span holds a chosen base. Which tokens those are depends on the bases.
    #[default]
    Tokens,
    /// The bases themselves. The sequence is tokenized as if they were unknown, so the input
    /// depends on the visible bases alone.
    Bases,
}

/// Chooses tiles of bases, and masks those bases or the tokens over them. Start from
/// [`Masking::default`] and change fields.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Masking {
    /// The bases in a tile; by default 10.
    pub tile: u32,
    /// The chance that a tile is chosen; by default 0.15.
    pub probability: f64,
    /// The share of masked tokens that keep their id. Above zero, chosen bases can be seen.
    pub keep: f64,
    /// The share of masked tokens that get a random id.
    pub randomize: f64,
    /// With the epoch and the sequence's index, this decides every draw.
    pub seed: u64,
    /// By default tokens. To predict bases, use [`encode_masked`](crate::Tokenizer::encode_masked).
    pub predict: Predict,
}

impl Default for Masking {
    fn default() -> Self {
        Self {
            tile: 10,
            probability: 0.15,
            keep: 0.0,
            randomize: 0.0,
            seed: 0,
            predict: Predict::Tokens,
        }
    }
}

/// A masked language model's input and target.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Masked {
    /// The ids, with `[MASK]` in place of those that are masked.
    pub input_ids: Vec<u32>,
    /// The id of each masked token, and -100 for the others.
    pub labels: Vec<i64>,
}

impl Masked {
    /// The share of the tokens that are masked. In overlap mode it is well above that of the bases.
    pub fn share(&self) -> f64 {
        self.labels.iter().filter(|&&label| label != IGNORED).count() as f64
            / self.labels.len().max(1) as f64
    }
}

impl Masking {
    /// Masks the tokens of the sequence with this `index`.
    pub fn apply(&self, encoding: &Encoding, epoch: u64, index: u64) -> Result<Masked> {
        if self.predict == Predict::Bases {
            return refuse(
                "bases are masked before they are tokenized; use Tokenizer::encode_masked",
            );
        }
        let mut draws = self.rule(epoch, encoding.vocabulary().tokens.len())?.draws(index);
        let part = encoding.part().unplaced();
        let mask =
            |((id, span), i): ((u32, Range<u64>), u64)| draws.mask(id, span.start, span.end, i);
        let (input_ids, labels) = part.spans(encoding.vocabulary()).zip(0..).map(mask).unzip();
        Ok(Masked { input_ids, labels })
    }

    /// Whether each of a sequence's first `bases` is chosen. That is the same for every tokenizer.
    pub fn chosen(&self, epoch: u64, index: u64, bases: u64) -> Result<Vec<bool>> {
        let mut draws = self.rule(epoch, FIRST_BASE as usize)?.draws(index);
        Ok((0..bases).map(|base| draws.touches(base, base + 1)).collect())
    }

    pub(crate) fn rule(&self, epoch: u64, vocabulary: usize) -> Result<Rule> {
        let Self { tile, probability, keep, randomize, seed, predict } = *self;
        let shares = [probability, keep, randomize, keep + randomize];
        if tile == 0 || !shares.iter().all(|share| (0.0..=1.0).contains(share)) {
            return refuse(
                "masking needs a tile of at least one base, and probability, keep, randomize and \
                 keep + randomize from 0 to 1",
            );
        }
        if predict == Predict::Bases && keep + randomize > 0.0 {
            return refuse(
                "masking that predicts bases shows only [MASK], so keep and randomize must be 0",
            );
        }
        let threshold = |chance: f64| (chance * 2f64.powi(32)) as u64;
        let ordinary = (vocabulary as u64).saturating_sub(FIRST_BASE.into());
        Ok(Rule {
            key: SplitMix64::draw(seed, epoch),
            tile: tile.into(),
            chosen: threshold(probability),
            kept: threshold(keep),
            kept_or_random: threshold(keep + randomize),
            ordinary,
            hides_bases: (predict == Predict::Bases).into(),
        })
    }
}

/// One epoch's masking in whole numbers, as kernels/rows.cuh takes it too. A chance is scaled by
/// 2^32, and an event happens if the high half of its draw is below that.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Rule {
    key: u64,
    tile: u64,
    chosen: u64,
    kept: u64,
    kept_or_random: u64,
    /// The number of ids that are not special.
    ordinary: u64,
    /// 1 if the chosen bases are hidden from the tokenizer, and 0 if tokens are masked afterwards.
    hides_bases: u64,
}

impl Rule {
    pub fn hides_bases(self) -> bool {
        self.hides_bases == 1
    }

    pub fn draws(self, index: u64) -> Draws {
        let sequence = SplitMix64::draw(self.key, index);
        let [phase, tiles, tokens] = [0, 1, 2].map(|stream| SplitMix64::draw(sequence, stream));
        let phase = scale(high_half(phase), self.tile);
        Draws { rule: self, phase, tiles, tokens, cursor: Cursor::default() }
    }
}

fn high_half(draw: u64) -> u32 {
    (draw >> 32) as u32
}

/// Turns 32 random bits into a number in `0..bound`.
fn scale(random: u32, bound: u64) -> u64 {
    (u64::from(random) * bound) >> 32
}

/// The masking of one sequence.
pub struct Draws {
    rule: Rule,
    /// How far the tiles are shifted, so that their edges differ between sequences and epochs.
    phase: u64,
    /// The keys of the draws for each tile, and for each token.
    tiles: u64,
    tokens: u64,
    cursor: Cursor,
}

/// The last tile that was drawn. Tokens mostly come in the order of their starts, so going on from
/// here draws each tile only once. Its bases are counted with the phase added.
#[derive(Default)]
struct Cursor {
    tile: u64,
    bases: Range<u64>,
    is_chosen: bool,
    /// No base is chosen from here up to the tile.
    clear_from: u64,
}

impl Draws {
    /// The bases of each chosen tile, among a sequence's first `bases`.
    pub fn chosen_tiles(self, bases: usize) -> impl Iterator<Item = Range<usize>> {
        let Self { rule, phase, .. } = self;
        let first_base =
            move |tile: u64| bases.min((tile * rule.tile).saturating_sub(phase) as usize);
        let tiles = 0..(bases as u64 + phase).div_ceil(rule.tile);
        tiles
            .filter(move |&tile| self.is_chosen(tile))
            .map(move |tile| first_base(tile)..first_base(tile + 1))
    }

    /// Whether any base from `start` up to `end` lies in a chosen tile.
    #[inline]
    fn touches(&mut self, start: u64, end: u64) -> bool {
        let start = start + self.phase;
        let end = end + self.phase;
        if !(self.cursor.clear_from..self.cursor.bases.end).contains(&start) {
            self.move_to(start / self.rule.tile);
            self.cursor.clear_from = self.cursor.bases.start;
        }
        while !self.cursor.is_chosen && self.cursor.bases.end < end {
            self.move_to(self.cursor.tile + 1);
        }
        self.cursor.is_chosen && self.cursor.bases.start < end && start < end
    }

    #[inline]
    fn move_to(&mut self, tile: u64) {
        let first_base = tile * self.rule.tile;
        self.cursor.tile = tile;
        self.cursor.bases = first_base..first_base + self.rule.tile;
        self.cursor.is_chosen = self.is_chosen(tile);
    }

    #[inline]
    fn is_chosen(&self, tile: u64) -> bool {
        u64::from(high_half(SplitMix64::draw(self.tiles, tile))) < self.rule.chosen
    }

    /// The input id and the label of the token with this `index` in its sequence.
    #[inline]
    pub fn mask(&mut self, id: u32, start: u64, end: u64, index: u64) -> (u32, i64) {
        if id < FIRST_BASE || !self.touches(start, end) {
            return (id, IGNORED);
        }
        let draw = SplitMix64::draw(self.tokens, index);
        let low_half = draw as u32;
        let shown = match u64::from(high_half(draw)) {
            high if high < self.rule.kept => id,
            high if high < self.rule.kept_or_random => {
                FIRST_BASE + scale(low_half, self.rule.ordinary) as u32
            }
            _ => MASK,
        };
        (shown, id.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{letters, model, random_codes, random_counts};
    use crate::{Mode, Runtime, Tokenizer};

    #[test]
    fn a_token_is_masked_exactly_when_its_span_holds_a_chosen_base() {
        for seed in 0..40 {
            let random = &mut SplitMix64::new(seed);
            let mode = [Mode::Overlap, Mode::NonOverlap][random.below(2)];
            let model = model(&random_counts(random), 1e-2, mode, 1 + random.below(6));
            let text = letters(&random_codes(random, &model.library, 700));
            let runtime = Runtime { device: crate::Device::Cpu, ..Runtime::default() };
            let encoding = Tokenizer::start(model, &runtime).unwrap().encode(text).unwrap();
            let masking = Masking { tile: 1 + random.below(20) as u32, seed, ..Masking::default() };
            let masked = masking.apply(&encoding, 3, 5).unwrap();
            let chosen = masking.chosen(3, 5, 700).unwrap();
            for (i, token) in encoding.tokens().enumerate() {
                let hidden = token.text != "[UNK]"
                    && chosen[token.start as usize..token.end as usize].contains(&true);
                let expected = if hidden { (MASK, token.id.into()) } else { (token.id, IGNORED) };
                assert_eq!((masked.input_ids[i], masked.labels[i]), expected, "seed {seed}");
            }
        }
    }

    #[test]
    fn spans_in_any_order_touch_the_tiles_that_their_draws_choose() {
        for seed in 0..40 {
            let mut random = SplitMix64::new(seed);
            let tile = 1 + random.below(20) as u32;
            let probability = [0.0, 0.15, 0.6, 1.0][random.below(4)];
            let masking = Masking { tile, probability, seed, ..Masking::default() };
            let mut draws = masking.rule(0, 100).unwrap().draws(0);
            for _ in 0..500 {
                let start = random.below(150) as u64;
                let end = start + random.below(30) as u64;
                let tile_of = |base: u64| (base + draws.phase) / u64::from(tile);
                let expected = (start..end).any(|base| draws.is_chosen(tile_of(base)));
                assert_eq!(draws.touches(start, end), expected, "seed {seed}");
            }
        }
    }

    #[test]
    fn the_draws_give_their_pinned_result() {
        let chosen = Masking { seed: 42, ..Masking::default() }.chosen(1, 2, 200).unwrap();
        let edges: Vec<usize> = (1..200).filter(|&base| chosen[base] != chosen[base - 1]).collect();
        assert_eq!((chosen[0], edges), (false, vec![49, 59, 99, 109, 179, 189]));
    }

    #[test]
    fn the_shares_come_out_as_asked() {
        let masking = Masking { keep: 0.1, randomize: 0.2, ..Masking::default() };
        let mut draws = masking.rule(0, 1 << 20).unwrap().draws(0);
        let mut counts = [0.0f64; 4];
        for base in 0..1_000_000 {
            let kind = match draws.mask(9, base, base + 1, base) {
                (_, IGNORED) => 0,
                (9, _) => 1,
                (MASK, _) => 2,
                _ => 3,
            };
            counts[kind] += 1e-6;
        }
        for (count, expected) in counts.into_iter().zip([0.85, 0.015, 0.105, 0.03]) {
            assert!((count / expected - 1.0).abs() < 0.03, "{counts:?}");
        }
        assert!(Masking { randomize: 0.95, ..masking }.chosen(0, 0, 1).is_err());
    }
}
