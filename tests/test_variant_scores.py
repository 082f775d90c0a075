"""Scores of genetic variants, from models whose answers are known."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars
import pytest
import torch
import transformers
from conftest import MAF, SLICE, letters
from transformers import BertForMaskedLM, BertForSequenceClassification

import motiftok
from motiftok.hf import MotifTokenizer
from motiftok.interpret import attribute, occlusion, score_variants
from motiftok.msa import GPNForMaskedLM, features, gpn_config
from motiftok.torch import Collator
from motiftok.train import bert_config, pretrain

DNA = letters(SLICE).upper()
GENOME = "GGTCACACAGTTNCATGCAAGTCCGATTGA"
MASK = 4


def turned(bases):
    return bases.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def base_id(base):
    return 5 + "ACGT".index(base)


def files(*rows, genome=GENOME, name="1"):
    """Each row is a POS, a REF and an ALT."""
    Path("g.fa").write_text(f">chr1\n{genome}\n")
    lines = (f"{name}\t{pos}\t.\t{ref}\t{alt}\t.\t.\t.\n" for pos, ref, alt in rows)
    Path("v.vcf").write_text("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n" + "".join(lines))
    return "g.fa", "v.vcf"


@pytest.fixture(scope="module")
def bases():
    return motiftok.Tokenizer(variant="nucleotide", device="cpu")


class Known(torch.nn.Module):
    """Its logits are a function of the ids. It keeps the sequences that it saw."""

    device = "cpu"
    config = None

    def __init__(self, logits):
        super().__init__()
        self.logits = logits
        self.seen = []

    def forward(self, input_ids, attention_mask):
        self.seen += ["".join(" N  ?ACGT"[id] for id in row).strip() for row in input_ids]
        return SimpleNamespace(logits=self.logits(input_ids))


def repeats_the_last_token(ids):
    return torch.nn.functional.one_hot(ids.roll(1, 1), 9).float()


def counts_a_and_c(ids):
    return torch.stack([(ids == 5).sum(1), (ids == 6).sum(1)], 1).float()


def test_a_language_model_gives_its_log_odds_on_both_strands(bases):
    inputs = files(
        (5, "A", "C,G"), (11, "T", "G"), (15, "ATG", "CTC"), (3, "TCA", "T"), (13, "N", "A")
    )
    model = Known(repeats_the_last_token)
    with pytest.warns(UserWarning, match="NaN for 1 of 6 alleles") as caught:
        table = score_variants(model, bases, *inputs, window=6, batch_size=3)
    assert [warning.filename for warning in caught] == [__file__] * 2 and model.training
    # On the minus strand, the last token is the next base's complement.
    np.testing.assert_allclose(table["score"], [1, 0, 0, 1, np.nan, np.nan], atol=1e-9)
    assert model.seen[1:7] == ["GTC?CA", "GTC?CA", "CAG?TN", "TG?GAC", "TG?GAC", "NA?CTG"]
    assert polars.DataFrame(table).row(1) == ("1", 5, None, "A", "G", pytest.approx(0))
    forward = score_variants(model, bases, *files((11, "T", "G"), (12, "T", "G")), strand="+")
    assert forward["score"] == pytest.approx([1, -1])


def test_an_indel_is_scored_by_the_bases_on_either_side(bases):
    # The first two rows spell one deletion, and the fifth parts two Cs.
    rows = [(26, "AT", "A"), (27, "TT", "T"), (21, "G", "GG"), (2, "GT", "G"), (23, "C", "CA")]
    inputs = files(*rows, (24, "CG", "C"))
    model = Known(repeats_the_last_token)
    forward = score_variants(model, bases, *inputs, window=12, strand="+", batch_size=5)["score"]
    # A flanking base gains 1 where it now follows its like, and loses 1 where it no longer does.
    assert forward == pytest.approx([0, 0, 0, 0, -1, 0])
    model.seen.clear()
    joined = score_variants(model, bases, *files((7, "AC", "A")), window=9)["score"]
    assert joined == pytest.approx([1]) and len(model.seen) == 1 + 24
    assert model.seen[1:5] == ["CAC?CAGTT", "CAC?AGTTN", "CACAC?GTT", "CACA?GTTN"]


def test_a_model_is_refused_with_another_objective_or_tokenizer():
    inputs = files((2, "G", "A"))
    tokenizer, rebuilt = (motiftok.Tokenizer(select="CTCF", k=3, alpha=p) for p in [1e-4, 1e-3])
    model = BertForMaskedLM(bert_config(tokenizer, layers=1, width=16))
    pretrain(model, [Collator(tokenizer, motiftok.Masking(predict="tokens"))([DNA[:300]])], 1)
    model.save_pretrained("model")
    with pytest.raises(motiftok.InputError, match="holds no tokenizer"):
        score_variants("model", *inputs)
    for given in [model, "model"]:
        with pytest.raises(motiftok.SettingError, match="learnt to predict tokens"):
            score_variants(given, tokenizer, *inputs)
        for call, arguments in [
            (score_variants, inputs),
            (attribute, ["AC"]),
            (occlusion, [["AC"]]),
        ]:
            with pytest.raises(motiftok.SettingError, match="trained with another tokenizer"):
                call(given, rebuilt, *arguments)

    # A folder that records nothing still has the tokenizer that was saved in it.
    del model.config.motiftok
    model.save_pretrained("model")
    MotifTokenizer(tokenizer).save_pretrained("model")
    assert len(score_variants("model", *inputs)) == 1
    with pytest.raises(motiftok.SettingError, match="trained with another tokenizer"):
        score_variants("model", rebuilt, *inputs)


@pytest.mark.parametrize("variant", ["k6-no", "motif-k6-ov"])
def test_any_tokenizer_is_asked_for_the_hidden_base(variant, tokenizer):
    tokenizer = tokenizer if variant == "motif-k6-ov" else motiftok.Tokenizer(variant=variant)
    torch.manual_seed(0)
    config = bert_config(tokenizer, layers=1, width=16, max_length=42)
    config.initializer_range = 0.5
    model = BertForMaskedLM(config).eval()

    def log_odds(window, at, alt):
        ids = [2, *tokenizer.encode(f"{window[:at]}N{window[at + 1 :]}").ids, 3]
        place = ids.index(1)
        ids[place] = MASK
        chances = model(torch.tensor([ids])).logits[0, place].log_softmax(-1).tolist()
        return chances[base_id(alt)] - chances[base_id(window[at])]

    expected = []
    rows = []
    # The first and the last are too near an end to be in the middle of their windows.
    for start, at in [(0, 0), (30, 20), (60, 39)]:
        window = DNA[start : start + 40]
        alt = turned(window[at])
        rows.append((start + at + 1, window[at], alt))
        both = log_odds(window, at, alt) + log_odds(turned(window), 39 - at, turned(alt))
        expected.append(both / 2)
    table = score_variants(model, MotifTokenizer(tokenizer), *files(*rows, genome=DNA[:100]))
    assert table["score"] == pytest.approx(expected, abs=1e-4)
    with pytest.raises(motiftok.SettingError, match="window=900 .* 42 positions"):
        score_variants(model, tokenizer, "g.fa", "v.vcf", window=900)


def test_a_classifier_gives_its_change_whichever_way_an_indel_is_spelt(bases):
    deletions = [(3, "TCA", "T"), (7, "ACAG", "AG")]
    inputs = files(*deletions, (30, "A", "ACCC"), (1, "G", "A"), (20, "A", "A" + "C" * 9))
    model = Known(counts_a_and_c)
    with pytest.warns(UserWarning, match="1 of 5 .* longer than window=8"):
        table = score_variants(model, bases, *inputs, window=8, strand="+")
    assert model.seen[1:5] == ["TCACACAG", "TCACACAG", "ATTGA", "GGTCACAC"]
    assert model.seen[5:] == ["TCACAGTT", "TCACAGTT", "ATTGACCC", "AGTCACAC"]
    np.testing.assert_array_equal(table["score_0"], [-1, -1, 0, 1, np.nan])
    np.testing.assert_array_equal(table["score_1"], [-1, -1, 3, 0, np.nan])
    single = Known(lambda ids: counts_a_and_c(ids)[:, 1:])
    assert score_variants(single, bases, *files((4, "C", "A")))["score"].tolist() == [-0.5]
    assert score_variants(single, bases, *files()).columns[-2:] == ["alt", "score"]


def test_gpn_sees_the_other_species_at_the_hidden_base(bases, tokenizer):
    motiftok.convert_alignment(MAF, "msa", reference="hg38", genome=SLICE)
    alignment = motiftok.Alignment("msa")
    torch.manual_seed(0)
    sizes = dict(hidden_size=48, intermediate_size=48, num_hidden_layers=1, num_attention_heads=2)
    model = GPNForMaskedLM(gpn_config(**sizes, initializer_range=0.5)).eval()
    at = 170_100
    ref = DNA[at]
    alt = turned(ref)
    expected = 0
    for strand, place, pair in [("+", 64, alt + ref), ("-", 63, ref + alt)]:
        window = features(alignment.window("chr16", at - 64, at + 64, strand))
        window["input_ids"][place] = MASK
        logits = model(**{name: row[None] for name, row in window.items()}).logits[0, place]
        expected += (logits[base_id(pair[0])] - logits[base_id(pair[1])]).item() / 2
    _, vcf = files((at + 1, ref, alt), name="16")
    table = score_variants(model, bases, SLICE, vcf, alignment="msa")
    assert table["score"] == pytest.approx([expected], abs=1e-4)

    with pytest.raises(motiftok.SettingError, match="needs alignment="):
        score_variants(model, bases, SLICE, vcf)
    with pytest.raises(motiftok.SettingError, match="single bases"):
        score_variants(model, tokenizer, SLICE, vcf, alignment=alignment)
    for other in [DNA + "A", DNA[: at + 1] + turned(DNA[at + 1 :])]:
        Path("other.fa").write_text(f">16\n{other}\n")
        with pytest.raises(motiftok.InputError, match="different assemblies"):
            score_variants(model, bases, "other.fa", vcf, alignment=alignment)


def test_faults_are_found_before_any_allele_is_scored(bases):
    model = Known(repeats_the_last_token)
    inputs = files((4, "C", "A,<DEL>"), (5, "G", "T"))
    with pytest.raises(motiftok.InputError, match="line 3.*wrong assembly.*skip_mismatches=True"):
        score_variants(model, bases, *inputs, batch_size=1)
    assert model.seen == ["A" * 512]
    with pytest.warns(UserWarning, match="skipped 1 allele") as caught:
        assert len(score_variants(model, bases, *inputs, skip_mismatches=True)) == 1
    assert len(caught) == 2
    Path("r.bed").write_text("chr1 4 9\n")
    chosen = score_variants(model, bases, *files((4, "C", "A"), (5, "A", "T")), regions="r.bed")
    assert chosen["pos"].tolist() == [5]
    with pytest.raises(motiftok.SettingError, match="neither"):
        score_variants(Known(lambda ids: torch.zeros(*ids.shape, 2)), bases, *inputs)


def test_attribution_and_occlusion_take_the_hugging_face_tokenizer(tokenizer):
    model = BertForSequenceClassification(bert_config(tokenizer, layers=1, width=16))
    wrapped = MotifTokenizer(tokenizer)
    theirs, ours = (attribute(model, given, DNA[:30], steps=2) for given in [wrapped, tokenizer])
    assert theirs.scores.tolist() == ours.scores.tolist()
    assert occlusion(model, wrapped, [DNA[:30]]) == occlusion(model, tokenizer, [DNA[:30]])
    with pytest.raises(TypeError, match="MotifTokenizer, not str"):
        occlusion(model, "tokenizer", ["ACGT"])


def test_a_model_that_does_not_fit_is_refused_or_doubted(bases):
    inputs = files((2, "G", "A"))
    config = bert_config(bases, layers=1, width=16)
    k_mers = motiftok.Tokenizer(variant="k6-no", device="cpu")
    for model, tokenizer, keywords, message in [
        (transformers.BertLMHeadModel(config), bases, {}, "neither"),
        (transformers.BertForTokenClassification(config), bases, {}, "neither"),
        (BertForMaskedLM(config), k_mers, {}, "another tokenizer"),
        (BertForMaskedLM(config), bases, {"alignment": "a.zarr"}, "would not see it"),
    ]:
        with pytest.raises(motiftok.SettingError, match=message):
            score_variants(model, tokenizer, *inputs, **keywords)
    larger = BertForMaskedLM(bert_config(k_mers, layers=1, width=16))
    # A model that records nothing is taken at the caller's word.
    del larger.config.motiftok
    with pytest.warns(UserWarning, match="another tokenizer") as caught:
        score_variants(larger, bases, *inputs)
    assert caught[0].filename == __file__


def test_the_default_window_fits_robertas_positions(bases):
    sizes = dict(vocab_size=9, hidden_size=16, num_hidden_layers=1, num_attention_heads=2)
    config = transformers.RobertaConfig(max_position_embeddings=12, pad_token_id=0, **sizes)
    model = transformers.RobertaForMaskedLM(config)
    inputs = files((20, "A", "C"))
    expected = score_variants(model, bases, *inputs, window=9)["score"]
    assert score_variants(model, bases, *inputs)["score"] == pytest.approx(expected)


def test_a_clipped_region_gets_its_warning(bases):
    inputs = files((2, "G", "A"))
    Path("r.bed").write_text("chr1\t0\t999\n")
    with pytest.warns(UserWarning, match="cut at an end"):
        scores = score_variants(Known(counts_a_and_c), bases, *inputs, regions="r.bed", clip=True)
    assert len(scores) == 1
