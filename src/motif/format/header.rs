//! The accession and the TF's name in a matrix's header, by each publisher's convention.

use super::first_word;
use crate::dna;

/// What a header calls its matrix. An empty field is filled in later, from the accession or from
/// the file's name.
pub struct Identity<'a> {
    pub accession: &'a str,
    pub name: &'a str,
    /// Only HOMER's headers have one.
    pub threshold: Option<f64>,
}

/// JASPAR's header is an accession, and then a name that may have several words.
pub fn jaspar(header: &str) -> Identity<'_> {
    let (accession, name) = first_word(header);
    Identity { accession, name, threshold: None }
}

/// HOMER's own header is a consensus, a description and a threshold. The description is the
/// accession, since many motifs can have one consensus.
pub fn homer(header: &str) -> Option<Identity<'_>> {
    let (consensus, description, threshold) = homer_fields(header)?;
    let spelled = consensus.bytes().all(|letter| dna::code(letter) <= dna::UNKNOWN);
    let marked = threshold.is_some() || description.contains('/');
    (spelled && marked).then(|| Identity {
        accession: description,
        name: homer_name(description),
        threshold,
    })
}

/// Collections that were converted for HOMER have an accession in place of the consensus.
pub fn converted_for_homer(header: &str) -> Option<Identity<'_>> {
    let (accession, description, threshold) = homer_fields(header)?;
    // If only spaces separate the fields, the number could be the last word of a name, not a
    // threshold.
    let delimited = has_three_tabbed_fields(header) || accession == description;
    (threshold.is_some() && delimited).then(|| Identity {
        accession,
        name: homer_name(description),
        threshold,
    })
}

/// The first two fields, and the third if it is a number.
fn homer_fields(header: &str) -> Option<(&str, &str, Option<f64>)> {
    let separators: &[char] = if has_three_tabbed_fields(header) { &['\t'] } else { &['\t', ' '] };
    let mut fields = header.split(separators).map(str::trim).filter(|field| !field.is_empty());
    let first = fields.next()?;
    let second = fields.next()?;
    Some((first, second, fields.next().and_then(|third| third.parse().ok())))
}

fn has_three_tabbed_fields(header: &str) -> bool {
    header.matches('\t').count() >= 2
}

/// `CTCF`, from `CTCF(Zf)/CD4+-CTCF-ChIP-Seq(Barski_et_al.)/Homer`.
fn homer_name(description: &str) -> &str {
    let own = description.split_once(",BestGuess").map_or(description, |(own, _)| own);
    own.split_once(['(', '/']).map_or(own, |(name, _)| name)
}

/// ENCODE's header is a numbered accession, and then the matrix's source. A motif from the literature
/// (`SP1_known6`, `PAX5_2`) is named for its TF. A discovered one (`SP1_disc2`) is often that of
/// another protein at the same peaks, so it keeps its accession as its name.
pub fn encode(header: &str) -> Option<Identity<'_>> {
    const LITERATURE: [&str; 4] = ["_transfac_", "_jaspar_", "_bulyk_", "_jolma_"];
    let (accession, source) = first_word(header);
    let (factor, number) = accession.rsplit_once('_')?;
    if number.starts_with("disc") {
        return Some(Identity { accession, name: accession, threshold: None });
    }
    let published = LITERATURE.iter().any(|collection| source.contains(collection));
    published.then_some(Identity { accession, name: factor, threshold: None })
}

/// UniPROBE's name line is a name, or a list such as `Gene: Arid3a Motif: AATTAA`.
pub fn uniprobe(line: &str) -> &str {
    match first_word(line) {
        (key, rest) if key.ends_with(':') => first_word(rest).0,
        _ => line,
    }
}

/// `CTCF`, from `CTCF.H12CORE.0.P.B` or `CTCF_HUMAN.H11MO.0.A`.
pub fn hocomoco_name(accession: &str) -> Option<&str> {
    let (name, release) = accession.split_once(".H")?;
    let versioned = release.bytes().take_while(u8::is_ascii_digit).count() == 2;
    let name = name.trim_end_matches("_HUMAN").trim_end_matches("_MOUSE");
    (versioned && !name.is_empty()).then_some(name)
}
