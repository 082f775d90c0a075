//! Which record goes to which split, and how many windows it gives.

use std::cmp::Reverse;
use std::fmt::Write;

use super::names::Chromosome;
use super::windows::{SplitWindows, next_eligible};
use super::{Corpus, Split};
use crate::error::{Error, Result};
use crate::genome::{Files, Record, Sequences, Source};
use crate::message::{Message, Named, message};

pub const REPORT_HEADER: &str =
    "genome\tchromosome\tsplit\tlength\teligible_windows\twindows\tbases\n";

struct AllottedRecord {
    genome: usize,
    name: String,
    chromosome: Chromosome,
    /// None for a record that is left out.
    split: Option<Split>,
    bases: u64,
    eligible: u64,
    windows: u64,
}

pub struct Allotment {
    source: Source,
    window: u64,
    records: Vec<AllottedRecord>,
    pub warnings: Vec<Message>,
}

impl Allotment {
    pub fn new(corpus: &Corpus, threads: usize) -> Result<Self> {
        let genomes = &corpus.genomes;
        corpus.check_held_out_once()?;
        let mut allotment = Self {
            source: Source::of(genomes),
            window: corpus.window,
            records: Vec::new(),
            warnings: Vec::new(),
        };
        let mut files = Files::open(genomes, false, threads)?;
        let mut codes = Vec::new();
        let mut found = Vec::new();
        while files.advance()? {
            let chromosome = files.chromosome().map(String::from);
            let mut record = Record { name: files.place().name.into(), length: 0, chromosome };
            let is_kept = corpus.split_of(&Chromosome::all([&record])[0]).is_some();
            let mut eligible = 0;
            while is_kept && next_eligible(&mut files, corpus.window, &mut codes)? {
                eligible += 1;
            }
            files.skip(u64::MAX)?;
            record.length = files.place().position.coordinate();
            found.push((files.place().input as usize, record, eligible));
        }
        // Only all the records of a genome tell which chromosome each belongs to.
        for of_genome in found.chunk_by(|(a, ..), (b, ..)| a == b) {
            let chromosomes = Chromosome::all(of_genome.iter().map(|(_, record, _)| record));
            for (chromosome, (genome, record, eligible)) in chromosomes.into_iter().zip(of_genome) {
                allotment.records.push(AllottedRecord {
                    genome: *genome,
                    name: record.name.clone(),
                    split: corpus.split_of(&chromosome),
                    chromosome,
                    bases: record.length,
                    eligible: *eligible,
                    windows: *eligible,
                });
            }
        }
        allotment.check_names(corpus)?;
        if let Some(bases) = corpus.train_bases {
            let mut training: Vec<_> = allotment
                .records
                .iter_mut()
                .filter(|record| record.split == Some(Split::Train))
                .collect();
            let quotas = share_out(
                bases / corpus.window,
                &Vec::from_iter(training.iter().map(|record| record.eligible)),
            );
            training.iter_mut().zip(quotas).for_each(|(record, quota)| record.windows = quota);
        }
        if allotment.count(Split::Train) == 0 {
            return Err(Error::input(format!(
                "the training split would be empty: it gets no window of {} bases with at most 5% unknown",
                corpus.window
            )));
        }
        let most_held_out = Split::ALL.map(|split| {
            let counts =
                (0..genomes.len()).map(|genome| allotment.names_held_out(genome, split, corpus));
            counts.max().unwrap_or(0)
        });
        let warnings_of = |genome| allotment.warnings_of(genome, corpus, most_held_out);
        allotment.warnings = (0..genomes.len()).flat_map(warnings_of).collect();
        for split in [Split::Validation, Split::Test] {
            if allotment.count(split) == 0 && corpus.held_out().any(|(own, _)| own == split) {
                allotment.warnings.push(message!("the {} split gets no window", split.name()));
            }
        }
        Ok(allotment)
    }

    fn records_of(&self, genome: usize) -> impl Iterator<Item = &AllottedRecord> {
        let first = self.records.partition_point(|record| record.genome < genome);
        self.records[first..].iter().take_while(move |record| record.genome == genome)
    }

    /// How many of a split's names stand for a chromosome of a genome, and not just for a contig.
    fn names_held_out(&self, genome: usize, split: Split, corpus: &Corpus) -> usize {
        let is_found = |name: &str| {
            let mut held = self.records_of(genome).filter(|record| record.split == Some(split));
            held.any(|AllottedRecord { chromosome, .. }| {
                chromosome.is(name) || (chromosome.is_main && chromosome.is_part_of(name))
            })
        };
        corpus.held_out().filter(|&(own, name)| own == split && is_found(name)).count()
    }

    /// `most_held_out` is, for each split, the most of its names that any genome has.
    fn warnings_of(
        &self,
        genome: usize,
        corpus: &Corpus,
        most_held_out: [usize; 3],
    ) -> Vec<Message> {
        let path = self.source.inputs[genome].display();
        let mut warnings = Vec::new();
        let lacks = |&split: &Split| {
            self.names_held_out(genome, split, corpus) < most_held_out[split as usize]
        };
        let lacking = Vec::from_iter([Split::Validation, Split::Test].into_iter().filter(lacks));
        let trains = self.records_of(genome).any(|record| record.split == Some(Split::Train));
        if !lacking.is_empty() && trains {
            let holds_none = |split: &Split| self.names_held_out(genome, *split, corpus) == 0;
            let amount =
                if lacking.iter().all(holds_none) { "nothing" } else { "less than another genome" };
            let names = lacking.iter().map(|split| Message::from(Named(split.name())));
            warnings.push(message!(
                "{} holds {} out for {}, so those chromosomes may be in training; add its own \
                 names for them",
                &path,
                amount,
                names
                    .reduce(|one, other| message!("{} or {}", one, other))
                    .expect("one is lacking")
            ));
        }
        let total: u64 = self.records_of(genome).map(|record| record.bases).sum();
        let unused = self.records_of(genome).filter(|record| record.split.is_none());
        let unused: u64 = unused.map(|record| record.bases).sum();
        if 2 * unused > total {
            let fault = format!("{path}: {unused} of its {total} bases are unused");
            warnings.push(message!(
                "{}, in records that are not named as an autosome or X; {} takes other names",
                fault,
                Named("keep")
            ));
        }
        warnings
    }

    fn check_names(&self, corpus: &Corpus) -> Result<()> {
        const SHOWN: usize = 30;
        let found = |genome: usize| {
            let names: Vec<&str> = self
                .records
                .iter()
                .filter(|record| record.genome == genome)
                .map(|record| &*record.name)
                .collect();
            let more = if names.len() > SHOWN {
                format!(" and {} more", names.len() - SHOWN)
            } else {
                String::new()
            };
            format!(
                "{} has {}{more}",
                self.source.inputs[genome].display(),
                names[..names.len().min(SHOWN)].join(", ")
            )
        };
        let genomes = 0..self.source.inputs.len();
        let kept = self.records.iter().filter(|record| record.split.is_some());
        if let Some((setting, name)) = corpus.absent_name(kept.map(|record| &record.chromosome)) {
            let found = Vec::from_iter(genomes.map(found)).join("; ");
            return Err(Error::Input(message!(
                "no genome has the chromosome {}, which {} names: {}",
                name,
                setting,
                found
            )));
        }
        let unused = |&genome: &usize| {
            self.records.iter().all(|record| record.genome != genome || record.split.is_none())
        };
        match genomes.into_iter().find(unused) {
            Some(genome) => Err(Error::Input(message!(
                "{}, and none is named as an autosome or X; {} takes other names",
                found(genome),
                Named("keep")
            ))),
            None => Ok(()),
        }
    }

    pub fn windows(&self, split: Split, threads: usize) -> SplitWindows {
        let quotas = self.quotas(split).collect();
        SplitWindows { source: self.source.clone(), size: self.window, quotas, threads }
    }

    fn quotas(&self, split: Split) -> impl Iterator<Item = u64> {
        self.records
            .iter()
            .map(move |record| if record.split == Some(split) { record.windows } else { 0 })
    }

    pub fn count(&self, split: Split) -> u64 {
        self.quotas(split).sum()
    }

    /// Changes with the windows that a split takes from given genomes.
    pub fn fingerprint(&self, split: Split) -> String {
        let numbers: Vec<u64> = self.quotas(split).chain([self.window]).collect();
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&numbers)))
    }

    /// A table with a row for each record.
    pub fn report(&self) -> String {
        let mut text = String::from(REPORT_HEADER);
        for AllottedRecord { genome, name, split, bases, eligible, windows, .. } in &self.records {
            let genome = self.source.inputs[*genome].to_string_lossy().replace(['\t', '\n'], " ");
            let split = split.map_or("unused", Split::name);
            let used = windows * self.window;
            writeln!(text, "{genome}\t{name}\t{split}\t{bases}\t{eligible}\t{windows}\t{used}")
                .expect("writing to memory cannot fail");
        }
        text
    }
}

/// Shares `cap` in proportion to `sizes`, by largest remainder, with ties to the earlier.
fn share_out(cap: u64, sizes: &[u64]) -> Vec<u64> {
    let total: u64 = sizes.iter().sum();
    if cap >= total {
        return sizes.into();
    }
    let exact = |index: usize| u128::from(sizes[index]) * u128::from(cap);
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    let mut shares: Vec<u64> =
        order.iter().map(|&index| (exact(index) / u128::from(total)) as u64).collect();
    order.sort_by_key(|&index| Reverse(exact(index) % u128::from(total)));
    order.truncate((cap - shares.iter().sum::<u64>()) as usize);
    order.into_iter().for_each(|index| shares[index] += 1);
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_remainders_get_what_is_left_and_ties_go_to_the_earlier() {
        assert_eq!(share_out(4, &[3, 3, 3]), [2, 1, 1]);
        assert_eq!(share_out(5, &[1, 0, 6, 3]), [1, 0, 3, 1]);
        assert_eq!(share_out(7, &[2, 9, 9]), [1, 3, 3]);
        assert_eq!(share_out(99, &[2, 9]), [2, 9]);
    }
}
