//! From MAF to an alignment store, and from either to the FASTA of some regions.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use super::{Alignment, AlignmentWriter, GAP, Maf, Species, is_zip};
use crate::disk::{OutputFile, is_stream};
use crate::error::{Error, InFile, Result, refuse};
use crate::genome::{BedOptions, Genome, Names, RegionEdits};
use crate::input::check_exist;
use crate::message::{Choice, Named, Switch, message};
use crate::output::{Format, Output};
use crate::run::{Messages, Outcome, Runtime};

/// Alignments to convert, as `motiftok msa` does. Start from [`Conversion::new`] and change fields.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct Conversion {
    /// MAF files, plain or compressed; - is standard input. For FASTA output, a store will do
    #[cfg_attr(feature = "cli", arg(required = true, value_name = "MAF"))]
    pub inputs: Vec<PathBuf>,
    /// The species whose bases are the rows, such as hg38
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub reference: Option<String>,
    /// The other species, in order. By default they are all, as first met, which takes a second pass
    #[cfg_attr(feature = "cli", arg(long, value_name = "LIST", value_delimiter = ','))]
    pub species: Vec<String>,
    /// Species to leave out
    #[cfg_attr(feature = "cli", arg(long, value_name = "LIST", value_delimiter = ','))]
    pub exclude: Vec<String>,
    /// Leave out the N species that match the reference at the most bases
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", default_value_t = 0))]
    pub exclude_closest: usize,
    /// Take the reference's bases from here where no block covers them
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    pub genome: Option<PathBuf>,
    /// Name chromosomes as GPN does: 20 for chr20, and MT for chrM
    #[cfg_attr(feature = "cli", arg(long))]
    pub strip_chr: bool,
    /// Print these regions as FASTA, in place of a store
    #[cfg_attr(feature = "cli", arg(long, value_name = "BED"))]
    pub regions: Option<PathBuf>,
    /// Print a region on the strand that its file gives
    #[cfg_attr(feature = "cli", arg(long))]
    pub stranded: bool,
    /// Summits, and what becomes of regions that do not fit the alignment.
    #[cfg_attr(feature = "cli", command(flatten), serde(flatten))]
    pub region_edits: RegionEdits,
}

impl Conversion {
    /// MAF files, with the species whose bases become the rows.
    pub fn new(inputs: &[impl AsRef<Path>], reference: &str) -> Self {
        let inputs = inputs.iter().map(|path| path.as_ref().into()).collect();
        Self { inputs, reference: Some(reference.into()), ..Self::default() }
    }

    /// Writes the store, or the FASTA if there are regions. `output` may be a path.
    pub fn write(&self, output: impl Into<Output>, runtime: &Runtime) -> Result<Outcome> {
        let output = &output.into();
        self.check(output)?;
        let converter = Converter {
            options: self,
            named: tidy(&self.species),
            excluded: tidy(&self.exclude),
            threads: runtime.thread_count(),
            messages: runtime.messages(),
        };
        let bases = match &self.regions {
            Some(bed) => converter.write_fasta(bed, output)?,
            None => converter.write_store(&output.path, output.force)?,
        };
        Ok(converter.messages.into_outcome(bases, bases))
    }

    fn check(&self, output: &Output) -> Result<()> {
        let has_regions = self.regions.is_some();
        if !has_regions {
            self.region_edits.check_unused()?;
        }
        let regions = Named("regions");
        let fasta = Choice("format", "fasta");
        refuse(match (output.format, has_regions) {
            _ if self.inputs.is_empty() => message!("no alignment is given"),
            (Some(Format::Fasta), false) => message!("{} needs {}", fasta, regions),
            (Some(Format::Zarr), true) => message!("{} goes only with {}", regions, fasta),
            (_, false) if self.stranded => message!("{} needs {}", Switch("stranded"), regions),
            (_, true) if self.strip_chr => {
                message!("{} cannot be used with {}", Switch("strip_chr"), regions)
            }
            _ => {
                let genome = self.genome.iter().flat_map(|path| Genome::files_of(path));
                let named = self.inputs.iter().chain(&self.regions).cloned();
                let format = if has_regions { Format::Fasta } else { Format::Zarr };
                return output.choose(&[format], &Vec::from_iter(named.chain(genome))).map(drop);
            }
        })
    }
}

/// A conversion that is under way.
struct Converter<'a> {
    options: &'a Conversion,
    named: Vec<String>,
    excluded: Vec<String>,
    threads: usize,
    messages: Messages,
}

impl Converter<'_> {
    /// Returns the number of the reference's bases that blocks cover.
    fn write_store(&self, path: &Path, replace: bool) -> Result<u64> {
        let Conversion { inputs, reference, genome, strip_chr, .. } = self.options;
        if let Some(store) = inputs.iter().find(|input| is_store(input)) {
            return Err(Error::Input(message!(
                "{}: a folder or a zip file is not MAF; a store is read alone, with {}",
                &store.display(),
                Named("regions")
            )));
        }
        let Some(reference) = reference else {
            return refuse(message!(
                "MAF needs {} to name its reference species",
                Named("reference")
            ));
        };
        check_exist(inputs)?;
        let genome = genome.as_ref().map(|path| Genome::open(path, false, self.threads));
        let genome = genome.transpose()?;

        let others = self.other_species(reference)?;
        let mut maf = Maf::new(Species::new(reference, &self.named, &others));
        let species: Vec<String> = maf.species.all().map(|(name, _)| name.clone()).collect();
        let mut writer =
            AlignmentWriter::create(path, replace, &species, *strip_chr, self.threads)?;
        let mut has_others = false;
        for input in inputs {
            maf.read(input, self.threads, |block, file| {
                has_others |= block.rows().any(|(column, _)| (1..species.len()).contains(&column));
                writer.add(block, file)
            })?;
        }
        self.check_species(&maf.species)?;
        if !has_others {
            return Err(Error::input(format!(
                "no chosen species is aligned to {reference}; the species found are [{}]",
                maf.species.names(true).join(", ")
            )));
        }
        self.messages.warn(maf.warning());
        self.warn_of_absent(&maf.species);
        if let Some(genome) = &genome {
            writer.fill_from(genome)?;
        }
        let covered = writer.covered;
        writer.finish()?;
        let others = species.len() - 1;
        self.messages.note(&format!("{covered} bases of {reference}, aligned to {others} species"));
        Ok(covered)
    }

    /// Fails if the reference was not found, or a species to leave out. That is most likely misspelt,
    /// and would stay in.
    fn check_species(&self, species: &Species) -> Result<()> {
        let is_known =
            |name| self.named.contains(name) || species.all().any(|(known, _)| known == name);
        let unknown = self.excluded.iter().find(|&name| !is_known(name));
        let missing = match (species.all().next(), unknown) {
            (Some((reference, false)), _) => message!("the reference {}", reference),
            (_, Some(name)) => message!("{}, which {} names", name, Named("exclude")),
            _ => return Ok(()),
        };
        let found = species.names(true).join(", ");
        Err(Error::Input(message!("no block has {}; the species found are [{}]", missing, found)))
    }

    fn warn_of_absent(&self, species: &Species) {
        let names = species.names(false);
        if !names.is_empty() {
            let absent = format!("no block has the species {}", names.join(", "));
            self.messages.warn([message!("{} ({} of {})", absent, &names.len(), Named("species"))]);
        }
    }

    /// The species after the reference. Unless all are named, finding them takes a pass over the input.
    fn other_species(&self, reference: &str) -> Result<Vec<String>> {
        let Conversion { inputs, exclude_closest, .. } = self.options;
        let Self { named, excluded, .. } = self;
        if !named.is_empty() && *exclude_closest == 0 {
            return Ok(named.iter().filter(|name| !excluded.contains(name)).cloned().collect());
        }
        if inputs.iter().any(|input| is_stream(input)) {
            return refuse(message!(
                "a pipe can be read only once, so it needs {}, and no {}",
                Named("species"),
                Named("exclude_closest")
            ));
        }
        let mut maf = Maf::new(Species::new(reference, named, named));
        let matches = self.count_matches(&mut maf)?;
        self.check_species(&maf.species)?;

        let is_wanted =
            |name: &String| (named.is_empty() || named.contains(name)) && !excluded.contains(name);
        maf.species.check_names(is_wanted)?;
        let others = maf.species.all().map(|(name, _)| name).enumerate().skip(1);
        let mut kept = Vec::from_iter(others.filter(|(_, name)| is_wanted(name)));
        if *exclude_closest >= kept.len().max(1) {
            return Err(Error::Input(message!(
                "{} would leave none of the {} species",
                Named("exclude_closest"),
                &kept.len()
            )));
        }
        kept.sort_by_key(|&(column, _)| Reverse(matches.get(column).copied().unwrap_or(0)));
        for (_, name) in kept.drain(..exclude_closest) {
            self.messages.note(&format!("leaving out {name}, as one of the closest"));
        }
        kept.sort();
        Ok(kept.into_iter().map(|(_, name)| name.clone()).collect())
    }

    /// Reads all the input. If the closest species are to be left out, it counts for each column the
    /// bases that equal the reference's.
    fn count_matches(&self, maf: &mut Maf) -> Result<Vec<usize>> {
        let mut matches = Vec::new();
        for input in &self.options.inputs {
            maf.read(input, self.threads, |block, _| {
                if self.options.exclude_closest == 0 {
                    return Ok(());
                }
                for (column, letters) in block.rows() {
                    let pairs = block.reference().iter().zip(letters);
                    let equal = pairs.filter(|&(&ours, &theirs)| ours == theirs && ours != GAP);
                    matches.resize(matches.len().max(column + 1), 0);
                    matches[column] += equal.count();
                }
                Ok(())
            })?;
        }
        Ok(matches)
    }

    /// Returns the number of bases in the regions.
    fn write_fasta(&self, bed: &Path, output: &Output) -> Result<u64> {
        let Conversion { inputs, genome, exclude_closest, .. } = self.options;
        check_exist([bed])?;
        let file = output.create_file(self.threads)?;
        if let [store] = &inputs[..]
            && is_store(store)
        {
            if genome.is_some() || *exclude_closest > 0 {
                let closest = Named("exclude_closest");
                return refuse(message!(
                    "{} and {} need MAF, not a store",
                    Named("genome"),
                    closest
                ));
            }
            let alignment = Alignment::open(store)?.choose(&self.named, &self.excluded)?;
            return self.print_regions(&alignment, bed, file);
        }
        let folder = tempfile::tempdir().in_file("a temporary folder")?;
        self.write_store(folder.path(), false)?;
        self.print_regions(&Alignment::open(folder.path())?, bed, file)
    }

    fn print_regions(
        &self,
        alignment: &Alignment,
        bed: &Path,
        mut file: OutputFile,
    ) -> Result<u64> {
        let mut bases = 0;
        let Conversion { stranded, region_edits: edits, .. } = *self.options;
        let options = BedOptions { stranded, edits, keeps_names: false };
        let bed = Names::new([&*alignment.records]).read_bed(bed, options)?;
        self.messages.warn(bed.warnings);
        for region in bed.regions {
            let name_in_bed = region.name(&alignment.records);
            let name_in_store = &alignment.records[region.record].name;
            let cells = alignment.read(name_in_store, region.span.clone(), region.reverse)?;
            let strand = if region.reverse { "(-)" } else { "" };
            let place = format!("{name_in_bed}:{}-{}{strand}", region.span.start, region.span.end);
            let mut text = Vec::new();
            for (column, species) in alignment.species.iter().enumerate() {
                text.extend(format!(">{species} {place}\n").bytes());
                text.extend(cells.iter().skip(column).step_by(alignment.species.len()));
                text.push(b'\n');
            }
            file.put(&text)?;
            bases += region.len();
        }
        file.finish()?;
        Ok(bases)
    }
}

fn tidy(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.trim().to_string()).filter(|name| !name.is_empty()).collect()
}

fn is_store(path: &Path) -> bool {
    path.is_dir() || is_zip(path)
}
