//! The stretch of human DNA that is built in, for checks, benchmarks and tests.

use std::io::Read;

/// The bundled 210 kbp of hg38, as FASTA.
pub fn sample() -> Vec<u8> {
    let file = include_bytes!("../../data/hg38_chr16_slice.fa.gz");
    let mut text = Vec::new();
    flate2::read::MultiGzDecoder::new(&file[..])
        .read_to_end(&mut text)
        .expect("the sample is whole");
    text
}

pub fn sample_letters() -> Vec<u8> {
    sample().split(|&byte| byte == b'\n').skip(1).flatten().copied().collect()
}
