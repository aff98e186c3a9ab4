"""`vknorm tune`, and the files that --tuning-file takes and refuses."""

import re
import subprocess
import zlib
from pathlib import Path

import pytest
from conftest import PROGRAM

PLAN = "plan layernorm --shape 2x4096 --tuning-file t"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    path = tmp_path_factory.mktemp("tune") / "tuning"
    done = subprocess.run(
        [PROGRAM, "tune", "-o", path, "--seconds", "20", "--from-cautious"],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return path.read_text(), done.stderr


@pytest.fixture
def text(tuned):
    return tuned[0]


def signed(text):
    body = text[: text.rindex("checksum")]
    return f"{body}checksum {zlib.crc32(body.encode()):x}\n"


def edited(text, **fields):
    for name, value in fields.items():
        text, found = re.subn(
            rf"(?m)^{name}[= ]\w+", lambda old, new=value: re.sub(r"\w+$", new, old[0]), text
        )
        assert found == 1
    return signed(text)


def test_tune_shows_progress_and_writes_a_file_that_loads(vknorm, tuned):
    text, progress = tuned
    assert "Timing" in progress and "times as fast" in progress
    assert text.startswith("vknorm tuning 1\ndevice ") and text == signed(text)
    assert progress.split(" (")[0] in text
    Path("t").write_text(text)
    vknorm(PLAN)


def test_file_of_the_first_release_loads_without_its_retired_fields(vknorm, text):
    header = "".join(text.splitlines(keepends=True)[:3])
    fields = """workgroup_threads=128 team_threads=512 max_team_threads=64 row_quads=2 max_loads=1
        paired_access=1 tile_threads=128 tile_loads=8 single_read_tiles=0 single_read_polls=256
        look_ahead_kib=0
        hadamard_threads=128 hadamard_loads=2 hadamard_max_quads=16 hadamard_shuffles=5 line_bytes=128
        roomy_quads=8 narrow_row_percent=63 busy_row_percent=75 interleaved_split_size=2048
        narrow_group_size=8192 touched_weights=8192 merged_partials=4 exchange_cost_percent=250
        exchanged_quad_bytes=16384 hadamard_paired_size=32768 looped_quads=0 lap_loads=4 rolled_rounds=0
        subgroup_ops=2 fitted_kernels=3 deferred_quads=0 lone_group_kib=48 cached_kib=0 sealed_kib=49152
        hadamard_held_order=0 hadamard_halved_quads=0""".split()
    Path("t").write_text(signed(header + "\n".join(fields) + "\nchecksum"))
    assert "norm/apply" in vknorm(PLAN).stdout


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace("\n", " \n\n"),
    ],
)
def test_settings_reach_the_planner_however_the_file_was_saved(vknorm, text, save):
    small = edited(text, max_team_threads="64", max_loads="1", looped_quads="0", single_read_tiles="0")
    Path("t").write_bytes(save(small).encode())
    assert "norm/apply" in vknorm(PLAN).stdout
    assert "norm/apply" not in vknorm(PLAN.split(" --tuning")[0]).stdout


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda text: "", ["does not begin"]),
        (lambda text: text[: len(text) // 2], ["damaged", "end is missing"]),
        (lambda text: text.replace("row_quads=", "row_quads=1"), ["damaged or edited", "checksum"]),
        (lambda text: signed(text.replace("tuning 1", "tuning 2")), ["version is 2"]),
        (
            lambda text: signed(re.sub("(?m)^device .*", "device 5143 6010000 Adreno 610", text)),
            ["Adreno 610"],
        ),
        (lambda text: edited(text, driver="999"), ["for the driver"]),
        (lambda text: edited(text, row_quads="many"), ["row_quads", "whole number"]),
    ],
)
def test_wrong_file_is_refused(vknorm, text, spoil, words):
    Path("t").write_text(spoil(text))
    vknorm.refuses(PLAN, "tuning file t", *words)


def test_driver_update_keeps_the_file_valid(vknorm, text):
    Path("t").write_text(signed(re.sub(r"(?m)^(driver \d+) .*", r"\1 an older version", text)))
    vknorm(PLAN)


def test_what_is_no_file_is_refused(vknorm):
    vknorm.refuses(PLAN, "cannot be read")
    vknorm.refuses(PLAN.replace("-file t", "-file ."), "cannot be read")
    vknorm.refuses("tune -o absent/t", "absent/t")
