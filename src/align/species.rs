//! Which species a MAF source belongs to. A source is `species.chromosome`, and either part may hold
//! dots of its own.

use memchr::{memchr, memrchr_iter};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Error, Result};
use crate::input::text;
use crate::message::{Named, message};

struct SpeciesEntry {
    name: String,
    /// The last block that had the species, counted from 1. It is zero if none has.
    last_block: u64,
    /// The first longer name that one of its sources may have meant: `D.yakuba` for `D`.
    longer_name: Option<Vec<u8>>,
    /// Another, which suggests that several species were taken for this one.
    second_longer_name: Option<Vec<u8>>,
}

/// The species met so far, by number. The reference is number 0.
#[derive(Default)]
pub struct Species {
    /// The names that the user gave.
    named: FxHashSet<Vec<u8>>,
    entries: Vec<SpeciesEntry>,
    numbers: FxHashMap<Vec<u8>, usize>,
}

impl Species {
    /// The `named` species may have dots in their names. The `columns` get the numbers from 1 on, and
    /// others follow as they are met.
    pub fn new(reference: &str, named: &[String], columns: &[String]) -> Self {
        let mut species = Self::default();
        species.named.insert(reference.into());
        species.named.extend(named.iter().map(|name| name.clone().into_bytes()));
        species.number(reference);
        for name in columns {
            species.number(name);
        }
        species
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// By number: each name, and whether any block had it.
    pub fn all(&self) -> impl Iterator<Item = (&String, bool)> {
        self.entries.iter().map(|entry| (&entry.name, entry.last_block > 0))
    }

    /// The names that any block had, or else those that none had.
    pub fn names(&self, were_met: bool) -> Vec<&str> {
        self.all().filter(|&(_, met)| met == were_met).map(|(name, _)| &**name).collect()
    }

    /// The number of a source's species, and its chromosome. A source with no dot names both.
    pub fn of<'a>(&mut self, source: &'a [u8]) -> Result<(usize, &'a [u8]), &'static str> {
        let length = memrchr_iter(b'.', source)
            .find(|&dot| self.named.contains(&source[..dot]))
            .or_else(|| accession_length(source))
            .or_else(|| memchr(b'.', source))
            .unwrap_or(source.len());
        let number = match self.numbers.get(&source[..length]) {
            Some(&number) => number,
            None => self.number(text::name(&source[..length])?),
        };
        let Some(chromosome) = source.get(length + 1..) else { return Ok((number, source)) };
        if let Some(more) = leading_name(chromosome) {
            self.entries[number].note_longer_name(&source[..length + 1 + more.len()]);
        }
        Ok((number, chromosome))
    }

    /// Notes that a block has a species, and tells whether this is its first row there.
    pub fn meet(&mut self, number: usize, block: u64) -> bool {
        let entry = &mut self.entries[number];
        let is_first = entry.last_block != block;
        entry.last_block = block;
        is_first
    }

    /// Fails if the name of a species that `is_kept` seems to have been cut at a dot, so that several,
    /// such as `D.yakuba` and `D.erecta`, were read as the one species `D`. A name that the user gave
    /// is not doubted.
    pub fn check_names(&self, is_kept: impl Fn(&String) -> bool) -> Result<()> {
        let guessed =
            self.entries.iter().filter(|entry| !self.named.contains(entry.name.as_bytes()));
        for entry in guessed.filter(|entry| is_kept(&entry.name)) {
            let stem = format!("{}.", entry.name);
            let named = self.named.iter().filter(|name| name.starts_with(stem.as_bytes())).min();
            let second = entry.second_longer_name.as_ref().or(named);
            if let (Some(first), Some(second)) = (&entry.longer_name, second) {
                return Err(Error::Input(message!(
                    "{} and {} may be two species, or both the species {}; list the species in {}",
                    &String::from_utf8_lossy(first),
                    &String::from_utf8_lossy(second),
                    &entry.name,
                    Named("species")
                )));
            }
        }
        Ok(())
    }

    /// The number of a species, which is added if it is new.
    fn number(&mut self, name: &str) -> usize {
        if let Some(&number) = self.numbers.get(name.as_bytes()) {
            return number;
        }
        self.numbers.insert(name.into(), self.count());
        self.entries.push(SpeciesEntry {
            name: name.into(),
            last_block: 0,
            longer_name: None,
            second_longer_name: None,
        });
        self.count() - 1
    }
}

impl SpeciesEntry {
    fn note_longer_name(&mut self, name: &[u8]) {
        if self.longer_name.get_or_insert_with(|| name.into()) != name {
            self.second_longer_name.get_or_insert_with(|| name.into());
        }
    }
}

fn is_number(word: &[u8]) -> bool {
    !word.is_empty() && word.iter().all(u8::is_ascii_digit)
}

/// The length of an assembly accession, such as `GCF_000001405.40`, that begins a source.
fn accession_length(source: &[u8]) -> Option<usize> {
    let rest = source.strip_prefix(b"GCA_").or_else(|| source.strip_prefix(b"GCF_"))?;
    let mut words = rest.split(|&byte| byte == b'.');
    let assembly = words.next().filter(|word| is_number(word))?;
    let version = words.next().filter(|word| is_number(word))?;
    Some("GCA_".len() + assembly.len() + ".".len() + version.len())
}

/// The start of a chromosome's name that may belong to the species instead: `yakuba` in `yakuba.chr1`.
/// A numbered sequence with a version or a range, such as `KI270728.1` or `scaffold_7.1-950`, has none.
fn leading_name(chromosome: &[u8]) -> Option<&[u8]> {
    let dot = memchr(b'.', chromosome)?;
    let word = &chromosome[..dot];
    let is_numbered = word.iter().any(u8::is_ascii_digit);
    let number_follows = chromosome.get(dot + 1).is_some_and(u8::is_ascii_digit);
    (!(is_numbered && number_follows)).then_some(word)
}
