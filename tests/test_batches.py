"""Masking bases before tokenizing, and what else a batch has on request."""

import pickle

import numpy as np
import pytest
import torch
from conftest import SLICE, letters, run

import motiftok
from motiftok import Masking, Tokenizer
from motiftok.msa import AlignmentCollator
from motiftok.torch import Collator, StoreDataset, Window

DNA = letters(SLICE).upper()
SITE = "TTGCCACCAGGGGGCGCTA"
WINDOWS = [DNA[:400], f"{SITE}NNR{DNA[1000:1200]}-{SITE}", ""]
BASES = Masking(seed=3)
TOKENS = Masking(predict="tokens")
FALLBACKS = ["k6-ov", "k6-no", "bpe-ov", "bpe-no"]
VARIANTS = [
    *(f"{layer}-{fallback}" for layer in ["motif", "shuffled"] for fallback in FALLBACKS),
    *["nucleotide", "k6-ov", "k6-no", "bpe-no"],
]
# A few matrices at a loose threshold give many hits, and take little time to calibrate.
FEW = dict(select=["CTCF", "GATA1", "SP1", "FOS", "SOX2"], alpha=0.01, device="cpu")
PAD, UNK, CLS, SEP, MASK = range(5)


def variant_tokenizer(variant, bpe=None):
    options = FEW if variant.startswith(("motif", "shuffled")) else {"device": "cpu"}
    return Tokenizer(variant=variant, bpe=bpe if "bpe" in variant else None, **options)


def base_ids(bases):
    return np.array([5 + "ACGT".index(base) if base in "ACGT" else UNK for base in bases], int)


def assert_equal(batch, expected):
    assert list(batch) == list(expected)
    for name in batch:
        assert np.array_equal(batch[name], expected[name]), name


def draw(key, number):
    """SplitMix64, as docs/tokens.md has it."""
    z = (key + (number + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def test_each_sequence_draws_its_tiles_as_the_manual_says():
    tiles = []
    for index in range(60):
        key = draw(draw(3, 1), index)
        tile = 1 + ((draw(key, 5) >> 32) * 10 >> 32)
        phase = (draw(key, 0) >> 32) * tile >> 32
        draws = [draw(draw(key, 1), (base + phase) // tile) >> 32 for base in range(200)]
        expected = [high < int(0.15 * 2**32) for high in draws]
        for masking in [BASES, Masking(tile, seed=3), Masking(tile, seed=3, predict="tokens")]:
            assert masking.chosen(200, epoch=1, index=index).tolist() == expected
        tiles.append(tile)
    assert set(tiles) == set(range(1, 11))


def test_bases_are_predicted_unless_one_of_berts_shares_is_given():
    maskings = [Masking(), Masking(tile=10), Masking(keep=0.1), Masking(randomize=0.1)]
    assert [masking.predict for masking in maskings] == ["bases", "bases", "tokens", "tokens"]
    assert np.array_equal(TOKENS.chosen(500), Masking(tile=10).chosen(500))


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_input_depends_on_the_visible_bases_alone(variant, bpe):
    tokenizer = variant_tokenizer(variant, bpe)
    random = np.random.default_rng(0)
    for index, window in enumerate(WINDOWS * 3):
        bases = np.array(list(window), "U1")
        chosen = BASES.chosen(len(window), epoch=2, index=index)
        hidden = chosen & (base_ids(window) != UNK)
        options = dict(masking=BASES, epoch=2, indices=[index], special_tokens=False)
        options |= dict(details=True, repeat_weight=0.5)
        batch = tokenizer.encode_padded([window], **options)

        unknown = tokenizer.encode("".join(np.where(hidden, "N", bases)))
        masked = hidden[unknown.starts]
        assert masked.sum() == hidden.sum()
        assert np.array_equal(batch["input_ids"][0], np.where(masked, MASK, unknown.ids))
        labels = np.where(masked, base_ids(window)[unknown.starts], -100)
        assert np.array_equal(batch["labels"][0], labels)
        by_hand = tokenizer.encode_padded([window], **options | dict(masking=None, hidden=[chosen]))
        assert_equal(by_hand, batch)

        for _ in range(5):
            other = np.where(hidden, random.choice(list("ACGT"), len(window)), bases)
            changed = tokenizer.encode_padded(["".join(other)], **options)
            assert np.array_equal(changed["labels"][0][masked], base_ids(other[hidden]))
            assert_equal(changed | {"labels": batch["labels"]}, batch)


def test_hidden_counts_bases_may_be_padded_and_joins_the_chosen_bases():
    tokenizer = variant_tokenizer("k6-no")
    hidden = torch.tensor([[False, True, True, False], [True, False, False, False]])
    batch = tokenizer.encode_padded(["A c\nNT", "G"], hidden=hidden)
    assert batch["input_ids"].tolist() == [[CLS, 5, MASK, UNK, 8, SEP], [CLS, MASK, SEP, 0, 0, 0]]
    assert batch["labels"].tolist() == [[-100, -100, 6, -100, -100, -100], [-100, 7] + [-100] * 4]
    picked = np.arange(400) % 50 == 0
    assert_equal(
        tokenizer.encode_padded([DNA[:400]], masking=BASES, hidden=[picked]),
        tokenizer.encode_padded([DNA[:400]], hidden=[picked | BASES.chosen(400)]),
    )


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (dict(hidden=[[True]]), motiftok.InputError, "2 bases, but `hidden` has only 1"),
        (dict(hidden=[[False, False, True]]), motiftok.InputError, "true past its end"),
        (dict(hidden=[]), motiftok.SettingError, "one array for each sequence"),
        (dict(hidden=[[0, 1]]), TypeError, "booleans"),
        (dict(hidden=[True, False]), TypeError, "for each sequence"),
        (dict(hidden=[[True, False]], masking=TOKENS), motiftok.SettingError, "predicts bases"),
        (dict(masking=Masking(predict="base")), motiftok.SettingError, '"tokens" or "bases"'),
        (dict(masking=Masking(predict="bases", keep=0.1)), motiftok.SettingError, "must be 0"),
        (dict(masking=Masking(tile=0)), motiftok.SettingError, "at least one base"),
        (dict(masking=BASES, indices=[]), motiftok.SettingError, "one index"),
        (dict(pad_to_multiple_of=-8), motiftok.SettingError, "at least 1"),
        (dict(pad_to_multiple_of=8, max_length=514), motiftok.SettingError, "a multiple of"),
        (dict(pad_to_multiple_of=1 << 63), motiftok.InputError, "at most"),
        (dict(repeat_weight=-1), motiftok.SettingError, "not negative"),
        (dict(repeat_weight=float("nan")), motiftok.SettingError, "finite"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        variant_tokenizer("nucleotide").encode_padded(["AC"], **options)


@pytest.mark.parametrize("variant", ["motif-k6-ov", "motif-k6-no"])
def test_details_are_the_encodings_and_masking_covers_them(variant):
    tokenizer = variant_tokenizer(variant)
    # The long row is tokenized in several parts.
    windows = [*WINDOWS, DNA * (1 + 600_000 // len(DNA))]
    for window in windows:
        batch = tokenizer.encode_padded([window], details=True)
        encoding = tokenizer.encode(window)
        scores = np.nan_to_num(encoding.scores).astype(np.float32)
        assert np.array_equal(batch["strands"][0], np.pad(encoding.strands, 1))
        assert np.array_equal(batch["scores"][0], np.pad(scores, 1))
        if variant.endswith("ov"):
            assert batch["base_ids"][0].tolist() == [CLS, *base_ids(window), SEP]
        else:
            assert "base_ids" not in batch

    plain = tokenizer.encode_padded(WINDOWS, details=True)
    batch = tokenizer.encode_padded(WINDOWS, details=True, masking=Masking(keep=0.5))
    masked = batch["labels"] != -100
    assert set(plain["strands"][masked]) == {-1, 0, 1}
    for name, cover in [("strands", 0), ("scores", 0), ("base_ids", MASK)]:
        if name in plain:
            assert np.array_equal(batch[name], np.where(masked, cover, plain[name]))


@pytest.mark.parametrize("masking", [None, TOKENS, BASES])
@pytest.mark.parametrize("variant", ["motif-k6-ov", "motif-k6-no"])
def test_a_token_that_starts_in_lower_case_gets_the_repeat_weight(variant, masking):
    window = f"{DNA[:100]}{DNA[100:203].lower()}n-{DNA[203:300]}"
    is_lower = np.array([letter.islower() for letter in window])
    batch = variant_tokenizer(variant).encode_padded(
        [window, f"{window[:50]}\r\n{window[50:150]}"], masking=masking, repeat_weight=0.25
    )
    starts, ends = batch["spans"].transpose(2, 0, 1)
    expected = np.where(is_lower[starts] & (ends > starts), 0.25, 1.0)
    assert np.array_equal(batch["loss_weight"], expected) and (expected < 1).any(1).all()


@pytest.mark.parametrize("masking", [TOKENS, BASES])
@pytest.mark.parametrize(("weight", "shares"), [(0, [1, 0]), (0.2, [1, 0.2]), (4, [0.25, 1])])
def test_a_collator_keeps_labels_in_proportion_to_their_weights(masking, weight, shares):
    tokenizer = variant_tokenizer("motif-k6-ov")
    windows = [Window(DNA[:40_000], 0, 0), Window(DNA[:40_000].lower(), 1, 0)]
    plain = Collator(tokenizer, masking, details=True)(windows)
    batch = Collator(tokenizer, masking, details=True, repeat_weight=weight)(windows)
    labels, all_labels = batch.pop("labels"), plain.pop("labels")
    kept = labels != -100
    assert torch.equal(labels[kept], all_labels[kept])
    assert (kept.sum(1) / (all_labels != -100).sum(1)).tolist() == pytest.approx(shares, abs=0.02)
    # No label is weighted a second time, and a token that lost its label is still hidden.
    assert (batch.pop("loss_weight")[kept] == 1).all()
    assert_equal(batch, plain)


def test_the_width_is_rounded_up_with_padding():
    tokenizer = variant_tokenizer("motif-k6-ov")
    options = dict(masking=BASES, details=True, repeat_weight=0.5)
    rounded = tokenizer.encode_padded(WINDOWS, pad_to_multiple_of=64, **options)
    assert_equal(
        rounded, tokenizer.encode_padded(WINDOWS, max_length=448, pad_to_max_length=True, **options)
    )
    collator = Collator(tokenizer, max_length=128, truncation=True, pad_to_multiple_of=8)
    widths = [collator([DNA[:bases]])["input_ids"].shape[1] for bases in [6, 7, 400]]
    assert widths == [8, 16, 128]


def test_the_collator_gives_the_tokenizers_batch_or_says_that_it_needs_bases(human):
    tokenizer = variant_tokenizer("motif-k6-no")
    options = dict(details=True, repeat_weight=1, pad_to_multiple_of=8)
    collator = pickle.loads(pickle.dumps(Collator(tokenizer, BASES, spans=True, **options)))
    tokenized = {"input_ids": [5], "offset_mapping": [(0, 1)]}
    items = [Window(tokenized | {"sequence": text}, row, 0) for row, text in enumerate(WINDOWS)]
    assert_equal(collator(items), tokenizer.encode_padded(WINDOWS, masking=BASES, **options))

    run("tokenize", human, "--variant", "k6-no", "--window", 100, "-o", "out")
    stored = [StoreDataset("out")[0]]
    assert Collator(None, TOKENS, pad_to_multiple_of=32)(stored)["input_ids"].shape == (1, 32)
    with pytest.raises(motiftok.SettingError, match='corpus.*GenomeDataset.*predict="tokens"'):
        Collator()(stored)
    for option in [{"details": True}, {"repeat_weight": 0.1}]:
        with pytest.raises(motiftok.SettingError, match="needs each item's bases"):
            Collator(None, TOKENS, **option)(stored)


@pytest.mark.parametrize("variant", ["motif-k6-ov", "motif-k6-no"])
def test_an_alignments_batch_does_not_show_the_hidden_reference(variant):
    collator = AlignmentCollator(variant_tokenizer(variant), BASES)
    reference = np.array(list(DNA[:400]))
    batches = []
    for bases in [reference, np.where(BASES.chosen(400), "A", reference)]:
        item = {"human_sequence": "".join(bases), "species_sequences": [DNA[:400], DNA[400:800]]}
        batches.append(collator([Window(item, 0, 0)]))
    first, second = batches
    assert not torch.equal(first.pop("labels"), second.pop("labels"))
    assert_equal(first, second)
    is_motif = first["input_ids"] >= collator._tokenizer.first_motif_id
    assert is_motif.any() and torch.equal(first["conserved"][..., 0], is_motif)
