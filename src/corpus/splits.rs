//! The records of one genome that a split takes, for the datasets that read a genome in place.

use super::names::{Chromosome, plain_name};
use super::{Corpus, Split};
use crate::error::{Error, Result};
use crate::input::text::excerpt;

const NAMES_SHOWN: usize = 5;

impl Corpus {
    /// The places, among the names of all of a genome's records, of those in the split with this name.
    pub(crate) fn records_in(&self, split: &str, names: &[String]) -> Result<Vec<usize>> {
        let Some(split) = Split::ALL.into_iter().find(|known| known.name() == split) else {
            return Err(Error::Setting(format!(
                "--split is train, validation or test, not '{}'",
                excerpt(split)
            )));
        };
        self.check_held_out_once()?;
        let genome = names.iter().map(|name| plain_name(name)).collect();
        let records = Vec::from_iter(names.iter().map(|name| Chromosome::new(name, &genome)));
        let first_names = names[..names.len().min(NAMES_SHOWN)].join(", ");

        let kept = records.iter().filter(|record| self.split_of(record).is_some());
        if let Some((flag, name)) = self.absent_name(kept) {
            return Err(Error::Input(format!(
                "no record is the chromosome {}, which --{flag} names; the first are {first_names}",
                excerpt(name)
            )));
        }
        let is_taken = |&place: &usize| self.split_of(&records[place]) == Some(split);
        let places = Vec::from_iter((0..records.len()).filter(is_taken));
        if places.is_empty() {
            let remedy = match split {
                Split::Train => "--keep takes other names than those of the autosomes and X".into(),
                _ => format!("--{} names its chromosomes", split.name()),
            };
            return Err(Error::Input(format!(
                "no record is in the split '{}': {remedy}; the first are {first_names}",
                split.name()
            )));
        }
        Ok(places)
    }
}
