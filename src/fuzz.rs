//! Each reader on arbitrary bytes, where any outcome but a panic or a hang will do. `fuzz/run` drives
//! these with libFuzzer, and a test with seeded mutations of the files in `fuzz/seeds`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::align::{Alignment, Maf, Species};
use crate::error::Result;
use crate::genome::{BedOptions, Genome, Names, RegionEdits, Source, count_bases};
use crate::haplotype::{Haplotypes, Unphased};
use crate::motif::{Background, Calibration, Collection, Library};
use crate::store::Store;
use crate::token::Model;
use crate::token::bpe::Bpe;
use crate::{Device, Runtime, Tokenizer};

type FuzzTarget = fn(&[u8], &Path) -> Result<()>;

const TARGETS: [(&str, FuzzTarget); 7] = [
    ("motifs", motifs),
    ("sequences", sequences),
    ("regions", regions),
    ("maf", maf),
    ("variants", variants),
    ("tokenizer", tokenizer),
    ("stores", stores),
];
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1");

/// Runs the target of this name, and tells whether it accepted the bytes.
pub fn run(name: &str, bytes: &[u8]) -> bool {
    let (_, target) =
        TARGETS.iter().find(|(known, _)| *known == name).expect("there is such a target");
    target(bytes, tempfile::tempdir().expect("there is a temporary folder").path()).is_ok()
}

fn file(folder: &Path, name: &str, bytes: &[u8]) -> PathBuf {
    fs::write(folder.join(name), bytes).expect("the folder can be written");
    folder.join(name)
}

/// A BPE vocabulary, a background or a motif file, whichever the bytes parse as.
fn motifs(bytes: &[u8], folder: &Path) -> Result<()> {
    let text = String::from_utf8_lossy(bytes);
    if let Ok(bpe) = Bpe::parse(&text) {
        bpe.merger().split(&[0, 0, 0, 1, 2, 3, 0, 1], &mut Vec::new());
        bpe.longest().at_every_base(&[0, 0, 1, 4, 2], &mut [0; 5]);
        return Ok(());
    }
    if text.starts_with('#') && Background::read_meme(&file(folder, "b", bytes)).is_ok() {
        return Ok(());
    }
    let collection =
        Collection::gather(&[file(folder, "f", bytes)], None, &[], Calibration::default())?;
    collection.warnings();
    let counts = collection.into_matrices()?;
    Library::calibrate(&counts[..1], Calibration::default()).map(drop)
}

fn sequences(bytes: &[u8], folder: &Path) -> Result<()> {
    let source =
        Source { skip_masked: bytes.len() % 2 == 1, ..Source::of(&[file(folder, "f", bytes)]) };
    count_bases(&mut *source.open(1)?.0, |_| true).map(drop)
}

/// A BED file, a FASTA file and its index, with zeros between.
fn regions(bytes: &[u8], folder: &Path) -> Result<()> {
    let mut parts = bytes.splitn(3, |&byte| byte == 0);
    let [bed, fasta, _] = ["r.bed", "g.fa", "g.fa.fai"]
        .map(|name| file(folder, name, parts.next().unwrap_or_default()));
    let genome = Genome::open(&fasta, false, 1)?;
    let is_set = |bit: u32| bytes.len() >> bit & 1 == 1;
    let edits =
        RegionEdits { summit: is_set(1).then_some(9), clip: is_set(2), skip_missing: is_set(3) };
    let options = BedOptions { stranded: is_set(0), edits, keeps_names: true };
    let regions = Names::new([&*genome.records]).read_bed(&bed, options)?.regions;
    regions.into_iter().filter(|region| region.span.end - region.span.start < 1 << 16).try_for_each(
        |region| genome.read(region.record, region.span, region.reverse, &mut Vec::new()),
    )
}

/// A VCF or BCF file on a small genome, as haplotypes, and written out again with its effects.
fn variants(bytes: &[u8], folder: &Path) -> Result<()> {
    static TOKENIZER: std::sync::LazyLock<Tokenizer> = std::sync::LazyLock::new(|| {
        let threads = 1.try_into().ok();
        let runtime = Runtime { device: Device::Cpu, threads, ..Runtime::default() };
        Tokenizer::load(Path::new(FIXTURES).join("kmer.tokenizer"), &runtime).expect("it loads")
    });
    let genome = file(folder, "g.fa", b">1\nCCGATTACAGNTGACGTCAAAAAAAAAAAA\n");
    let vcf = file(folder, "f", bytes);
    let mut haplotypes = Haplotypes::from(&vcf);
    haplotypes.samples.names = vec!["all".into()];
    haplotypes.samples.unphased = Some(Unphased::Unknown);
    // Most inputs have no samples, so only a panic here is a fault.
    let _ = TOKENIZER.tokenize_file(&genome).with_haplotypes(haplotypes).table();
    TOKENIZER.effects(genome, vcf).write(folder.join("out.vcf")).map(drop)
}

fn maf(bytes: &[u8], folder: &Path) -> Result<()> {
    Maf::new(Species::new("hg", &[], &[])).read(&file(folder, "f", bytes), 1, |block, _| {
        assert!(block.rows().all(|(_, letters)| letters.len() == block.reference().len()));
        assert!(block.span.end <= block.chromosome_length);
        Ok(())
    })
}

/// A saved tokenizer. Its checksum is made to fit, or else nearly every input would be refused for that
/// alone, and the rest of the reader would go untested.
fn tokenizer(bytes: &[u8], folder: &Path) -> Result<()> {
    let mut bytes = bytes.to_vec();
    if let Some((head, payload)) = bytes.split_at_mut_checked(28) {
        head[12..].copy_from_slice(&xxhash_rust::xxh3::xxh3_128(payload).to_le_bytes());
    }
    let model = Model::load(&file(folder, "f", &bytes))?;
    model.describe();
    let runtime = Runtime { device: Device::Cpu, threads: 1.try_into().ok(), ..Runtime::default() };
    Tokenizer::start(model.into(), &runtime)?
        .encode("CCGATTACAGNTGACGTCAAAAAAAAAAAA")
        .map(|encoding| _ = encoding.tokens().count())
}

/// A damaged copy of a store. The first byte chooses the fixture. Every four after it change one byte:
/// they give its file, its place (in two bytes), and its new value.
fn stores(bytes: &[u8], folder: &Path) -> Result<()> {
    let (&kind, changes) = bytes.split_first().unwrap_or((&0, &[]));
    let name = ["kmer.store", "bpe.store", "alignment.zarr"][usize::from(kind) % 3];
    let from = Path::new(FIXTURES).join(name);
    let mut files = Vec::new();
    for part in ["", "chr1"].into_iter().filter(|part| from.join(part).is_dir()) {
        fs::create_dir_all(folder.join(part)).expect("the folder can be written");
        for entry in fs::read_dir(from.join(part)).into_iter().flatten().flatten() {
            files.extend(
                fs::read(entry.path())
                    .map(|bytes| (Path::new(part).join(entry.file_name()), bytes)),
            );
        }
    }
    files.sort();
    for &[which, low, high, value] in changes.as_chunks().0 {
        let which = usize::from(which) % files.len();
        let (_, content) = &mut files[which];
        let place = usize::from(u16::from_le_bytes([low, high])) % content.len();
        content[place] = value;
    }
    for (name, content) in &files {
        file(folder, &name.to_string_lossy(), content);
    }
    if name.ends_with("zarr") {
        return Alignment::open(folder)?.read("chr1", 1..11, true).map(drop);
    }
    let store = Store::open(folder)?;
    (0..store.len())
        .filter_map(|index| store.window(index, 3..40).ok())
        .for_each(|window| _ = window.tokens().count());
    store.summary().map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::SplitMix64;

    #[test]
    fn no_mutation_of_a_good_file_panics() {
        for (name, _) in TARGETS {
            for seed in
                fs::read_dir(format!("{}/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
            {
                let good = fs::read(seed.unwrap().path()).unwrap();
                let mut random = SplitMix64::new(0);
                assert!(run(name, &good), "{name}");
                let refused = (0..150).filter(|_| {
                    let mut bytes = good.clone();
                    for _ in 0..1 + random.below(5) {
                        let at = random.below(bytes.len() + 1);
                        let byte =
                            [random.next() as u8, good[random.below(good.len())], b'9', b'\n']
                                [random.below(4)];
                        bytes.splice(
                            at..bytes.len().min(at + random.below(3)),
                            vec![byte; random.below(3)],
                        );
                    }
                    !run(name, &bytes)
                });
                assert!(refused.count() > 0, "{name}");
            }
        }
    }
}
