//! Files as people save them, and batches of every size.

use std::io::Write;
use std::num::NonZeroU64;

use flate2::write::GzEncoder;
use flate2::{Compression, GzBuilder};

use super::*;
use crate::error::Result;
use crate::random::SplitMix64;
use crate::testing::codes;

/// For each sequence: its name, the position of its first base, and its codes.
type Contents = Vec<(String, Position, Vec<u8>)>;

fn drain(source: &mut dyn Sequences) -> Result<Contents> {
    let mut records = Vec::new();
    while source.advance()? {
        let name = source.place().name.into();
        let position = source.place().position;
        let mut codes = Vec::new();
        source.read(u64::MAX, &mut |bases| codes.extend(bases))?;
        records.push((name, position, codes));
    }
    Ok(records)
}

fn with_file<T>(bytes: &[u8], threads: usize, read: impl FnOnce(Files) -> T) -> T {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    read(Files::open(&[file.path().into()], false, threads).unwrap())
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Contents> {
    // Eight threads are enough for ordinary gzip to go to the parallel decoder.
    let [one, eight] =
        [1, 8].map(|threads| with_file(bytes.as_ref(), threads, |mut f| drain(&mut f)));
    assert!(one.as_ref().ok() == eight.as_ref().ok());
    eight
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

pub fn bgzip_block(text: &[u8]) -> Vec<u8> {
    let mut encoder =
        GzBuilder::new().extra(*b"BC\x02\0\0\0").write(Vec::new(), Compression::fast());
    encoder.write_all(text).unwrap();
    let mut bytes = encoder.finish().unwrap();
    let size = bytes.len() as u16 - 1;
    bytes[16..18].copy_from_slice(&size.to_le_bytes());
    bytes
}

fn bgzip(text: &[u8]) -> Vec<u8> {
    text.chunks(60_000).chain([&[][..]]).flat_map(bgzip_block).collect()
}

const FASTQ: &str = "@chr1:100-110 first\nACGTN\nACGRYAC\n+\n@IIII\n+IIIIII\n@empty\n\n+\n\n@last\ntttt\n+last\n>>>>\n";
const CLEAN: &str = ">chr1:100-110 first\nACGTN\nACGRY\nAC\n>empty\n>last\nTTTT\n";

#[test]
fn files_as_people_save_them_read_as_the_clean_one() {
    let clean = read(CLEAN).unwrap();
    let expected = [("chr1:100-110", "ACGTNACGNNAC"), ("empty", ""), ("last", "TTTT")];
    assert_eq!(
        clean,
        expected.map(|(name, letters)| (name.into(), Position::START, codes(letters)))
    );
    for text in [
        CLEAN.replace("ACG", "acg").replace("TTTT", "uUtT"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', " \t\n\n"),
        CLEAN.replace('>', "\u{FEFF}>"),
        CLEAN.replace('>', " > "),
        CLEAN.replace("first", "pr\u{E9}mier > second").replace("N\nAC", "\nN A\nC"),
        format!("\u{FEFF}\n\n{}", CLEAN.trim_end()),
        FASTQ.into(),
        FASTQ.replace('\n', "\r"),
        format!("\u{FEFF}\n{}", FASTQ.replace('\n', " \r\n\r\n").trim_end()),
    ] {
        assert_eq!(read(&text).unwrap(), clean, "{text:?}");
    }
}

/// Records and lines of all sizes, some longer than a block.
fn large_file(random: &mut SplitMix64) -> (String, Contents) {
    let mut text = String::new();
    let mut records = Vec::new();
    for index in 0..30 {
        let length = [0, 50, 3000, 700_000][random.below(4)] * random.below(100) / 99;
        let alphabet = [&b"ACGTacgtN"[..], b"ACGTACGTACGTR"][random.below(2)];
        let letters: String =
            (0..length).map(|_| alphabet[random.below(alphabet.len())] as char).collect();
        let width = [7, 60, 80, 1 << 20][random.below(4)];
        let end = ["\n", "\r\n"][random.below(2)];
        text += &format!(">r{index} {}{end}", "x".repeat(random.below(3) * 50_000));
        for line in letters.as_bytes().chunks(width) {
            text.extend([str::from_utf8(line).unwrap(), end]);
        }
        records.push((format!("r{index}"), Position::START, codes(&letters)));
    }
    (text, records)
}

#[test]
fn plain_and_compressed_files_give_every_record() {
    for seed in 0..3 {
        let (text, records) = large_file(&mut SplitMix64::new(seed));
        let (front, back) = text.as_bytes().split_at(text.len() / 3);
        for bytes in [
            text.clone().into(),
            bgzip(text.as_bytes()),
            [gzip(front), gzip(back)].concat(),
            [bgzip(front), bgzip(back)].concat(),
            [bgzip(front), gzip(back)].concat(),
            [front, back].map(|text| zstd::encode_all(text, 1).unwrap()).concat(),
        ] {
            assert!(read(bytes).unwrap() == records, "seed {seed}");
        }
    }
}

#[test]
fn a_block_may_end_at_any_byte() {
    let awkward = format!(
        "AC\r\n\u{FEFF} >b {}\r\nG\u{FEFF}T\r\n{}\r\n\r\n>c\r\nT",
        "x".repeat(1030),
        "C".repeat(1030)
    );
    let near_an_edge = |at: &usize| *at < 20 || (1035..1065).contains(at) || *at > 2070;
    for (line_end, at) in ["\r\n", "\r", "\n"]
        .into_iter()
        .flat_map(|line_end| (0..awkward.len()).filter(near_an_edge).map(move |at| (line_end, at)))
    {
        let filler = "A".repeat(crate::input::PORTION - 2 - line_end.len() - at);
        let text = format!(">a{line_end}{filler}{}", awkward.replace("\r\n", line_end));
        let expected =
            [("a", filler + "AC"), ("b", format!("GT{}", "C".repeat(1030))), ("c", "T".into())];
        let expected =
            expected.map(|(name, letters)| (name.to_string(), Position::START, codes(&letters)));
        let read = |text: &str| with_file(text.as_bytes(), 1, |mut files| drain(&mut files));
        assert!(read(&text).unwrap() == expected, "{line_end:?} at {at}");
        let error = read(&(text + "!")).unwrap_err().to_string();
        assert!(error.contains("line 8: record c: '!'"), "{line_end:?} at {at}: {error}");
    }
}

#[test]
fn a_large_gzip_file_on_many_threads_is_read_whole_or_refused() {
    let mut random = SplitMix64::new(0);
    let bases: Vec<u8> = (0..4_500_000).map(|_| random.below(4) as u8).collect();
    let whole = gzip(&[b">a\n", &crate::dna::letters(&bases)[..]].concat());
    assert!(crate::input::gzip::repays_threads(whole.len() as u64 - 9, 8));
    assert!(read(&whole).unwrap() == [("a".into(), Position::START, bases)]);
    assert!(read(&whole[..whole.len() - 9]).unwrap_err().to_string().contains("truncated"));
    let mut damaged = whole.clone();
    damaged[whole.len() - 6] ^= 1;
    assert!(read(damaged).unwrap_err().to_string().contains("damaged"));
}

/// The records of all the batches, and a check that each batch looks ahead into the next.
fn batched(source: &mut dyn Sequences, size: usize, lookahead: usize) -> Contents {
    let mut batcher = Batcher::new(source, lookahead, false);
    let mut batch = Batch::default();
    let mut records = Contents::new();
    let mut looked_at = Vec::new();
    while let starts @ 1.. = batcher.fill(&mut batch, size).unwrap() {
        assert!(batch.codes.starts_with(&looked_at));
        looked_at = batch.codes[starts..].to_vec();
        if let Some(read_ahead) = batcher.read_ahead().unwrap() {
            read_ahead.top_up(3 * size);
        }
        for Segment { place, span, opens } in batch.segments(0..starts) {
            if opens {
                records.push((place.name.into(), place.position, Vec::new()));
            }
            let (_, first, codes) = records.last_mut().unwrap();
            assert_eq!(place.position, first.after(codes.len() as u64));
            codes.extend(&batch.codes[span]);
        }
    }
    records
}

#[test]
fn bases_that_are_fetched_after_their_claim_equal_those_read_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let random = &mut SplitMix64::new(7);
    let (text, records) = large_file(random);
    let fasta = folder.path().join("a.fa");
    std::fs::write(&fasta, text).unwrap();
    let mut lines = String::new();
    for (name, _, codes) in records.iter().filter(|(.., codes)| codes.len() > 2) {
        let cut = 1 + random.below(codes.len() - 1);
        let strand = ["+", "-"][random.below(2)];
        for (start, end) in [(0, cut), (cut, codes.len()), (0, cut)] {
            lines += &format!("{name}\t{start}\t{end}\t.\t0\t{strand}\n");
        }
    }
    let bed = folder.path().join("a.bed");
    std::fs::write(&bed, lines).unwrap();
    for regions in [None, Some(bed)] {
        for (window, size) in [(0, 300_001), (512, 70_000), (100_000, 999)] {
            let source = Source {
                window: NonZeroU64::new(window),
                stranded: regions.is_some(),
                regions: regions.clone(),
                ..Source::of(&[&fasta])
            };
            let expected = drain(&mut *source.open(2).unwrap().0).unwrap();
            assert!(batched(&mut *source.open(2).unwrap().0, size, 63) == expected, "{window}");
        }
    }
}

#[test]
fn few_and_many_shuffled_regions_of_indexed_bgzip_give_their_bases() {
    const LENGTH: usize = 150_000;
    let folder = tempfile::tempdir().unwrap();
    let random = &mut SplitMix64::new(8);
    let bases = Vec::from_iter((0..LENGTH).map(|_| random.below(5) as u8));
    let text = [b">a\n", &crate::dna::letters(&bases)[..], b"\n"].concat();
    let mut bytes = Vec::new();
    let mut gzi = vec![text.len().div_ceil(5000) as u64];
    for (block, number) in text.chunks(5000).zip(0..) {
        bytes.extend(bgzip_block(block));
        gzi.extend([bytes.len() as u64, number * 5000 + block.len() as u64]);
    }
    bytes.extend(bgzip_block(&[]));
    let write = |name: &str, content: &[u8]| {
        std::fs::write(folder.path().join(name), content).unwrap();
        folder.path().join(name)
    };
    let fasta = write("a.fa.gz", &bytes);
    write("a.fa.gz.gzi", &Vec::from_iter(gzi.into_iter().flat_map(u64::to_le_bytes)));
    write("a.fa.gz.fai", format!("a\t{LENGTH}\t3\t{LENGTH}\t{}\n", LENGTH + 1).as_bytes());
    for count in [3, 200] {
        let starts = Vec::from_iter((0..count).map(|_| random.below(LENGTH - 300)));
        let bed = String::from_iter(starts.iter().map(|at| format!("a\t{at}\t{}\n", at + 300)));
        let source =
            Source { regions: Some(write("a.bed", bed.as_bytes())), ..Source::from(&fasta) };
        let read = drain(&mut *source.open(1).unwrap().0).unwrap();
        assert!(
            read.iter()
                .map(|(.., codes)| &codes[..])
                .eq(starts.iter().map(|&at| &bases[at..][..300]))
        );
    }
}

#[test]
fn a_truncated_or_damaged_gzip_file_is_an_error() {
    for whole in [gzip(CLEAN.as_bytes()), bgzip(CLEAN.as_bytes())] {
        for length in 2..whole.len() {
            let error = read(&whole[..length]).unwrap_err().to_string();
            assert!(error.contains("truncated"), "{length}: {error}");
        }
        let mut damaged = whole.clone();
        damaged[30] ^= 0x10;
        assert!(read(damaged).is_err());
    }
}

#[test]
fn faults_are_named_with_their_line_and_record() {
    let long = format!(">a\n{}>b\nACGT\nAC1T\n", "ACGTACGT\n".repeat(100_000));
    for (text, message) in [
        (
            ">a\nAC\n>P53 x\nMEEPQ\n",
            "line 4: record P53: 'E' is not a DNA base or an IUPAC code (is this a",
        ),
        (&long, "line 100004: record b: '1'"),
        (">a\rAC\rA.\r", "line 3: record a: '.'"),
        (">a\nACGT>b\nAC\n", "line 2: record a: '>'"),
        (">a\nAC\n> \nAC\n", "line 3: the header has no name"),
        (&format!(">{}\n", "n".repeat(1001)), "over the limit of 1000 bytes"),
        (&format!(">a {}\n", "n".repeat(300_000)), "a header line is over the limit"),
        ("ACGT\n", "not FASTA"),
        ("@r\nACGT\n+\nIII\n@s\nA\n+\nI\n", "line 5: record r: its 4 bases do not have as many"),
        ("@r\r\nAC\r\n+\r\nII\r\n@s\r\nAEA\r\n", "line 6: record s: 'E'"),
        ("@r\nACGT\n", "line 2: record r: the file ends before"),
        ("@r\nA\n+\nI\nA\n", "line 5: after the record r, expected a header"),
        (" \n", "holds no FASTA record"),
        ("", "holds no FASTA record"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn windows_keep_their_coordinates_and_a_short_last_one() {
    let size = NonZeroU64::new(4).unwrap();
    let text = b">a\nACGTT\nGCAAC\n>b\n>c\nGGGG\n";
    let windows = with_file(text, 1, |files| drain(&mut Windows::new(Box::new(files), size)));
    let expected =
        [("a", 0, "ACGT"), ("a", 4, "TGCA"), ("a", 8, "AC"), ("b", 0, ""), ("c", 0, "GGGG")];
    assert_eq!(
        windows.unwrap(),
        expected.map(|(name, at, letters)| (name.into(), Position::Forward(at), codes(letters)))
    );
}

#[test]
fn batches_of_every_size_hold_each_base_once() {
    let expected = read(CLEAN).unwrap();
    for (size, lookahead) in (1..24).flat_map(|size| [(size, 1), (size, 5)]) {
        let records = with_file(CLEAN.as_bytes(), 1, |mut f| batched(&mut f, size, lookahead));
        assert_eq!(records, expected);
    }
}
