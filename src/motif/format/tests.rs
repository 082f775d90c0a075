//! One matrix in every format, as people save it, and with every kind of fault.

use super::*;

const COLUMNS: [[f64; 4]; 2] = [[10.0, 5.0, 5.0, 0.0], [0.0, 0.0, 0.0, 20.0]];
const JASPAR: &str = ">M1 Ahr::Arnt\nA [ 10 0 ]\nC [ 5 0 ]\nG [ 5 0 ]\nT [ 0 20 ]\n";
const MEME: &str = "MEME version 4\nALPHABET= ACGT\nMOTIF M1 Ahr::Arnt\n\
    letter-probability matrix: alength= 4 w= 2 nsites= 20 E= 0\n0.5 0.25 0.25 0\n0 0 0 1\n";
const TRANSFAC: &str =
    "VV x\n//\nAC M1\nXX\nID V$X\nNA Ahr::Arnt\nP0 A C T G\n01 10 5 0 5 A\n02 0 0 20 0 T\nXX\n//\n";
const SQUARE: &str = ">M\n1 2 3 4\n5 6 7 8\n9 9 9 9\n0 0 0 9\n";

fn read(text: &str) -> Result<Vec<Matrix>> {
    let file = parse(text, "d/f.1.txt.gz", None)?;
    Ok(file.matrices.into_iter().map(|(_, counts)| counts).collect())
}

#[test]
fn every_format_gives_the_same_matrix_however_it_was_saved() {
    let homer = "CTCF(Zf)/CD4+-ChIP-Seq(Barski_et_al.)/Homer";
    for (text, accession, name) in [
        (JASPAR, "M1", "Ahr::Arnt"),
        ("# note\n> M1  Ahr::Arnt\n10 0\n5 0\n5 0\n0 20", "M1", "Ahr::Arnt"),
        (">M1\nt[0 1]\ng[.25 0]\nc[.25 0]\na[.5 0]", "M1", "M1"),
        ("10 0\n5 0\n5 0\n0 20\n", "f.1", "f.1"),
        (MEME, "M1", "Ahr::Arnt"),
        (&MEME.replace(" nsites= 20", "").replace("M1 Ahr::Arnt", "1 width = 2"), "1", "1"),
        (&MEME.replace("Ahr::Arnt", "M1.Ahr"), "M1", "Ahr"),
        (TRANSFAC, "M1", "Ahr::Arnt"),
        ("AC M1\nNA Ahr::Arnt\n01 10 5 5 0 A\n02 0 0 0 20 T\n//\n", "M1", "Ahr::Arnt"),
        ("DE M1 bHLH\n0 10 5 5 0 A\n1 0 0 0 20 T\nXX\n", "M1", "M1"),
        (
            "TF\tT1\nTF Name\tANT\nMotif\tM2_1.02\nPos\tA\tC\tG\tT\n1\t.5\t.25\t.25\t0\n2\t0\t0\t0\t1\n",
            "M2_1.02",
            "ANT",
        ),
        ("Pos A C G T\n1 .5 .25 .25 0\n2 0 0 0 1\n", "f.1", "f.1"),
        (&format!(">AT\t{homer}\t8.7\n0.5\t0.25\t0.25\t0\n0\t0\t0\t1\n"), homer, "CTCF"),
        (">CTCF.H12CORE.0.P.B\n10 5 5 0\n0 0 0 20\n", "CTCF.H12CORE.0.P.B", "CTCF"),
        (">AHR_HUMAN.H11MO.0.B\n10 5 5 0\n0 0 0 20\n", "AHR_HUMAN.H11MO.0.B", "AHR"),
        (">mT\tAHR_HUMAN.H10MO.B\t6.5\n.5 .25 .25 0\n0 0 0 1\n", "AHR_HUMAN.H10MO.B", "AHR"),
        (">Foo_1.motif\tFoo_1.motif\t6.25\n.5 .25 .25 0\n0 0 0 1\n", "Foo_1.motif", "Foo_1.motif"),
        (">SP1_known2 SP1_1 Sp1_transfac_M8\nV .5 .25 .25 0\nT 0 0 0 1\n", "SP1_known2", "SP1"),
        (">SP1_disc2 SP1_K562:MEME#1\nA .5 .25 .25 0\nT 0 0 0 1\n", "SP1_disc2", "SP1_disc2"),
        (">motif_1 Foo\nA 10 5 5 0\nT 0 0 0 20\n", "motif_1", "Foo"),
        ("Foo_primary\nA: .5 0\nC: .25 0\nG: .25 0\nT: 0 1\n", "Foo_primary", "Foo_primary"),
        ("Gene: Foo Motif: AT\nA: .5 0\nC: .25 0\nG: .25 0\nT: 0 1\n", "Foo", "Foo"),
        ("T A G C\n0 10 5 5\n20 0 0 0\n", "f.1", "f.1"),
        (",T,A,G,C\n0,0,10,5,5\n1,20,0,0,0\n", "f.1", "f.1"),
        (">M1\npos T A G C\n0 0 10 5 5\n1 20 0 0 0\n", "M1", "M1"),
        (
            &TRANSFAC.replace("T\nXX", "T\nXX\n01 -1.5 2 0 0\n02 1 1 1 1\n03 1 1 1 1"),
            "M1",
            "Ahr::Arnt",
        ),
        (&TRANSFAC.replace("T\nXX", "T\nP0 AA AC\n01 0.5 0.5"), "M1", "Ahr::Arnt"),
        (&TRANSFAC.replace("T\nXX", "T\n01 GATTACA"), "M1", "Ahr::Arnt"),
        (&TRANSFAC.replace("A\n02", "A\nCC a note\n02"), "M1", "Ahr::Arnt"),
    ] {
        let expected = [Matrix::of_counts(accession.into(), name.into(), COLUMNS.into())];
        for saved in [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            text.replace('\n', " \n\n "),
            text.replace(' ', "\t"),
            text.replace('\t', "  "),
            format!("\u{FEFF}{}", text.trim_end()),
        ] {
            let mut matrices = read(&saved).unwrap();
            let threshold = matrices[0].hints.threshold.take();
            // HOMER's header has a threshold in its third field.
            let given = text.lines().next().and_then(|header| header.split('\t').nth(2));
            assert_eq!(threshold, given.and_then(|field| field.parse().ok()), "{saved:?}");
            assert_eq!(matrices, expected, "{saved:?}");
        }
    }
}

#[test]
fn a_square_matrix_is_read_only_when_its_way_round_is_known() {
    assert!(read(SQUARE).unwrap_err().to_string().contains("`matrix_rows`"));
    let first = |text: &str, rows| parse(text, "f", rows).unwrap().matrices[0].1.columns[0];
    assert_eq!(first(SQUARE, Some(MatrixRows::Bases)), [1.0, 5.0, 9.0, 0.0]);
    assert_eq!(first(SQUARE, Some(MatrixRows::Positions)), [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(first(&format!("{SQUARE}>N\n1 1 1 9\n"), None), [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn four_consensus_letters_are_told_from_four_bases_by_the_rest_of_the_file() {
    let square = ">M\nA 9 1 0 0\nC 2 9 0 0\nG 0 0 9 0\nT 0 0 0 9\n";
    let first = |text: &str| read(text).unwrap()[0].columns[0];
    assert_eq!(first(square), [9.0, 2.0, 0.0, 0.0]);
    assert_eq!(first(&format!("{square}>N\nR 5 0 5 0\n")), [9.0, 1.0, 0.0, 0.0]);
}

#[test]
fn a_record_without_a_matrix_takes_nothing_from_the_next() {
    let cis_bp = "TF T0\nTF Name X\nMotif M0\nTF T1\nTF Name Y\nMotif M1\nPos A C G T\n1 1 0 0 0\n";
    let transfac = "AC M0\nNA X\nAC M1\nNA Y\nP0 A C G T\n01 1 0 0 0\n";
    for text in [cis_bp, transfac, ">M0 X\n>M1 Y\n1 0 0 0\n"] {
        let matrices = read(text).unwrap();
        let found = matrices.iter().map(|m| (&*m.accession, &*m.name, m.columns.len()));
        assert_eq!(Vec::from_iter(found), [("M0", "X", 0), ("M1", "Y", 1)]);
    }
}

#[test]
fn faults_are_named_with_their_line() {
    for (text, message) in [
        (JASPAR.replace("C [ 5", "C [ NaN"), "line 3: M1: 'NaN' is not a count"),
        (JASPAR.replace("G [ 5", "G ["), "line 4: M1: this row has 1 counts"),
        (JASPAR.replace("G [", "E ["), "line 4: M1: a row for E"),
        (JASPAR.replace("G [", "C ["), "line 4: M1: a second row for C"),
        (JASPAR.replace("T [ 0 20 ]", ""), "line 1: M1: the matrix is 3 by 2"),
        (MEME.replace("MOTIF", "MOTIF M0\nMOTIF"), "line 3: M0: the motif has no letter-prob"),
        (
            MEME.replace("letter-probability", "log-odds"),
            "line 3: M1: the motif has no letter-prob",
        ),
        (MEME.replace("ACGT", "ACDEFGHIKLMNPQRSTVWY"), "line 2: the alphabet is ACDE"),
        (MEME.replace("w= 2", "w= 3"), "line 4: M1: the matrix has 2 rows, but says w= 3"),
        (MEME.replace("0 0 0 1", "NaN 0 0 1"), "line 6: M1: 'NaN' is not a count"),
        (MEME.replace("0 0 0 1", "0 0 1"), "line 6: M1: this row has 3 values"),
        (MEME.replace("0 0 0 1", "0 2 0 1"), "line 6: M1: these probabilities do not sum"),
        (TRANSFAC.replace("T G", "T G E"), "line 7: M1: the letters are"),
        (TRANSFAC.replace("02 0", "O2 0 0 20 0\n03 0"), "line 10: M1: row 3 comes after row 1"),
        (TRANSFAC.replace("02 0", "0.5 0"), "line 9: M1: a row must begin with its position"),
        (
            format!(">M\n{}", "A 1 0 0 0\nR 0 1 0 0\n".repeat(3)),
            "line 3: M: R is not the consensus",
        ),
        (">M\nA [ 9 0 0 0 ]\nC [ 0 9 0 0 ]\n".into(), "line 1: M: the matrix is 2 by 4"),
        (">M\nA 1 0 0 0\n0 1 0 0\n".into(), "line 3: M: some rows begin with a letter"),
        ("T A G C\n>M\n1 2 3 4\n".into(), "line 1: a row of letters must follow the header"),
        ("T A G C\n1 2 3 4\n".repeat(2), "line 3: a row of letters inside a matrix"),
        ("T A G C\n1 2 3 4 5\n1 2 3 4 5\n".into(), "line 1: this row has 5 values"),
        (">M\n1 2 3 4\n#N/A 2 3 4\n".into(), "line 3: M: '#N/A' is not a count"),
        ("A;C;G;T\n0,5;0,5;0;0\n".into(), "line 2: '0,5' is not a count"),
        (">chr1\nGATTACA\n".into(), "line 2: chr1: 'GATTACA' is not a count"),
        ("hello world".into(), "line 1: not a JASPAR, MEME"),
        (format!(">{}", "x".repeat(100_001)), "line 1: the line is over the limit"),
        (JASPAR.repeat(MAX_MOTIFS + 1), "at most 32000 matrices"),
        ("MEME version 4\n".into(), "the file holds no matrix"),
    ] {
        let error = read(&text).unwrap_err().to_string();
        assert!(error.starts_with("d/f.1.txt.gz") && error.contains(message), "{error}");
    }
}
