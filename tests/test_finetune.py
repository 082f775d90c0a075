"""`motiftok-train finetune`, `compare` and `score`, and the layouts of the suites."""

import gzip
import io
import os
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pandas
import pytest
from conftest import JASPAR, ROOT, SLICE, contents, letters, script, train_command, write_task

import motiftok
from motiftok import interpret, train
from motiftok.train._results import Result, run_folder
from motiftok.train._suites import find_tasks

DNA = letters(SLICE).upper()
SEQUENCES = [DNA[20 * at : 20 * at + 20] for at in range(60)]


def turned(bases):
    return bases.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(gzip.compress(text.encode()) if path.endswith(".gz") else text.encode())


def table(text):
    return pandas.read_csv(io.StringIO(text), sep="\t", na_values=".")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained") / "model"
    motiftok.Tokenizer(select="FOS::JUN", fallback="nucleotide").save(folder.parent / "tokenizer")
    flags = ["--size", "tiny", "--window", 32, "--steps", 1, "--validation-windows", 20]
    train_command(
        "pretrain", SLICE, "-o", folder, "--tokenizer", folder.parent / "tokenizer", *flags
    )
    return folder


def test_the_suites_are_read_as_their_authors_publish_them():
    splits = {"train": range(40), "dev": range(40, 50), "test": range(50, 60)}
    for split, rows in splits.items():
        text = "sequence,label\n" + "".join(f"{SEQUENCES[at]},{at % 2}\n" for at in rows)
        write(f"all/GUE/tf/3/{split}.csv", text)
        write(f"all/GUE/mouse/3/{split}.csv.gz", text)
    for split, rows in [(split, splits[split]) for split in ["train", "test"]]:
        # Names repeat in the published files.
        records = (
            f">chr1:1-20|{at % 2}\r\n{SEQUENCES[at][:9]}\r\n{SEQUENCES[at][9:]}\r\n" for at in rows
        )
        write(f"all/nt/H3/{split}.fna", "".join(records))
        frame = pandas.DataFrame([(SEQUENCES[at], "x", at % 2, "H4") for at in rows])
        Path("all/nt/H4").mkdir(exist_ok=True)
        frame.set_axis(["sequence", "name", "label", "task"], axis=1).to_parquet(
            f"all/nt/H4/{split}.parquet"
        )
        for at in rows:
            write(f"all/gb/demo/{split}/{['negative', 'positive'][at % 2]}/{at}.txt", SEQUENCES[at])
    write("all/gb/demo/train/positive/._1.txt", "\0\5")
    tasks = find_tasks(Path("all"))
    assert [(task.suite, task.name) for task in tasks] == [
        ("GUE", "mouse_3"),
        ("GUE", "tf_3"),
        ("GenomicBenchmarks", "demo"),
        ("NucleotideTransformer", "H3"),
        ("NucleotideTransformer", "H4"),
    ]
    assert find_tasks(Path("all/GUE/tf/3")) == [tasks[1]] and tasks[2].classes == [
        "negative",
        "positive",
    ]
    for task in tasks:
        sizes = [40, 10, 10] if task.suite == "GUE" else [36, 4, 10]
        assert [len(split.labels) for split in task.splits] == sizes
        assert sorted(task.test.sequences) == sorted(SEQUENCES[50:])
        assert not set(task.train.sequences) & set(task.validation.sequences)
        for sequences, labels in task.splits:
            assert labels == [SEQUENCES.index(sequence) % 2 for sequence in sequences]


def test_a_users_own_task_is_in_no_published_suite():
    for split, rows in {"train": range(40), "validation": range(40, 47), "test": [50]}.items():
        text = "sequence,label\n" + "".join(f"{SEQUENCES[at]},{at % 2}.0\n" for at in rows)
        write(f"GUE/mouse/liver/{split}.csv", text)
    [task] = find_tasks(Path("GUE"))
    assert (task.suite, task.validation.labels) == ("other", [0, 1, 0, 1, 0, 1, 0])


def test_copies_of_a_sequence_do_not_straddle_the_validation_split():
    copies = [*SEQUENCES, *map(str.lower, SEQUENCES), *map(turned, SEQUENCES)]
    for split in ["train", "test"]:
        write(f"task/{split}.fna", "".join(f">a|1\n{sequence}\n" for sequence in copies))
    [task] = find_tasks(Path("task"))
    held_out = {sequence.upper() for sequence in task.validation.sequences}
    assert len(task.validation.labels) == 18 and held_out == set(map(turned, held_out))


def test_dart_evals_splits_share_no_tf():
    rows = []
    for row, background in enumerate(SEQUENCES[:2]):
        rows += [f"{row}_raw_forward\t{background}", f"{row}_raw_reverse\t{turned(background)}"]
        for tf, matrix, strand in np.ndindex(7, 2, 2):
            name = f"{row}_TF_{tf}.H12CORE.{matrix}.P.B_{['forward', 'reverse'][strand]}"
            # A TF is known by the length of its sequences, and a true site by its G.
            rows += [f"{name}_true\t{background}{'G' * (tf + 1)}"]
            rows += [f"{name}_shuffled\t{background}{'T' * (tf + 1)}"]
    write("dart/processed_data/footprint_dataset_350.txt", "\n".join(rows))
    [task] = find_tasks(Path("dart"))
    assert [task] == find_tasks(Path("dart/processed_data/footprint_dataset_350.txt"))
    assert [len(set(map(len, split.sequences))) for split in task.splits] == [5, 1, 1]
    assert [len(split.labels) for split in task.splits] == [80, 16, 16]
    assert len({len(sequence) for split in task.splits for sequence in split.sequences}) == 7
    for sequences, labels in task.splits:
        assert labels == [int(sequence.endswith("G")) for sequence in sequences]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": ""}, "holds no task"),
        ({"a/Train.csv": "", "a/test.csv": ""}, "has Train.csv, but no train.csv"),
        ({"a/train.tsv": ""}, "has train.tsv, but no train.csv"),
        ({"train.csv": "sequence,label\nACG CGT,1", "test.csv": ""}, "line 2: the sequence has sp"),
        ({"train.csv": "sequence,label\nAC,1"}, "no test.csv"),
        ({"train.fna": ">a\nAC", "test.fna": ""}, "record 1: the header must end in"),
        ({"train.parquet": "AC", "test.parquet": ""}, "expected Parquet"),
        ({"train/a.csv.gz": "", "test/a.csv.gz": ""}, "download_dataset"),
        ({"footprint_dataset_350.txt": "a,b"}, "line 1: expected a row of DART-Eval"),
    ],
)
def test_a_bad_task_gets_a_message_that_names_the_cause(files, message):
    for name, text in files.items():
        write(f"task/{name}", text)
    with pytest.raises(motiftok.InputError, match=message):
        find_tasks(Path("task"))


def test_a_planted_site_is_learnt_once_and_its_classifier_is_interpreted(model):
    command = ["finetune", model, write_task("task", 400), "-o", "runs", "--learning-rate", 2e-3]
    first = table(train_command(*command, "--epochs", 2, "--seeds", 13).out)
    assert first.values[0, :3].tolist() == ["other", "task", 13] and first.macro_f1[0] > 0.9
    before = contents("runs")
    done = train_command(*command, "--epochs", 2, "--seeds", "13,42")
    assert "seed 13" not in done.err and "seed 42" in done.err
    assert table(done.out)[:1].equals(first) and before.items() < contents("runs").items()

    assert "epochs was 2 and is now 3" in train_command(*command, status=1).err
    Path("runs/other/task/seed-3407").mkdir()
    assert "holds no result" in train_command(*command, "--epochs", 2, status=1).err
    write_task("task", 100)
    assert "data was" in train_command(*command, "--epochs", 2, status=1).err
    other, _ = interpret.load(model)
    other.decoder.bias.data += 1
    other.save_pretrained(shutil.copytree(model, "other"))
    with pytest.raises(motiftok.SettingError, match="model was"):
        train.finetune("other", write_task("second"), "runs")

    folder = "runs/other/task/seed-13"
    pair = [SEQUENCES[0] + "AAAAAAAAAAA", SEQUENCES[0] + "GGATGACTCAT"]
    assert train.predict(folder, pair).tolist() == [0, 1]
    assert interpret.attribute(folder, pair[1], steps=4).by_tf()["FOS::JUN"] > 0
    assert interpret.occlusion(folder, sequences=pair)[0] == 0
    with pytest.raises(motiftok.SettingError, match="no sequence classifier"):
        interpret.occlusion(model, pair)


def test_a_sequence_that_is_too_long_is_an_error_unless_it_is_to_be_cut(model):
    with (write_task("task", 40) / "test.csv").open("a") as file:
        file.write(f"{DNA[:33]},1\n")
    command = ["finetune", model, "task", "-o", "runs", "--seeds", 1, "--epochs", 1]
    message = train_command(*command, status=1).err
    assert "35 tokens, and the model 34 positions; --truncate" in message
    assert not Path("runs").exists() and len(table(train_command(*command, "--truncate").out)) == 1


def write_results(folder, wrong, seeds=(1, 2), data="d"):
    """`wrong` has, by suite and task, how many of 1,000 examples are guessed wrongly."""
    labels = np.arange(1000) % 2
    for (suite, task), count in wrong.items():
        guesses = np.where(np.arange(1000) < count, 1 - labels, labels).tolist()
        for seed in seeds:
            run = run_folder(Path(folder), suite, task, seed)
            run.mkdir(parents=True)
            Result(suite, task, seed, folder, data, {}, 1, 1, labels.tolist(), guesses).write(run)


def test_the_comparison_has_means_and_paired_intervals_and_keeps_names_as_text():
    tasks = [("A", "$x^$"), ("A", 'say "y"'), ("B", "z")]
    write_results("first", dict(zip(tasks, [0, 0, 300], strict=True)))
    write_results("_$\\second$", dict(zip(tasks, [100, 100, 300], strict=True)), seeds=[1, 2, 3])
    command = ["compare", "first", "_$\\second$", "-o", "table.tsv", "--plot", "plot.svg"]
    done = train_command(*command)
    assert "warning: 3 runs are left out" in done.err
    lines = [line.split() for line in done.out.splitlines()]
    assert lines[0] == ["suite", "task", "first", "_$\\second$"]
    assert lines[-1][:5] == ["(all)", "(mean)", "0.900", "0.833", "(-0.067:"]
    rows = table(Path("table.tsv").read_text())[1::2].set_index(["suite", "task"])
    assert rows.macro_f1.tolist() == pytest.approx([0.9, 0.9, 0.9, 0.7, 0.7, 2.5 / 3], abs=1e-5)
    # A share of 0.1 has a standard error of 0.0095 in 1,000, and of 0.0067 in two such tasks.
    assert rows.loc[tasks[1], ["low", "high"]].tolist() == pytest.approx(
        [-0.1186, -0.0814], abs=3e-3
    )
    assert rows.loc[("A", "(mean)"), ["low", "high"]].tolist() == pytest.approx(
        [-0.113, -0.087], abs=2e-3
    )
    assert rows.loc[tasks[2], ["difference", "low", "high"]].tolist() == [0, 0, 0]
    drawn = Path("plot.svg").read_text()
    assert "A: $x^$" in drawn and "<!-- _$\\second$ -->" in drawn

    assert "already exists; --force replaces it" in train_command(*command, status=1).err
    same = train_command("compare", "first", "-o", "same", "--plot", "./same", status=1)
    assert "--output and --plot name the same file" in same.err
    write_results("third", {tasks[0]: 0}, data="other")
    assert "different examples" in train_command("compare", "first", "third", status=1).err
    assert "no finished run" in train_command("compare", "first", "absent", status=1).err


def test_scores_are_written_as_a_table_and_replace_no_input(model, capfd):
    rows = [
        (101, DNA[100], turned(DNA[100])),
        (201, DNA[200:203], DNA[200]),
        (301, DNA[300:400], DNA[300]),
    ]
    lines = (f'chr16\t{pos}\t"a\t{ref}\t{alt}\t.\t.\t.\n' for pos, ref, alt in rows)
    write("v.txt", "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n" + "".join(lines))
    command = ["score", model, SLICE, "v.txt"]
    done = train_command(*command)
    assert "warning: the score is NaN for 1 of 3" in done.err and "--window 32" in done.err
    with pytest.warns(UserWarning):
        expected = interpret.score_variants(model, SLICE, "v.txt")["score"]
    assert table(done.out).score.tolist() == pytest.approx(expected, rel=1e-5, nan_ok=True)
    assert table(done.out).id.tolist() == ['"a'] * 3 and np.isfinite(expected[:2]).all()

    write("scores.tsv", "mine")
    for flags, message in [
        (["-o", "scores.tsv"], "--force replaces it"),
        (["-o", "v.txt", "--force"], "is the input"),
        (["-o", model / "validation.tsv", "--force"], "is the input"),
        (["-o", "scores.parquet"], "may end in .tsv"),
        (["-o", "v.txt/scores.tsv"], "cannot be written"),
    ]:
        assert message in train_command(*command, *flags, status=1).err
    assert train_command(*command, "-o", "scores.tsv", "--force").out == ""
    assert Path("scores.tsv").read_text() == done.out
    train_command(*command, "-o", "new/scores.tsv.gz")
    assert gzip.decompress(Path("new/scores.tsv.gz").read_bytes()).decode() == done.out
    capfd.readouterr()
    train_command(*command, "-o", "-")
    assert capfd.readouterr().out == done.out and not Path("-").exists()
    # Under torchrun, only the first process scores.
    with mock.patch.dict(os.environ, WORLD_SIZE="2", RANK="1"):
        assert train_command(*command).out == ""
    assert "no config.json" in train_command("score", "someone/model", SLICE, "v.txt", status=1).err


def test_the_recognition_task_keeps_its_splits_apart(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benches")
    from motif_layers import GenomeDataset, make_splits

    # Each matrix is known by its number of C and G.
    matrices = [np.eye(4)[[1] * count + [0] * (20 - count)] for count in range(1, 11)] * 2
    splits = make_splits(GenomeDataset(SLICE, 60), matrices, [120, 40, 40], 60)
    kinds = []
    flanks = []
    for split in splits:
        assert split.labels == [1, 0] * (len(split.labels) // 2)
        for real, shuffled in zip(split.sequences[::2], split.sequences[1::2], strict=True):
            assert (real[:20], sorted(real[20:40]), real[40:]) == (
                shuffled[:20],
                sorted(shuffled[20:40]),
                shuffled[40:],
            )
        kinds += {sum(base in "CG" for base in sequence[20:40]) for sequence in split.sequences}
        flanks += {sequence[:20] + sequence[40:] for sequence in split.sequences}
    assert sorted(kinds) == list(range(1, 11)) and len(set(flanks)) == 100


def test_the_comparison_of_motif_layers_runs_from_end_to_end():
    write("g.fa", f">1\n{DNA[:20_000]}\n")
    task = ["--motifs", JASPAR, "--examples", 32, 4, 4, "--length", 24]
    budget = ["--steps", 1, "--epochs", 1, "--seeds", 1, "--variants", "motif-k6-no", "nucleotide"]
    reliance, header, row, _ = script(
        "benches/motif_layers.py", "g.fa", *task, *budget, "-o", "out"
    )
    assert reliance.startswith("motif-k6-no on recognition: enrichment")
    assert header.split()[2:] == ["motif-k6-no", "nucleotide"] and row.split()[1] == "recognition"
