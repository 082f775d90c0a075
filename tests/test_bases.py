"""From tokens back to bases: decoding, and values carried either way."""

import pickle

import numpy as np
import pytest
import torch
from test_batches import BASES, DNA, SITE, VARIANTS, WINDOWS, variant_tokenizer
from transformers import BertForMaskedLM, pipeline

import motiftok
from motiftok import Masking, Tokenizer
from motiftok.hf import MotifTokenizer
from motiftok.torch import Collator, bases_to_tokens, tokens_to_bases
from motiftok.train import bert_config, pretrain

MODES = ["motif-k6-ov", "motif-k6-no"]


def word_tokenizer(**options):
    counts = 100 * np.eye(4)[["ACGT".index(base) for base in "GATTACAG"]]
    return Tokenizer(motifs={"M": counts}, background="uniform", device="cpu", **options)


@pytest.mark.parametrize("variant", VARIANTS)
def test_decoding_gives_the_dna_or_an_error(variant, bpe):
    tokenizer = variant_tokenizer(variant, bpe)
    windows = [f"{DNA[at : at + 20].lower()}R{DNA[at + 20 : at + 40]}" for at in range(0, 4000, 40)]
    decoded = 0
    for window, ids in zip(windows, tokenizer.encode_padded(windows)["input_ids"], strict=True):
        try:
            assert tokenizer.decode(ids) == window.upper().replace("R", "N")
            decoded += 1
        except motiftok.InputError:
            assert ids.max() >= tokenizer.first_motif_id
    assert decoded > 0
    if variant in ["k6-ov", "k6-no"]:
        batch = tokenizer.encode_padded([DNA[:300]], masking=BASES)
        visible = "".join(np.where(BASES.chosen(300), "N", list(DNA[:300])))
        assert tokenizer.decode(torch.from_numpy(batch["input_ids"][0])) == visible


@pytest.mark.parametrize("mode", ["overlap", "non-overlap"])
def test_a_tf_token_is_guessed_only_on_request(mode):
    tokenizer = word_tokenizer(mode=mode)
    for dna in ["GATTACAGCC", "CTGTAATCNCTGTAATC"]:
        encoding = tokenizer.encode(dna)
        with pytest.raises(motiftok.InputError, match="token 0 is <TF:M>.*consensus"):
            tokenizer.decode(encoding.ids)
        assert tokenizer.decode(encoding.ids, consensus=True, strands=encoding.strands) == dna
    assert tokenizer.decode([tokenizer.first_motif_id], consensus=True) == "GATTACAG"
    generic = word_tokenizer(mode=mode, motif_layer="generic")
    with pytest.raises(motiftok.InputError, match="has no consensus"):
        generic.decode(generic.encode("GATTACAG").ids, consensus=True)


def test_overlapping_pieces_spell_the_bases_of_tf_tokens_and_masks():
    tokenizer = word_tokenizer()
    ids = tokenizer.encode("CGATTACAGT").ids
    ids[3] = 4
    assert ids[1] == tokenizer.first_motif_id
    assert tokenizer.decode(ids) == tokenizer.decode(ids, consensus=True) == "CGATTACAGT"
    assert tokenizer.decode([]) == ""
    for wrong in [-100, len(tokenizer.vocabulary), 1 << 32]:
        with pytest.raises(motiftok.InputError, match=f"no id {wrong}"):
            tokenizer.decode([5, wrong])
    for wrong in [[[5]], [5.5], "ACGT"]:
        with pytest.raises(TypeError, match="one sequence"):
            tokenizer.decode(wrong)
    for options in [dict(consensus=True, strands=[]), dict(strands=[1])]:
        with pytest.raises(motiftok.SettingError, match="strands"):
            tokenizer.decode([5], **options)


@pytest.mark.parametrize("variant", MODES)
def test_values_go_from_bases_to_tokens(variant):
    spans = variant_tokenizer(variant).encode_padded(WINDOWS)["spans"]
    random = np.random.default_rng(0)
    values = [random.normal(size=(len(window), 2)) for window in WINDOWS]
    values[0][50] = np.nan
    for reduce, function in [("first", np.take), ("mean", np.mean), ("max", np.max)]:
        arguments = (0, 0) if reduce == "first" else (0,)
        expected = [
            [function(row[start:end], *arguments) if end else [-100] * 2 for start, end in pairs]
            for row, pairs in zip(values, spans, strict=True)
        ]
        np.testing.assert_allclose(bases_to_tokens(values, spans, reduce=reduce), expected)
    labels = bases_to_tokens([[], [False, True]], [[(0, 0)] * 2, [(0, 2), (0, 0)]], reduce="max")
    assert labels.dtype == torch.int64 and labels.tolist() == [[-100, -100], [1, -100]]
    with pytest.raises(motiftok.InputError, match="row 0 has values for 399 bases.* cover 400"):
        bases_to_tokens(torch.zeros(3, 399), spans)


@pytest.mark.parametrize("variant", MODES)
def test_values_go_from_tokens_to_bases_with_their_gradients(variant):
    hf = MotifTokenizer(variant_tokenizer(variant))
    batch = hf(WINDOWS, padding=True, padding_side="left", return_offsets_mapping=True)
    width = len(batch.input_ids[0])
    places = torch.arange(width).repeat(3, 1).float().requires_grad_()
    by_base = tokens_to_bases(places[..., None], batch.offset_mapping, fill=-1)[..., 0]
    for row, window in enumerate(WINDOWS):
        expected = [batch.char_to_token(row, base) for base in range(len(window))]
        assert by_base[row].tolist() == expected + [-1] * (400 - len(window))
    by_base.sum().backward()
    assert places.grad.sum(1).tolist() == list(map(len, WINDOWS))
    assert torch.equal(tokens_to_bases(places, batch.offset_mapping, bases=9)[:2], by_base[:2, :9])
    assert tokens_to_bases(torch.zeros(1, 0), torch.zeros(1, 0, 2), bases=2).tolist() == [[0, 0]]
    with pytest.raises(motiftok.InputError, match="tokens a row"):
        tokens_to_bases(places[:, 1:], batch.offset_mapping)


def test_the_hugging_face_tokenizer_finds_characters_and_tokens():
    hf = MotifTokenizer(word_tokenizer(mode="non-overlap"))
    one = pickle.loads(pickle.dumps(hf("C GATTACAG[MASK]", "TT", return_tensors="pt")))
    assert [one.char_to_token(char) for char in [0, 1, 2, 9, 10, 16]] == [1, None, 2, 2, 3, None]
    assert one.char_to_token(0, 1, sequence_index=1) == 6
    spans = [None, (0, 1), (2, 10), (10, 16), None, (0, 1), (1, 2), None]
    assert [one.token_to_chars(token) for token in range(8)] == spans
    cut = hf(["A", "CGATTACAGT"], padding=True, truncation=True, max_length=4)
    assert cut.token_to_chars(1, 2).end == 9 and cut.char_to_token(1, 9) is None
    overlapping = MotifTokenizer(word_tokenizer())(SITE)
    assert [overlapping.char_to_token(char) for char in range(19)] == list(range(1, 20))


@pytest.mark.parametrize("variant", MODES)
def test_fill_mask_gives_the_base_that_a_model_has_learnt(variant):
    tokenizer = variant_tokenizer(variant)
    hf = MotifTokenizer(tokenizer)
    text = f"{SITE}[MASK]{SITE}"
    hidden = tokenizer.encode_padded([f"{SITE}G{SITE}"], hidden=[np.arange(39) == 19])
    assert hf(text).input_ids == hidden["input_ids"][0].tolist()

    torch.manual_seed(0)
    model = BertForMaskedLM(bert_config(tokenizer, layers=1, width=16))
    collator = Collator(tokenizer, Masking(tile=1, predict="bases"))
    pretrain(model, [collator([SITE * 2] * 4)], 40, learning_rate=0.02)
    answers = pipeline("fill-mask", model=model.eval(), tokenizer=hf, device="cpu")(text, top_k=4)
    assert sorted(answer["token_str"] for answer in answers) == list("ACGT")
