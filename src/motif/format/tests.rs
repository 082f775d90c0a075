//! One matrix in every format, as people save it, and with every kind of fault.

use super::*;

const COLUMNS: [[f64; 4]; 2] = [[10.0, 5.0, 5.0, 0.0], [0.0, 0.0, 0.0, 20.0]];
const JASPAR: &str = ">M1 Ahr::Arnt\nA [ 10 0 ]\nC [ 5 0 ]\nG [ 5 0 ]\nT [ 0 20 ]\n";
const MEME: &str = "MEME version 4\nALPHABET= ACGT\nMOTIF M1 Ahr::Arnt\n\
    letter-probability matrix: alength= 4 w= 2 nsites= 20 E= 0\n0.5 0.25 0.25 0\n0 0 0 1\n";
const TRANSFAC: &str =
    "VV x\n//\nAC M1\nXX\nID V$X\nNA Ahr::Arnt\nP0 A C T G\n01 10 5 0 5 A\n02 0 0 20 0 T\nXX\n//\n";
const SQUARE: &str = ">M\n1 2 3 4\n5 6 7 8\n9 9 9 9\n0 0 0 9\n";

fn read(text: &str) -> Result<Vec<Counts>> {
    parse(text, "d/f.1.txt.gz", None)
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
        (
            "TF\tT1\nTF Name\tANT\nMotif\tM2_1.02\nPos\tA\tC\tG\tT\n1\t.5\t.25\t.25\t0\n2\t0\t0\t0\t1\n",
            "M2_1.02",
            "ANT",
        ),
        ("Pos A C G T\n1 .5 .25 .25 0\n2 0 0 0 1\n", "f.1", "f.1"),
        (&format!(">AT\t{homer}\t8.7\n0.5\t0.25\t0.25\t0\n0\t0\t0\t1\n"), homer, "CTCF"),
        (">CTCF.H12CORE.0.P.B\n10 5 5 0\n0 0 0 20\n", "CTCF.H12CORE.0.P.B", "CTCF"),
        (">AHR_HUMAN.H11MO.0.B\n10 5 5 0\n0 0 0 20\n", "AHR_HUMAN.H11MO.0.B", "AHR"),
    ] {
        let expected =
            [Counts { accession: accession.into(), name: name.into(), columns: COLUMNS.into() }];
        for saved in [
            text.replace('\n', "\r\n"),
            text.replace('\n', "\r"),
            text.replace('\n', " \n\n "),
            text.replace(' ', "\t"),
            text.replace('\t', "  "),
            format!("\u{FEFF}{}", text.trim_end()),
        ] {
            assert_eq!(read(&saved).unwrap(), expected, "{saved:?}");
        }
    }
}

#[test]
fn a_square_matrix_is_read_only_when_its_way_round_is_known() {
    assert!(read(SQUARE).unwrap_err().to_string().contains("--matrix-rows"));
    let first = |text: &str, rows| parse(text, "f", rows).unwrap()[0].columns[0];
    assert_eq!(first(SQUARE, Some(MatrixRows::Bases)), [1.0, 5.0, 9.0, 0.0]);
    assert_eq!(first(SQUARE, Some(MatrixRows::Positions)), [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(first(&format!("{SQUARE}>N\n1 1 1 9\n"), None), [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn faults_are_named_with_their_line() {
    for (text, message) in [
        (JASPAR.replace("C [ 5", "C [ -3"), "line 3: M1: -3 is negative"),
        (JASPAR.replace("C [ 5", "C [ NaN"), "line 3: M1: 'NaN' is not a count"),
        (JASPAR.replace("G [ 5", "G ["), "line 4: M1: this row has 1 counts"),
        (JASPAR.replace("G [", "E ["), "line 4: M1: a row for E"),
        (JASPAR.replace("G [", "C ["), "line 4: M1: a second row for C"),
        (JASPAR.replace("T [ 0 20 ]", ""), "line 1: M1: the matrix is 3 by 2"),
        (format!(">M0 X\n{JASPAR}"), "line 1: M0: the motif has no matrix"),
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
        (TRANSFAC.replace("AC M1", "AC M0\nAC M1"), "line 3: M0: the motif has no matrix"),
        ("hello world".into(), "line 1: not a JASPAR, MEME"),
        (format!(">M\n{}", "1 2 3 4\n".repeat(1001)), "line 1002: M: the matrix is over the limit"),
        (format!(">{}", "x".repeat(100_001)), "line 1: the line is over the limit"),
        (JASPAR.repeat(MAX_MOTIFS + 1), "at most 32000 matrices"),
        ("MEME version 4\n".into(), "the file holds no matrix"),
    ] {
        let error = read(&text).unwrap_err().to_string();
        assert!(error.starts_with("d/f.1.txt.gz") && error.contains(message), "{error}");
    }
}
