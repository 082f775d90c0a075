"""`motiftok-train pretrain`, and the same call in Python."""

import itertools
import json
import math
import multiprocessing
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import (
    FIXTURES,
    MAF,
    SLICE,
    contents,
    letters,
    python,
    run,
    script,
    torchrun,
    train_command,
    write_task,
)
from torch.utils.data import DataLoader
from transformers import AutoModelForMaskedLM, AutoTokenizer, BertForMaskedLM

import motiftok
from motiftok import Masking, interpret, train
from motiftok.msa import AlignmentCollator, AlignmentDataset, GPNForMaskedLM, gpn_config
from motiftok.torch import Collator, GenomeDataset, Loader, Mixture, StoreDataset, Window
from motiftok.train import _folder, _markov, _sources

DNA = letters(SLICE).upper()
BERT = dict(
    model_type="bert",
    num_hidden_layers=1,
    hidden_size=16,
    intermediate_size=16,
    num_attention_heads=2,
)
SMALL = dict(variant="nucleotide", config=BERT, window=32, batch_size=8, checkpoint_steps=100)
BASES = motiftok.Tokenizer(variant="nucleotide", device="cpu")


@pytest.fixture(autouse=True)
def genome():
    """It has 20 windows of 32 bases for training, 10 for validation and 5 for testing."""
    Path("g.fa").write_text(
        f">1\n{DNA[:600]}{DNA[600:640].lower()}\n>8\n{DNA[640:960]}\n>9\n{DNA[960:1120]}\n"
    )


def weights(folder):
    return Path(folder, "model.safetensors").read_bytes()


def test_the_markov_model_is_the_sum_over_every_filling():
    random = np.random.RandomState(0)
    triples = random.rand(4, 4, 4)
    codes = random.randint(4, size=(3, 7))
    hidden = np.array([[1, 1, 0, 0, 0, 1, 1], [0, 0, 1, 1, 1, 0, 1], [0, 1, 0, 1, 0, 0, 0]], bool)
    expected = np.zeros((3, 7, 4))
    for row in range(3):
        choices = [range(4) if hidden[row, at] else [codes[row, at]] for at in range(7)]
        for bases in itertools.product(*choices):
            steps = (
                triples[bases[at : at + 3]] / triples[bases[at : at + 2]].sum() for at in range(5)
            )
            expected[row, range(7), bases] += triples[bases[:2]].sum() * math.prod(steps)
    expected /= expected.sum(-1, keepdims=True)
    assert _markov.posteriors(triples, np.where(hidden, -1, codes)) == pytest.approx(expected)
    bits = -np.log2(np.take_along_axis(expected, codes[..., None], -1))[hidden].mean()
    assert _markov.bits_a_base(triples, codes, hidden) == pytest.approx(bits)


def test_bits_are_those_of_the_source_whatever_the_tokenizer():
    # Independent bases with these shares take 1.24 bits each. A model that saw an answer would need fewer.
    bases = np.random.RandomState(0).choice(list("ACGT"), 32_000, p=[0.02, 0.48, 0.48, 0.02])
    Path("g.fa").write_text(f">1\n{''.join(bases)}\n")
    flags = ["--window", 32, "--steps", 20, "--variants", "k6-no", "-o", "models"]
    _, markov, model = (
        line.split("\t") for line in script("benches/hidden_bases.py", "g.fa", *flags)
    )
    assert float(markov[1]) == pytest.approx(1.24, abs=0.1) and model[0] == "k6-no-0"
    assert np.array(model[1:], float) == pytest.approx(np.array(markov[1:], float), abs=0.06)


def test_validation_and_test_chromosomes_are_never_trained_on():
    def places(dataset):
        return {item.location[:2] for item in _sources.evenly(dataset, 999)}

    def splits(*paths, **rules):
        data = _sources.open_genomes(paths, BASES, 32, rules)
        return places(data.train), places(data.validation)

    def names(*paths, **rules):
        return [sorted({name for name, _ in split}) for split in splits(*paths, **rules)]

    assert names("g.fa") == [["1"], ["8"]]
    assert names("g.fa", validation=["1"], test=["none"]) == [["8", "9"], ["1"]]
    Path("one.fa").write_text(f">20\n{DNA[:6400]}\n>9\n{DNA[6400:7000]}\n")
    assert names("g.fa", "one.fa") == [["1", "20"], ["20", "8"]]
    kept, held_out = splits("one.fa")
    assert (len(kept), len(held_out)) == (180, 20) and not kept & held_out
    with pytest.raises(motiftok.InputError, match="no record is the chromosome 8"):
        splits("one.fa", validation=["8"])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_killed_run_is_resumed_to_the_weights_of_an_unbroken_one(monkeypatch):
    # An epoch has three steps, and BERT has dropout.
    options = SMALL | dict(steps=8, checkpoint_steps=4, repeat_weight=0.5)
    unbroken = train.pretrain("g.fa", "unbroken", **options)
    advance = _folder.RunFolder.advance

    def die_in_the_last_checkpoint(folder, progress):
        if progress.step == 8:
            Path(folder.checkpoint(8), "model.safetensors").write_bytes(b"half")
            os.kill(os.getpid(), signal.SIGKILL)
        advance(folder, progress)

    with monkeypatch.context() as patch:
        patch.setattr(_folder.RunFolder, "advance", die_in_the_last_checkpoint)
        fork = multiprocessing.get_context("fork")
        child = fork.Process(target=train.pretrain, args=("g.fa", "model"), kwargs=options)
        child.start()
        child.join()
    assert child.exitcode == -signal.SIGKILL
    with pytest.raises(motiftok.InputError, match="not the folder of a finished model"):
        interpret.load("model")

    before = contents("model")
    with pytest.raises(FileExistsError, match="resume=True"):
        train.pretrain("g.fa", "model", **options)
    Path("other.fa").write_text(Path("g.fa").read_text().replace("ACG", "ACC", 1))
    for source, change, message in [
        ("g.fa", {"steps": 9}, "steps was 8 and is now 9"),
        ("g.fa", {"variant": "k6-no"}, "tokenizer was"),
        ("g.fa", {"config": BERT | {"hidden_act": "relu"}}, "architecture was"),
        ("other.fa", {}, "data was"),
    ]:
        with pytest.raises(motiftok.SettingError, match=message):
            train.pretrain(source, "model", resume=True, **options | change)
    assert contents("model") == before
    Path("model/config.json").write_text("{}")
    with pytest.raises(FileExistsError, match="config.json is not this run's"):
        train.pretrain("g.fa", "model", resume=True, **options)
    Path("model/config.json").unlink()

    # The second call finds the run finished.
    for _ in range(2):
        resumed = train.pretrain("g.fa", "model", resume=True, **options)
        assert contents("model") == contents("unbroken") and not Path("model/unfinished").exists()
        assert resumed.to_pandas().equals(unbroken.to_pandas())


def test_two_processes_see_disjoint_windows_and_fine_tune_together():
    write_task("task")
    Path("ranks.py").write_text(f"""
import json, os, pathlib, sys
from motiftok import _train_command, train
from motiftok.train._sources import Sources
seen, collator = [], Sources.collator
def noting(data, masking, repeat_weight=None):
    collate = collator(data, masking, repeat_weight)
    def note(windows):
        seen.extend(window.location[:2] for window in windows if repeat_weight == 0.5)
        return collate(windows)
    return note
Sources.collator = noting
train.pretrain("g.fa", "model", epochs=1, repeat_weight=0.5, **{SMALL})
pathlib.Path(os.environ["RANK"] + ".json").write_text(json.dumps(seen))
sys.exit(_train_command.main("finetune model task -o runs --seeds 1 --epochs 1".split()))
""")
    done = torchrun("ranks.py")
    first, second = (json.loads(Path(f"{rank}.json").read_text()) for rank in range(2))
    assert len(first) == len(second)
    assert sorted(first + second) == [["1", start] for start in range(0, 640, 32)]
    assert (
        len(done.stdout.splitlines()) == 2 and Path("runs/other/task/seed-1/result.json").exists()
    )
    # The processes' shares of the validation windows make up the whole.
    held_out = _sources.evenly(_sources.open_genomes(["g.fa"], BASES, 32, {}).validation, 99)
    [(step, _, bits, _)] = json.loads(Path("model/training.json").read_text())["validations"]
    nats = train.evaluate("model", [Collator(BASES)(held_out)])
    assert step == 2 and bits == pytest.approx(nats / math.log(2))


@pytest.mark.parametrize("predict", ["bases", "tokens"])
def test_a_corpus_is_trained_on_three_times_and_its_model_describes_itself(predict):
    motiftok.make_corpus("g.fa", "corpus", variant="k6-no", background="train", window=32)
    options = dict(config=BERT, batch_size=8, checkpoint_steps=9, predict=predict)
    table = train.pretrain("corpus", "model", **options)
    assert table["step"].tolist() == [9] and np.isnan(table["markov_bits"][0]) == (
        predict != "bases"
    )
    held_out = StoreDataset("corpus/validation")
    [batch] = Loader(held_out, Collator(masking=Masking(predict=predict)), len(held_out))
    model = AutoModelForMaskedLM.from_pretrained("model")
    nats = model(**batch).loss.item()
    assert table["validation_bits"][0] == pytest.approx(nats / math.log(2), abs=1e-4)
    saved = AutoTokenizer.from_pretrained("model").motiftok.hash
    assert model.config.motiftok == dict(version=1, tokenizer=saved, predict=predict, window=32)
    assert saved == held_out.store.tokenizer_hash
    assert Path("model/validation.png").read_bytes().startswith(b"\x89PNG")

    Path("corpus/notes.txt").write_text("These do not change the data.")
    assert train.pretrain("corpus", "model", resume=True, **options)["step"].tolist() == [9]

    other = Masking(predict={"bases": "tokens", "tokens": "bases"}[predict])
    with pytest.raises(motiftok.SettingError, match=f"learnt to predict {predict}"):
        train.evaluate("model", Loader(held_out, Collator(masking=other), 8))
    with pytest.raises(motiftok.SettingError, match="its own tokenizer"):
        train.pretrain("corpus", "other", variant="k6-ov", **options)
    Path("corpus/report.tsv").unlink()
    with pytest.raises(motiftok.InputError, match="no finished corpus"):
        train.pretrain("corpus", "other", **options)


@pytest.mark.parametrize(
    ("config", "precision"),
    [
        (BERT | {"model_type": "roberta"}, "fp32"),
        (BERT | {"model_type": "modernbert"}, "bf16"),
        (dict(model_type="distilbert", n_layers=1, dim=16, hidden_dim=16, n_heads=2), "fp32"),
    ],
)
def test_any_masked_architecture_is_trained_and_fine_tuned(config, precision):
    Path("config.json").write_text(json.dumps(config))
    train.pretrain(
        "g.fa", "model", steps=2, precision=precision, **SMALL | {"config": "config.json"}
    )
    model, _ = interpret.load("model")
    assert model.config.model_type == config["model_type"] and model.dtype == torch.float32
    options = dict(seeds=1, epochs=1, learning_rate=1e-9, precision=precision)
    train.finetune("model", write_task("task", 40), "runs", **options)
    classifier, _ = interpret.load("runs/other/task/seed-1")
    tuned = classifier.base_model.state_dict()
    for name, values in model.base_model.state_dict().items():
        torch.testing.assert_close(tuned[name], values)


def test_an_alignment_trains_a_model_that_knows_its_species():
    motiftok.convert_alignment(MAF, "msa", reference="hg38", genome=SLICE)
    options = dict(size="tiny", window=32, steps=40, checkpoint_steps=40, validation_windows=64)
    table = train.pretrain("msa", "model", exclude="mm10", **options)
    assert table["validation_bits"][0] < table["markov_bits"][0] - 0.3
    species = motiftok.Alignment("msa", exclude="mm10").species
    assert interpret.load("model")[0].config.motiftok["species"] == ["hg38", *species]

    at = 170_100
    rows = [f"chr16\t{at + 1}\t.\t{DNA[at]}\t{alt}\t.\t.\t.\n" for alt in "ACGT" if alt != DNA[at]]
    Path("v.vcf").write_text("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n" + "".join(rows))
    score = ["score", "model", SLICE, "v.vcf", "--alignment", "msa"]
    printed = train_command(*score).out
    assert len(printed.splitlines()) == 4
    assert train_command(*score, "--species", ",".join(species)).out == printed
    turned = train_command(*score, "--species", ",".join(species[::-1]), status=1)
    assert "in that order with --species" in turned.err
    windows = AlignmentDataset(motiftok.Alignment("msa", species=species[::-1]), 32)
    with pytest.raises(motiftok.SettingError, match="in that order with species="):
        train.evaluate("model", Loader(windows, AlignmentCollator(), 8))
    with pytest.raises(motiftok.SettingError, match="this batch has none"):
        train.evaluate("model", [Collator(BASES)([DNA[:30]] * 8)])
    with pytest.raises(motiftok.SettingError, match="cannot be fine-tuned"):
        train.finetune("model", write_task("task"), "runs")


def test_a_batch_with_nothing_masked_has_a_loss_of_zero():
    bert = BertForMaskedLM(train.bert_config(BASES, layers=1, width=16))
    losses = []
    batch = Collator(BASES)(["N" * 50])
    assert train.pretrain(bert, [batch], 2, after_step=lambda *step: losses.append(step)) == [0, 0]
    assert losses == [(1, 0), (2, 0)] and all(part.isfinite().all() for part in bert.parameters())

    gpn = GPNForMaskedLM(gpn_config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2))
    batch = AlignmentCollator()([Window(np.full((50, 2), ord("-"), np.uint8), 0, 0)])
    # Trainer gives the count of the labels.
    for options in [{}, {"num_items_in_batch": torch.tensor(0)}]:
        loss = gpn(**batch, **options).loss
        loss.backward()
        assert loss == 0 and all(part.grad.isfinite().all() for part in gpn.parameters())


def test_the_command_names_its_flags_and_leaves_other_files_alone():
    Path("mine").mkdir()
    Path("mine/config.json").write_text("{}")
    shutil.copytree("mine", "seed=1")
    Path("gpt.json").write_text('{"model_type": "gpt2"}')
    Path("odd.json").write_text(json.dumps(BERT | {"hidden_size": 15}))
    for flags, message in [
        (["-o", "mine"], "mine already exists"),
        (["-o", "mine", "--resume"], "mine already exists"),
        (["-o", "seed=1"], "seed=1 already exists"),
        (["-o", "a", "--repeat-weight", "nan"], "--repeat-weight must be a finite number"),
        (["-o", "a", "--steps", 0], "--steps must be above 0"),
        (["-o", "a", "--steps", 1, "--epochs", 1], "give --epochs or --steps, not both"),
        (["-o", "a", "--validation", 7], "7, which --validation names"),
        (["-o", "a", "--config", "gpt.json"], "not a masked architecture"),
        (["-o", "a", "--config", "odd.json"], "--config gives no bert model"),
        (["-o", "a", "--config", "someone/model"], "someone/model"),
        (["-o", "a", "--config", "g.fa"], "not JSON"),
    ]:
        small = ["--variant", "nucleotide", "--window", 32]
        assert message in train_command("pretrain", "g.fa", *small, *flags, status=1).err
    # A run that fails before its first checkpoint leaves nothing in the way.
    diverging = ["--size", "tiny", "--steps", 3, "--checkpoint-steps", 3, "--learning-rate", 1e30]
    said = train_command("pretrain", "g.fa", *small, *diverging, "-o", "b", status=1).err
    assert "lower --learning-rate" in said
    assert contents("b") == {}
    assert contents("mine") == {"config.json": b"{}"} and not Path("a").exists()


def test_without_the_extra_the_command_has_its_help_and_says_what_to_install():
    code = """
        import sys
        sys.modules.update(torch=None, transformers=None, accelerate=None)
        from motiftok._train_command import main
        sys.exit(main())
    """
    assert "--repeat-weight" in python(code, "pretrain", "--help").stdout
    [line] = python(code, "compare", "runs", status=1).stderr.splitlines()
    assert line.startswith("error: ") and "motiftok[train]" in line


def test_the_installed_command_trains_the_default_model():
    Path("g.fa").write_text(Path("g.fa").read_text().upper())
    flags = ["--variant", "nucleotide", "--window", 32, "--steps", 1, "--repeat-weight", 0.1]
    program = Path(sys.executable).with_name("motiftok-train")
    done = run("pretrain", "g.fa", "-o", "model", *flags, program=program)
    assert "--repeat-weight changes nothing" in done.stderr
    assert json.loads(Path("model/config.json").read_text())["hidden_size"] == 512


def test_a_model_refuses_the_batches_of_another_tokenizer_or_objective():
    own, other = (motiftok.Tokenizer(motif_layer="none", k=k, device="cpu") for k in [2, 3])
    model = BertForMaskedLM(train.bert_config(own, layers=1, width=16))
    windows = GenomeDataset("g.fa", 32)
    train.pretrain(model, Loader(windows, Collator(own), 8), 1)
    other.tokenize_file("g.fa", "store", window=32)
    tokens = Masking(predict="tokens")
    for batches, message in [
        (Loader(windows, Collator(other), 8), "another tokenizer"),
        (DataLoader(windows, 8, collate_fn=Collator(other)), "another tokenizer"),
        (Loader(Mixture([StoreDataset("store")]), Collator(masking=None), 8), "another tokenizer"),
        (Loader(windows, Collator(own, tokens), 8), "learnt to predict bases"),
        ([Collator(own, tokens)([DNA[:400]])], "learnt to predict bases"),
    ]:
        with pytest.raises(motiftok.SettingError, match=message):
            train.evaluate(model, batches)
        with pytest.raises(motiftok.SettingError, match=message):
            train.pretrain(model, batches, 1)
    assert model.config.motiftok == dict(version=1, tokenizer=own.hash, predict="bases")


def test_what_an_earlier_release_trained_still_opens():
    shutil.copytree(FIXTURES / "v1/pretrained.model", "model")
    Path("g.fa").write_text(Path("g.fa").read_text().upper())
    model, tokenizer = interpret.load("model")
    assert model.config.motiftok == dict(
        version=1, tokenizer=BASES.hash, predict="bases", window=32
    )
    options = SMALL | {"config": BERT | {"max_position_embeddings": 35}}
    assert train.pretrain("g.fa", "model", steps=2, resume=True, **options)["step"].tolist() == [2]
    assert weights("model") == weights(FIXTURES / "v1/pretrained.model")
    assert train.compare(FIXTURES / "v1/finetuned")["macro_f1"] == pytest.approx([1 / 3] * 2)
    assert type(interpret.load(FIXTURES / "v1/gpn.model")[0]) is GPNForMaskedLM


def test_the_example_trains_a_model_that_describes_itself():
    script("examples/own_trainer.py", "g.fa", "model")
    assert interpret.load("model")[0].config.motiftok["predict"] == "bases"
