//! The crate as an outside program sees it, with or without its features.

use std::num::NonZeroU64;

use motiftok::{
    Background, Corpus, Device, Error, Fitting, Format, Matrix, Mode, Output, Runtime, Settings,
    Shard, Source, Store, Tokenizer,
};
use tempfile::{TempDir, tempdir};

const FASTA: &str = ">1\nCCGATTACAGTT\n>8\nAACTGTAATCAA\n>9\nACGTACGTACGT\n";

fn runtime() -> Runtime {
    let mut runtime = Runtime::default();
    runtime.device = Device::Cpu;
    runtime
}

fn settings() -> Settings {
    let column = |letter| [b'A', b'C', b'G', b'T'].map(|base| 100.0 * f64::from(base == letter));
    let mut settings = Settings::default();
    settings.matrices = vec![Matrix::new("M", &b"GATTACAG".map(column))];
    settings.background = Background::uniform();
    settings.mode = Mode::NonOverlap;
    settings
}

fn set_up() -> (Tokenizer, TempDir, Source) {
    let folder = tempdir().unwrap();
    let genome = folder.path().join("g.fa");
    std::fs::write(&genome, FASTA).unwrap();
    (Tokenizer::new(&settings(), &runtime()).unwrap(), folder, genome.into())
}

#[test]
fn hits_come_as_a_table_as_pieces_and_as_a_file() {
    let (tokenizer, folder, source) = set_up();
    let table = tokenizer.scan_file(source.clone()).table().unwrap();
    assert_eq!(table.texts("sequence").unwrap(), [Some("1"), Some("8")]);
    assert_eq!(table.texts("strand").unwrap(), [Some("+"), Some("-")]);
    assert_eq!(table.integers("start").unwrap(), [2, 2]);
    assert_eq!(table.floats("score").unwrap(), [16.0, 16.0]);

    let pieces = tokenizer.scan_file(source.clone()).pieces().unwrap();
    assert_eq!(pieces.map(|piece| piece.unwrap().len()).sum::<usize>(), 2);

    let bed = folder.path().join("hits.bed");
    let outcome = tokenizer.scan_file(source).write(&bed).unwrap();
    assert_eq!((outcome.bases, outcome.rows), (36, 2));
    let text = std::fs::read_to_string(bed).unwrap();
    assert_eq!(text, "1\t2\t10\t<TF:M>\t48\t+\n8\t2\t10\t<TF:M>\t48\t-\n");
}

#[test]
fn merged_shards_have_the_tokens_of_one_run() {
    let (tokenizer, folder, mut source) = set_up();
    source.window = NonZeroU64::new(11);
    let parts = [0, 1].map(|index| {
        let mut shard = source.clone();
        shard.shard = Some(Shard { index, count: 2 });
        let part = folder.path().join(format!("part-{index}"));
        tokenizer.tokenize_file(shard).write(&part).unwrap();
        part
    });
    let whole = folder.path().join("whole");
    Store::merge(&parts, &whole).unwrap();

    let store = Store::open(&whole).unwrap();
    let stored = (0..store.len()).flat_map(|index| store.get(index).unwrap().ids().to_vec());
    let table = tokenizer.tokenize_file(source).table().unwrap();
    assert_eq!(Vec::from_iter(stored.map(i64::from)), table.integers("id").unwrap());
    assert_eq!(store.summary().unwrap().motif_tokens, 2);
    assert_eq!(motiftok::verify(&whole).unwrap(), format!("{} tokens", table.len()));
}

#[test]
fn a_corpus_can_count_its_background_on_the_training_split() {
    let (_, folder, source) = set_up();
    let mut corpus = Corpus::new(&source.inputs, folder.path().join("corpus"));
    corpus.window = 12;
    let mut fitting = Fitting::default();
    fitting.background = true;
    assert_eq!(corpus.fit_and_make(&settings(), &fitting, &runtime()).unwrap().bases, 36);
    let saved = Tokenizer::load(corpus.output.join("tokenizer"), &runtime()).unwrap();
    assert_eq!(saved.describe().background, Background::new([3.0, 3.0, 2.0, 4.0]).unwrap());
}

#[test]
fn an_output_that_does_not_fit_the_job_is_refused() {
    let (tokenizer, folder, source) = set_up();
    let mut picture = Output::from(folder.path().join("x"));
    picture.format = Some(Format::Png);
    assert!(matches!(tokenizer.scan_file(source.clone()).write(picture), Err(Error::Setting(_))));

    let mut the_input = Output::from(&source.inputs[0]);
    the_input.force = true;
    assert!(tokenizer.scan_file(source.clone()).write(the_input).is_err());
    assert_eq!(std::fs::read_to_string(&source.inputs[0]).unwrap(), FASTA);
}

#[test]
fn a_variant_is_named_and_replaces_a_saved_tokenizer() {
    let (earlier, folder, _) = set_up();
    let saved = folder.path().join("saved");
    earlier.save(&saved).unwrap();

    let settings = Settings::variant("k6-no", None).unwrap();
    assert_eq!(settings.mode, Mode::NonOverlap);
    assert!(matches!(Settings::variant("bpe-no", None), Err(Error::Setting(_))));
    let tokenizer = Tokenizer::new(&settings, &runtime()).unwrap();
    assert!(tokenizer.save(&saved).is_err());
    tokenizer.save_replacing(&saved).unwrap();

    let loaded = Tokenizer::load(&saved, &runtime()).unwrap();
    assert_eq!(loaded.vocabulary(), tokenizer.vocabulary());
    assert!(matches!(loaded.save_replacing(&saved), Err(Error::Input(_))));
}

#[test]
fn a_program_masks_bases_and_decodes_what_is_left() -> motiftok::Result<()> {
    use motiftok::Masking;

    let tokenizer = Tokenizer::new(&Settings::variant("k6-no", None)?, &Runtime::default())?;
    let dna = "GATTACAGGC".repeat(30);
    let masking = Masking::of_tokens();
    let encoding = tokenizer.encode(&dna)?;
    assert_eq!(tokenizer.decode(encoding.ids())?, dna);
    let tiled = Tokenizer::new(&Settings::variant("motif-k6-no", None)?, &Runtime::default())?;
    let site = tiled.encode("GCCACCAGGGGGCGC")?;
    assert!(tiled.decode(site.ids()).is_err());
    assert_eq!(tiled.encode(&tiled.decode_with_consensus(site.ids(), &[])?)?.ids(), site.ids());
    assert_eq!(tokenizer.encode_masked(&dna, &masking, 1, 2)?, masking.apply(&encoding, 1, 2)?);

    let masking = Masking::default();
    assert!(masking.apply(&encoding, 1, 2).is_err());
    let chosen = masking.chosen(1, 2, 300)?;
    let masked = tokenizer.encode_masked(&dna, &masking, 1, 2)?;
    assert_eq!(masked, tokenizer.encode_hidden(&dna, &chosen)?);
    let is_unknown =
        Vec::from_iter(tokenizer.decode(&masked.input_ids)?.chars().map(|base| base == 'N'));
    assert!(chosen.contains(&true) && is_unknown == chosen);
    Ok(())
}
