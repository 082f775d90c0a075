"""Stores, read with NumPy alone as docs/formats.md describes them."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from conftest import SLICE, column, contents, fasta, manifest, motifs, run, table


def rows_of(store):
    vocabulary = json.loads(Path(store, "vocabulary.json").read_text())
    ids = column(store, "ids").tolist()
    names = column(store, "names").tobytes()
    details = ["lengths", "patterns", "scores", "p_values"]
    hits = zip(*(column(store, name).tolist() for name in details), strict=True)
    sequences = column(store, "sequences").tolist()
    overlap = manifest(store)["mode"] == "overlap"
    ends = [row[5] for row in sequences[1:]] + [len(ids)]
    for (_, name_start, name_end, start, end, first, _, _), last in zip(
        sequences, ends, strict=True
    ):
        for token in ids[first:last]:
            text = vocabulary["tokens"][token]
            evidence = ["."] * 4
            length = 1 if text == "[UNK]" else len(text)
            if token >= vocabulary["first_motif"]:
                length, pattern, score, p = next(hits)
                accession = vocabulary["accessions"][pattern // 2]
                evidence = ["+-"[pattern % 2], accession, f"{score / 100:.2f}", f"{p:.6e}"]
            name = names[name_start:name_end].decode()
            yield [name, str(start), str(start + length), str(token), text, *evidence]
            start += 1 if overlap else length
        assert start == end


@pytest.mark.parametrize("flags", [[], ["--mode", "non-overlap"], ["--window", 500, "--k", 3]])
def test_a_store_holds_the_whole_token_table(human, flags):
    run("tokenize", human, *flags, "--details", "-o", "out")
    assert list(rows_of("out")) == table("tokenize", human, *flags)


def test_checksums_cover_every_column(human):
    run("tokenize", human, "--details", "-o", "out")
    shards = [shard for entry in manifest("out")["columns"].values() for shard in entry["shards"]]
    assert len(shards) == 7
    for shard in shards:
        values = np.load(Path("out", shard["file"]))
        assert (len(values), zlib.crc32(values.tobytes())) == (shard["rows"], shard["crc32"])


@pytest.mark.parametrize(("k", "dtype"), [(7, np.uint16), (8, np.uint32)])
def test_ids_are_as_wide_as_the_vocabulary_needs(k, dtype):
    run("tokenize", "-", *motifs(M="GATTACAG"), "--k", k, "-o", "out", stdin=fasta("T" * k))
    ids = column("out", "ids")
    assert (ids.dtype, ids[0]) == (dtype, 8 + 4**k)


@pytest.mark.parametrize("mode", ["overlap", "non-overlap"])
def test_threads_and_chunks_change_no_byte(mode):
    command = ["tokenize", SLICE, "--mode", mode, "--details"]
    run(*command, "--threads", 1, "-o", "one")
    run(*command, "--threads", 5, "--chunk-size", 997, "-o", "five")
    assert contents("one") == contents("five")
