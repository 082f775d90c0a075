//! The records of one genome that a split takes, for the datasets that read a genome in place.

use super::names::Chromosome;
use super::{Corpus, Split};
use crate::error::{Error, Result, refuse};
use crate::genome::Record;
use crate::input::text::excerpt;
use crate::message::{Named, message};

const NAMES_SHOWN: usize = 5;

impl Corpus {
    /// The places, among all of a genome's records, of those in the split with this name.
    pub(crate) fn records_in(&self, split: &str, genome: &[Record]) -> Result<Vec<usize>> {
        let Some(split) = Split::ALL.into_iter().find(|known| known.name() == split) else {
            let found = excerpt(split);
            return refuse(message!(
                "{} is train, validation or test, not '{}'",
                Named("split"),
                found
            ));
        };
        self.check_held_out_once()?;
        let records = Chromosome::all(genome);
        let first_names = genome.iter().take(NAMES_SHOWN).map(|record| &*record.name);
        let first_names = Vec::from_iter(first_names).join(", ");

        let kept = records.iter().filter(|record| self.split_of(record).is_some());
        if let Some((setting, name)) = self.absent_name(kept) {
            return Err(Error::Input(message!(
                "no record is the chromosome {}, which {} names; the first are {}",
                excerpt(name),
                setting,
                first_names
            )));
        }
        let is_taken = |&place: &usize| self.split_of(&records[place]) == Some(split);
        let places = Vec::from_iter((0..records.len()).filter(is_taken));
        if places.is_empty() {
            let (setting, remedy) = match split {
                Split::Train => ("keep", "takes other names than those of the autosomes and X"),
                _ => (split.name(), "names its chromosomes"),
            };
            let fault = format!("no record is in the split '{}'", split.name());
            let remedy = message!("{} {}; the first are {}", Named(setting), remedy, first_names);
            return Err(Error::Input(message!("{}: {}", fault, remedy)));
        }
        Ok(places)
    }
}
