//! A feature of a GFF3 or GTF file as a region. The two differ only in their attributes.

use std::io;

use noodles_gff::feature::record::Strand;

use super::BedOptions;
use crate::genome::peaks::BedRow;
use crate::input::text::excerpt;
use crate::message::Message;

pub fn row(line: &str, options: BedOptions) -> Result<BedRow<'static>, Message> {
    parse(line, options).map_err(|_| {
        let expected = "the nine columns of GFF3 or GTF, with a start and an end from 1";
        format!("expected {expected}, but found '{}'", excerpt(line)).into()
    })
}

fn parse(line: &str, options: BedOptions) -> io::Result<BedRow<'static>> {
    // Trimming the line has taken the last tab of a feature that has no attributes.
    let padded = (line.matches('\t').count() == 7).then(|| format!("{line}\t."));
    let line = padded.as_deref().unwrap_or(line);
    let mut parsed = noodles_gff::Line::default();
    noodles_gff::io::Reader::new(line.as_bytes()).read_line(&mut parsed)?;
    let feature = parsed.as_record().ok_or(io::ErrorKind::InvalidData)??;
    let record = feature.reference_sequence_name().to_string();
    let start = usize::from(feature.start()?) as i128 - 1;
    let end = usize::from(feature.end()?) as i128;
    let name = || gff_name(&feature).or_else(|| gtf_name(line));
    Ok(BedRow {
        reverse: options.stranded && feature.strand()? == Strand::Reverse,
        name: options.keeps_names.then(name).flatten().map(Into::into),
        ..BedRow::new(record.into(), start, end)
    })
}

fn gff_name(feature: &noodles_gff::Record) -> Option<String> {
    let attributes = feature.attributes();
    let value = |tag: &str| Some(attributes.get(tag.as_bytes())?.ok()?.as_ref().to_string());
    value("Name").or_else(|| value("ID"))
}

fn gtf_name(line: &str) -> Option<String> {
    let mut parsed = noodles_gtf::Line::default();
    noodles_gtf::io::Reader::new(line.as_bytes()).read_line(&mut parsed).ok()?;
    let feature = parsed.as_record()?.ok()?;
    let attributes = feature.attributes().ok()?;
    let value = |key: &str| Some(attributes.get(key.as_bytes())?.ok()?.iter().next()?.to_string());
    value("gene_name").or_else(|| value("gene_id"))
}
