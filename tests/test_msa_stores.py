"""Alignment stores as zips, after damage, and under `--force`."""

import json
import multiprocessing
import os
import pickle
import shutil
import subprocess
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest
import zarr
from conftest import BINARY, FIXTURES, MAF, SLICE, contents, peak_mib, run
from test_lasting import disk_of

import motiftok

# Two chromosomes. Of the three chunks of chr1, the middle one is unaligned and has no file.
BLOCKS = "".join(
    f"a\ns hg.{name} {start} 4 + 1500 ACGT\ns mm.1 0 3 + 9 AC-A\n\n"
    for name, start in [("chr1", 0), ("chr1", 1100), ("chr2", 0)]
)
CONVERT = ["msa", "-", "--reference", "hg", "--species", "mm"]


def convert(output, *flags, status=0):
    return run(*CONVERT, "-o", output, *flags, stdin=BLOCKS, status=status)


def read_all(store, status=0):
    Path("all.bed").write_text("chr1 0 1500\nchr2 0 1500\n")
    return run("msa", store, "--regions", "all.bed", status=status)


def write_zip(path, files, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)


def gpn_store():
    """A store as GPN's workflow makes it: blosc, no attributes, and a soft-masked reference."""
    cells = np.random.RandomState(0).choice(np.array(list("ACGTacgtN-"), "S1"), (3000, 90))
    group = zarr.open_group("89.zarr", mode="w", zarr_format=2)
    blosc = {"id": "blosc", "cname": "lz4", "clevel": 5, "shuffle": 1}
    for name in ["1", "X"]:
        array = group.create_array(
            name, shape=cells.shape, chunks=(512, 90), dtype="S1", compressors=blosc
        )
        array[:] = cells
    expected = cells.tobytes().upper().replace(b"N", b"-")
    return np.frombuffer(expected, np.uint8).reshape(cells.shape)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("folder", ["", "data/89.zarr/"])
def test_gpns_store_is_read_however_it_was_zipped(compression, folder):
    expected = gpn_store()
    files = {folder + name: content for name, content in contents("89.zarr").items()}
    write_zip("89.zarr.zip", {f"{folder}1/": b""} | files, compression)
    alignment = motiftok.Alignment("89.zarr.zip")
    assert alignment.lengths == {"1": 3000, "X": 3000} and len(alignment.species) == 89
    assert np.array_equal(alignment.window("X", 500, 3000), expected[500:])
    assert "12 chunks decode" in run("verify", "89.zarr.zip").stdout


@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.filterwarnings("ignore:The data type", "ignore:Duplicate name")
def test_of_two_entries_that_zarr_wrote_under_one_name_the_last_counts(zarr_format):
    with zarr.storage.ZipStore("z.zip", mode="w") as store:
        group = zarr.open_group(store, mode="w", zarr_format=zarr_format)
        array = group.create_array("1", shape=(2, 2), dtype="S1")
        array[:] = b"A"
        array[:] = b"C"
    assert motiftok.Alignment("z.zip").window("1", 0, 2).tobytes() == b"CCCC"


def check_windows(alignment, expected, seed):
    for start in np.random.RandomState(seed).randint(2900, size=200):
        assert np.array_equal(alignment.window("1", start, start + 99), expected[start:][:99])


@pytest.mark.filterwarnings("ignore:This process")
def test_forked_workers_share_an_open_zip():
    expected = gpn_store()
    write_zip("89.zarr.zip", contents("89.zarr"))
    alignment = motiftok.Alignment("89.zarr.zip")
    workers = [
        multiprocessing.get_context("fork").Process(
            target=check_windows, args=(alignment, expected, seed)
        )
        for seed in range(3)
    ]
    for worker in workers:
        worker.start()
    check_windows(pickle.loads(pickle.dumps(alignment)), expected, 3)
    for worker in workers:
        worker.join(120)
    assert [worker.exitcode for worker in workers] == [0, 0, 0]


def test_a_store_is_still_read_after_a_change_of_folder():
    expected = gpn_store()
    alignment = motiftok.Alignment("89.zarr")
    os.chdir("89.zarr")
    assert np.array_equal(alignment.window("1", 0, 9), expected[:9])


def test_zarr_opens_our_zip():
    run("msa", MAF, "--reference", "hg38", "--genome", SLICE, "--strip-chr", "-o", "x.zarr.zip")
    ours = motiftok.Alignment("x.zarr.zip")
    with zarr.storage.ZipStore("x.zarr.zip") as store:
        # GPN's loader makes this call on whatever it is given.
        group = zarr.open(store, mode="r")
        assert list(group.keys()) == ["16"] and group.attrs["species"] == ["hg38", *ours.species]
        assert group["16"][:211_000].tobytes() == ours.window("16", 0, 210_155).tobytes()
    assert os.listdir() == ["x.zarr.zip"]


def test_a_zip_of_more_than_65535_chunks_takes_little_memory():
    count = 70_000
    starts = [512 * index for index in reversed(range(count))]
    block = "a\ns hg.1 {} 1 + {} C\ns mm.1 0 1 + 1 C\n"
    Path("a.maf").write_text("".join(block.format(at, 512 * count) for at in starts))
    flags = ["--reference", "hg", "--species", "mm", "--threads", 1]
    peak, _ = peak_mib("msa", "a.maf", *flags, "-o", "x.zip")
    assert peak < 60
    assert f"ok, {count} chunks" in run("verify", "x.zip").stdout
    with zarr.storage.ZipStore("x.zip") as store:
        assert zarr.open_group(store, mode="r")["1"][starts[0] :][:2].tobytes() == b"CC--"


def test_every_lost_or_changed_file_is_an_error_that_names_it():
    convert("out")
    whole = contents("out")
    assert "ok, 3 chunks" in run("verify", "out").stdout
    for name, content in whole.items():
        Path("out", name).unlink()
        assert name in read_all("out", status=1).stderr
        for changed in [b"", content[:-2] + bytes([content[-2] ^ 1, content[-1]])]:
            Path("out", name).write_bytes(changed)
            assert name in read_all("out", status=1).stderr
            assert name in run("verify", "out", status=1).stderr
        Path("out", name).write_bytes(content)
        write_zip("lost.zip", {other: whole[other] for other in whole if other != name})
        assert name in run("verify", "lost.zip", status=1).stderr
    Path("out/chr1/2.0").unlink()
    with pytest.raises(motiftok.DamagedError, match="chr1/2.0.*missing"):
        motiftok.Alignment("out").window("chr1", 1100, 1104)
    shutil.rmtree("out/chr2")
    assert "chr2/" in run("verify", "out", status=1).stderr


@pytest.mark.parametrize(("old", "new"), [("chr1/2.0", "chr1/1.0"), ("chr2", "chr3")])
def test_a_chunk_or_an_array_that_was_added_is_an_error(old, new):
    convert("out")
    (shutil.copy if "/" in old else shutil.copytree)(f"out/{old}", f"out/{new}")
    assert new in read_all("out", status=1).stderr


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_attributes_that_are_still_json_do_not_pass_for_right(version):
    shutil.copytree(FIXTURES / version / "alignment.zarr", "out")
    whole = json.loads(Path("out/.zattrs").read_text())
    changes = [
        {"species": ["hg", "rn", "mm"]},
        {"species": None},
        {"format": "motiftok-alignmenu"},
        {"format_version": 3 - whole["format_version"]},
    ]
    lacking = [{key: whole[key] for key in whole if key != lost} for lost in whole]
    for attributes in [{}, [], *lacking, *(whole | change for change in changes)]:
        Path("out/.zattrs").write_text(json.dumps(attributes))
        assert "out/.zattrs: damaged" in run("verify", "out", status=1).stderr
    Path("out/.zattrs").write_text(json.dumps(whole | {"format_version": 99}))
    assert "later release" in run("verify", "out", status=1).stderr
    Path("out/.zattrs").write_text(json.dumps(whole | {"note": "the user's"}, indent=4))
    run("verify", "out")


def test_no_damage_to_a_zip_gives_other_cells():
    def cells(path):
        alignment = motiftok.Alignment(path)
        windows = [alignment.window(name, 0, 1500).tobytes() for name in ["chr1", "chr2"]]
        return alignment.species, windows

    convert("whole.zip")
    whole = Path("whole.zip").read_bytes()
    expected = cells("whole.zip")
    refused = 0
    for at, byte in enumerate(whole):
        Path("x.zip").write_bytes(whole[:at] + bytes([byte ^ 0x41]) + whole[at + 1 :])
        try:
            assert cells("x.zip") == expected
        except (motiftok.DamagedError, motiftok.InputError):
            refused += 1
    assert refused > len(whole) / 2
    Path("x.zip").write_bytes(whole[:-100])
    assert "cut short" in run("verify", "x.zip", status=1).stderr


def test_what_is_no_store_is_named_as_such():
    assert "makes one from MAF" in run("scan", SLICE, "--alignment", MAF, status=1).stderr
    convert("x.zip")
    assert "is not MAF" in run("msa", "x.zip", "-o", "out", status=1).stderr
    group = contents(FIXTURES / "v2/alignment.zarr")
    write_zip("two.zip", {f"{root}/{name}": group[name] for root in "ab" for name in group})
    assert "not an alignment store" in run("verify", "two.zip", status=1).stderr


def leave_a_killed_run(output):
    """Kills a conversion that has written some of its chunks. It tries again if it came too late."""
    Path("a.maf").write_text(
        "".join(f"a\ns hg.chr1 {512 * at} 1 + 9999999 A\ns mm.1 0 1 + 1 A\n" for at in range(4000))
    )
    command = [BINARY, "msa", "a.maf", *CONVERT[2:], "--threads=1", "-o", output]
    while not Path(output).exists():
        with subprocess.Popen(command) as process:
            while not Path(output, "chr1/1.0").exists():
                assert process.poll() in (None, 0)
                time.sleep(0.001)
            process.kill()
        if Path(output, "chr1/.checksums").exists():
            shutil.rmtree(output)
    assert "unfinished" in run("verify", output, status=1).stderr


def assert_refused(output, culprit):
    """With or without `--force` nothing changes, and the flag is not advised."""
    before = contents(".")
    for flags in [[], ["--force"]]:
        message = convert(output, *flags, status=1).stderr
        assert culprit in message and "--force" not in message
    assert contents(".") == before


@pytest.mark.parametrize("kind", ["v1", "v2", "killed", "killed v1"])
def test_force_replaces_our_folder_but_no_file_that_a_user_keeps_in_it(kind):
    if kind == "killed":
        leave_a_killed_run("out")
    elif kind == "killed v1":
        shutil.copytree(FIXTURES / "v1/alignment.zarr/chr1", "out/chr1")
        Path("out/chr1/.zattrs").unlink()
    else:
        shutil.copytree(FIXTURES / kind / "alignment.zarr", "out")
    names = ["notes", "chr1/notes", "chr1/5000.0", "chr1/.checksums", ".zgroup", "chr9/.zarray"]
    for path in (Path("out", name) for name in [*names, "chr1/.replaced"]):
        if path.exists():
            continue
        path.parent.mkdir(exist_ok=True)
        path.write_text("the user's")
        assert_refused("out", "chr9" if path.parent.name == "chr9" else path.name)
        path.unlink()
        shutil.rmtree("out/chr9", ignore_errors=True)
    Path("out/chr1/5000.0").symlink_to("0.0")
    assert_refused("out", "5000.0")
    Path("out/chr1/5000.0").unlink()
    assert "--force" in convert("out", status=1).stderr
    convert("out", "--force")
    convert("fresh")
    assert contents("out") == contents("fresh")


@pytest.mark.parametrize("output", ["out", "out.zip"])
def test_a_full_disk_leaves_the_old_store(output):
    convert(output)
    before = contents(".")
    run("msa", MAF, "--reference", "hg38", "-o", output, "--force", status=1, **disk_of(300))
    assert contents(".") == before


def test_force_mends_a_damaged_store_but_keeps_attributes_that_a_user_added():
    convert("out")
    Path("out/chr1/0.0").write_bytes(b"?")
    Path("out/chr2/.checksums").unlink()
    convert("out", "--force")
    run("verify", "out")
    zarr.open_group("out").attrs["note"] = "the user's"
    assert_refused("out", "out")


def test_force_never_replaces_another_programs_group():
    gpn_store()
    assert_refused("89.zarr", "an alignment store")
    write_zip("89.zarr.zip", contents("89.zarr"))
    assert_refused("89.zarr.zip", "not an alignment store that motiftok wrote")


def test_force_replaces_a_zip_only_as_we_left_it():
    Path("x.zip").write_text("the user's")
    assert_refused("x.zip", "not an alignment store that motiftok wrote")
    write_zip("x.zip", contents(FIXTURES / "v2/alignment.zarr"))
    assert_refused("x.zip", "not an alignment store that motiftok wrote")
    for name in ["notes", "chr1/1.0"]:
        shutil.copy(FIXTURES / "v2/alignment.zarr.zip", "x.zip")
        with zipfile.ZipFile("x.zip", "a") as archive:
            archive.writestr(name, "the user's")
        assert_refused("x.zip", name)
    shutil.copy(FIXTURES / "v2/alignment.zarr.zip", "x.zip")
    assert "--force" in convert("x.zip", status=1).stderr
    before = contents(".")
    run(*CONVERT, "-o", "x.zip", "--force", stdin=BLOCKS + "?", status=1)
    assert contents(".") == before
    convert("x.zip", "--force")
    assert list(motiftok.Alignment("x.zip").lengths) == ["chr1", "chr2"]
