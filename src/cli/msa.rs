//! `motiftok msa`

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};

use super::console::Console;
use super::tables::OutputOptions;
use crate::align::{Alignment, GAP, Maf, is_zip};
use crate::align::{AlignmentWriter, names_zip};
use crate::disk::{OutputFile, is_stream};
use crate::error::{Error, InFile, Result};
use crate::genome::{Genome, Names};
use crate::run::Runtime;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum MsaFormat {
    /// An alignment store in GPN's layout: a folder, or one file if -o ends in .zip
    Zarr,
    /// For each region, the reference's record and then each species'
    Fasta,
}

/// Turn MAF alignments into a store with a row for each base and a column for each species
#[derive(Args)]
#[command(after_help = "Examples:
  motiftok msa chr*.maf.gz --reference hg38 --exclude-closest 10 --genome hg38.2bit -o msa.zarr.zip
  motiftok msa msa.zarr.zip --species mm10,rn6 --regions sites.bed --format fasta")]
pub struct Msa {
    /// MAF files, plain or compressed; - is standard input. For FASTA output, a store will do
    #[arg(required = true, value_name = "MAF")]
    inputs: Vec<PathBuf>,
    /// The species whose bases are the rows, such as hg38
    #[arg(long, value_name = "NAME")]
    reference: Option<String>,
    /// The other species, in order [default: all, as first met, which takes a second pass]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    species: Vec<String>,
    /// Species to leave out
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    exclude: Vec<String>,
    /// Leave out the N species that match the reference at the most bases
    #[arg(long, value_name = "N", default_value_t = 0)]
    exclude_closest: usize,
    /// Take the reference's bases from here where no block covers them
    #[arg(long, value_name = "FILE")]
    genome: Option<PathBuf>,
    /// Name chromosomes as GPN does: 20 for chr20, and MT for chrM
    #[arg(long, conflicts_with = "regions")]
    strip_chr: bool,
    /// The regions to print as FASTA
    #[arg(long, value_name = "BED")]
    regions: Option<PathBuf>,
    /// Print a region on the strand that its sixth column names
    #[arg(long, requires = "regions")]
    stranded: bool,
    #[command(flatten)]
    output: OutputOptions,
    /// [default: fasta with --regions, or else zarr]
    #[arg(long)]
    format: Option<MsaFormat>,
    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    console: Console,
}

fn tidy(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.trim().to_string()).filter(|name| !name.is_empty()).collect()
}

fn is_store(path: &Path) -> bool {
    path.is_dir() || is_zip(path)
}

impl Msa {
    pub fn run(&self) -> Result<()> {
        let genome = self.genome.iter().flat_map(|path| Genome::files_of(path));
        let named = self.inputs.iter().chain(&self.regions).cloned();
        self.output.check(&Vec::from_iter(named.chain(genome)))?;

        let refuse = |why: &str| Err(Error::Setting(why.into()));
        let bed = match (self.format, &self.regions) {
            (Some(MsaFormat::Fasta), None) => return refuse("--format fasta needs --regions"),
            (Some(MsaFormat::Zarr), Some(_)) => {
                return refuse("--regions goes only with --format fasta");
            }
            (_, None) if is_stream(&self.output.path) => {
                return refuse("an alignment store needs a folder or a zip file: give -o PATH");
            }
            (_, None) => return self.convert(&self.output.path, self.output.force),
            (_, Some(_)) if names_zip(&self.output.path) => {
                return refuse("--regions prints FASTA, which cannot go to a .zip file");
            }
            (_, Some(bed)) => bed,
        };
        if !is_stream(bed) {
            bed.metadata().in_file(bed.display())?;
        }
        let file = OutputFile::create(&self.output.path, self.output.force)?;
        match &*self.inputs {
            [store] if is_store(store) && (self.genome.is_some() || self.exclude_closest > 0) => {
                refuse("--genome and --exclude-closest need MAF, not a store")
            }
            [store] if is_store(store) => self.print(
                &Alignment::open(store)?.choose(&tidy(&self.species), &tidy(&self.exclude))?,
                bed,
                file,
            ),
            _ => {
                let folder = tempfile::tempdir().in_file("a temporary folder")?;
                self.convert(folder.path(), false)?;
                self.print(&Alignment::open(folder.path())?, bed, file)
            }
        }
    }

    fn convert(&self, path: &Path, replace: bool) -> Result<()> {
        if let Some(store) = self.inputs.iter().find(|input| is_store(input)) {
            return Err(Error::Input(format!(
                "{}: a folder or a zip file is not MAF; a store is read alone, with --regions",
                store.display()
            )));
        }
        let reference =
            self.reference.as_deref().ok_or(Error::Setting("MAF needs --reference NAME".into()))?;
        let threads = Runtime { threads: self.threads, ..Runtime::default() }.thread_count();
        for input in self.inputs.iter().filter(|input| !is_stream(input)) {
            input.metadata().in_file(input.display())?;
        }
        let genome =
            self.genome.as_ref().map(|path| Genome::open(path, false, threads)).transpose()?;
        let others = self.others(reference, threads)?;
        let mut maf = Maf::with_columns(reference, &tidy(&self.species), &others);
        let species: Vec<String> = maf.species().map(|(name, _)| name.clone()).collect();
        let mut writer = AlignmentWriter::create(path, replace, &species, self.strip_chr, threads)?;
        self.inputs.iter().try_for_each(|input| {
            maf.read(input, threads, |block, file| writer.add(block, file))
        })?;
        check_reference(&maf)?;
        self.console.warn(&maf.warnings());
        let absent = maf.species().filter(|(_, met)| !met).map(|(name, _)| name);
        self.warn_of_absent("--species", absent);
        genome.iter().try_for_each(|genome| writer.fill_from(genome))?;
        let covered = writer.covered;
        writer.finish()?;
        self.console.note(format_args!(
            "{covered} bases of {reference}, aligned to {} species",
            species.len() - 1
        ));
        Ok(())
    }

    fn warn_of_absent<'a>(&self, flag: &str, species: impl Iterator<Item = &'a String>) {
        let names = Vec::from_iter(species.map(String::as_str));
        if !names.is_empty() {
            let list = names.join(", ");
            self.console
                .warn(&[format!("no block has the species {list} ({} of {flag})", names.len())]);
        }
    }

    /// The species after the reference.
    fn others(&self, reference: &str, threads: usize) -> Result<Vec<String>> {
        let mut names = tidy(&self.species);
        let excluded = tidy(&self.exclude);
        if !names.is_empty() && self.exclude_closest == 0 {
            names.retain(|name| !excluded.contains(name));
            return Ok(names);
        }
        if self.inputs.iter().any(|input| is_stream(input)) {
            return Err(Error::Setting(
                "a pipe can be read only once, so it needs --species, and no --exclude-closest"
                    .into(),
            ));
        }
        let mut maf = Maf::new(reference, &names);
        let mut matches = Vec::new();
        for input in &self.inputs {
            maf.read(input, threads, |block, _| {
                for (species, letters) in block.rows().filter(|_| self.exclude_closest > 0) {
                    let same = |(&ours, &theirs): (&u8, &u8)| ours == theirs && ours != GAP;
                    matches.resize(matches.len().max(species + 1), 0);
                    matches[species] +=
                        block.reference().iter().zip(letters).filter(|&pair| same(pair)).count();
                }
                Ok(())
            })?;
        }
        check_reference(&maf)?;
        let unknown = excluded.iter().filter(|name| maf.species().all(|(known, _)| known != *name));
        self.warn_of_absent("--exclude", unknown);
        let met = maf.species().map(|(name, _)| name).enumerate().skip(1);
        let mut kept = Vec::from_iter(met.filter(|(_, name)| {
            (names.is_empty() || names.contains(name)) && !excluded.contains(name)
        }));
        kept.sort_by_key(|&(species, _)| {
            std::cmp::Reverse(matches.get(species).copied().unwrap_or(0))
        });
        if self.exclude_closest >= kept.len().max(1) {
            return Err(Error::Input(format!(
                "--exclude-closest would leave none of the {} species",
                kept.len()
            )));
        }
        for (_, name) in kept.drain(..self.exclude_closest) {
            self.console.note(format_args!("leaving out {name}, as one of the closest"));
        }
        kept.sort();
        Ok(kept.into_iter().map(|(_, name)| name.clone()).collect())
    }

    fn print(&self, alignment: &Alignment, bed: &Path, mut file: OutputFile) -> Result<()> {
        for region in Names::new([&*alignment.records]).read_bed(bed, self.stranded)? {
            let name = &region.name(&alignment.records);
            let own_name = &alignment.records[region.record].name;
            let span = region.span;
            let cells = alignment.read(own_name, span.clone(), region.reverse)?;
            let mut text = Vec::new();
            let strand = if region.reverse { "(-)" } else { "" };
            for (column, species) in alignment.species.iter().enumerate() {
                text.extend(
                    format!(">{species} {name}:{}-{}{strand}\n", span.start, span.end).bytes(),
                );
                text.extend(
                    cells.iter().skip(column).step_by(alignment.species.len()).chain(b"\n"),
                );
            }
            file.write_all(&text).in_file(file.label())?;
        }
        file.finish()
    }
}

fn check_reference(maf: &Maf) -> Result<()> {
    let met = Vec::from_iter(maf.species().filter(|(_, met)| *met).map(|(name, _)| &**name));
    match maf.species().next() {
        Some((name, false)) => Err(Error::Input(format!(
            "no block has the reference {name}; the species found are [{}]",
            met.join(", ")
        ))),
        _ => Ok(()),
    }
}
