"""Help, `devices`, `plan`, and the exit status and message of each kind of mistake."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

NORMS = ["layernorm", "rmsnorm", "groupnorm", "instancenorm"]
APPLIES_TO = {
    "--weight w.npy": NORMS,
    "--bias w.npy": NORMS,
    "--eps 1e-5": NORMS,
    "--weight-offset 0": NORMS,
    "--residual x.npy": NORMS,
    "--mod-scale x.npy": NORMS,
    "--mod-shift x.npy": NORMS,
    "--activation relu": NORMS,
    "--rstd-out rstd.npy": NORMS,
    "--mean-out mean.npy": ["layernorm", "groupnorm", "instancenorm"],
    "--axis -1": ["layernorm", "rmsnorm"],
    "--over-channels": ["layernorm", "rmsnorm"],
    "--rotate 4": ["layernorm", "rmsnorm"],
    "--channels-last": ["groupnorm", "instancenorm"],
    "--groups 1": ["groupnorm"],
    "--uneven-groups": ["groupnorm"],
    "--scale 1": ["fwht"],
    "--order 12": ["fwht"],
    "--block 4": ["fwht"],
    "--signs w.npy": ["fwht"],
    "--inverse": ["fwht"],
}


@pytest.fixture(autouse=True)
def files(vknorm, noise):
    np.save("x.npy", noise(2, 6, 96))
    np.save("w.npy", noise(5))
    Path("y.npy").write_text("an earlier result")


@pytest.mark.parametrize("option", APPLIES_TO)
def test_option_that_does_not_apply_is_an_error(vknorm, option):
    for op in {*NORMS, "fwht"} - {*APPLIES_TO[option]}:
        vknorm.refuses(f"run {op} x.npy -o y.npy {option}", f"{option.split()[0]} does not apply to {op}")


@pytest.mark.parametrize(
    "op, words",
    [
        ("batchnorm", ["batchnorm", "layernorm"]),
        ("layernorm --fast", ["--fast"]),
        ("layernorm --weight w.npy", ["weight", "5", "96"]),
        ("layernorm --residual w.npy", ["residual", "2x6x96"]),
        ("layernorm --mod-scale w.npy", ["mod_scale"]),
        ("layernorm --compare w.npy", ["w.npy", "2x6x96"]),
        ("layernorm --sum-out s.npy", ["--residual"]),
        ("layernorm --residual x.npy --sum-dtype f32", ["--sum-out"]),
        ("layernorm --axis 3", ["axis 3"]),
        ("layernorm --axis 1 --over-channels", ["--axis", "--over-channels"]),
        ("layernorm --eps -1", ["eps"]),
        ("layernorm --eps nan", ["eps"]),
        ("layernorm --eps 1e39", ["--eps", "1e39", "in range"]),
        ("layernorm --eps 1e-50", ["--eps", "1e-50", "in range"]),
        ("layernorm --eps +", ["--eps", "not a number"]),
        ("layernorm --eps 1,5", ["--eps", "1,5"]),
        ("layernorm --eps 1 --eps 2", ["--eps"]),
        ("layernorm --dtype f64", ["--dtype", "f64"]),
        ("layernorm --rotate 0", ["--rotate"]),
        ("layernorm --rotate 64", ["rotate", "96"]),
        ("layernorm --device 99", ["device 99"]),
        ("groupnorm", ["--groups"]),
        ("groupnorm --groups 4", ["4 groups", "6 channels"]),
        ("groupnorm --groups 0", ["groups"]),
        ("groupnorm --groups 1.5", ["--groups", "integer"]),
        ("fwht", ["96", "order", "block"]),
        ("fwht --order 7", ["order", "7"]),
    ],
)
def test_mistake_is_named(vknorm, op, words):
    name, _, options = op.partition(" ")
    vknorm.refuses(f"run {name} x.npy -o y.npy {options}", *words)


@pytest.mark.parametrize("line", ["devices", "run rmsnorm x.npy -o y.npy", "plan rmsnorm --shape 8"])
def test_no_driver_is_a_device_failure(vknorm, line):
    environment = os.environ | dict.fromkeys(["VK_DRIVER_FILES", "VK_ICD_FILENAMES"], "absent.json")
    vknorm.refuses(line, "install", status=1, env=environment)


def test_driver_that_computes_nothing_is_reported_and_fails_verify(vknorm):
    os.symlink(os.environ["VKNORM_IDLE_LOADER"], "libvulkan.so.1")
    environment = os.environ | {"LD_LIBRARY_PATH": os.getcwd()}
    vknorm.refuses("run rmsnorm x.npy -o y.npy --verify", "--verify failed", status=1, env=environment)
    plan = vknorm("plan rmsnorm --shape 8", env=environment).stdout
    assert "subgroups are not used, because the subgroup probe failed" in plan
    assert "norm_shared" in plan


def test_devices_marks_the_one_that_run_uses(vknorm):
    (name,) = re.findall(r"^\d+: (.*) \[default\]$", vknorm("devices").stdout, re.MULTILINE)
    assert name in vknorm("run rmsnorm x.npy -o y.npy").stdout


def test_plan_shows_each_dispatch_and_its_reason(vknorm):
    plan = vknorm("plan groupnorm --shape 1x4x512x512 --groups 2 --dtype f16 --no-subgroups").stdout
    assert "groupnorm of 1x4x512x512, f16 to f16" in plan
    count, scratch = map(int, re.search(r"(\d+) dispatch(?:es)?, (\d+) bytes of scratch", plan).groups())
    assert len(re.findall(r"^dispatch \d+: \S+\n +reason: +\w", plan, re.MULTILINE)) == count > 1
    assert 0 < scratch < 4 * 512 * 512 * 2 / 100


def test_plan_takes_the_options_of_run_and_writes_nothing(vknorm):
    plan = vknorm("plan rmsnorm --shape 2x6x96 --residual x.npy --sum-out s.npy").stdout
    assert "1 dispatch, 0 bytes" in plan
    assert "residual, read" in plan
    assert "sum, written" in plan
    assert not Path("s.npy").exists()


@pytest.mark.parametrize(
    "shape, cause",
    [
        ("8x", "1x320x64x64"),
        ("2,8", "1x320x64x64"),
        ("1x1x1x1x1x1x1x1x8", "rank"),
        ("4294967296x4294967296", "too large"),
        ("99999999999999999999", "in range"),
    ],
)
def test_plan_refuses_a_bad_shape(vknorm, shape, cause):
    vknorm.refuses(f"plan layernorm --shape {shape}", cause)


def test_version(vknorm):
    assert re.fullmatch(r"vknorm \d+\.\d+\.\d+\n", vknorm("--version").stdout)


def test_no_arguments_lists_the_subcommands(vknorm):
    vknorm.refuses("", "devices", "run", "plan")


def test_help_has_every_option(vknorm):
    for subcommand in ["run", "plan"]:
        words = vknorm(f"{subcommand} --help").stdout.split()
        assert [option for option in APPLIES_TO if option.split()[0] not in words] == []


def test_examples_in_the_help_work(vknorm, noise):
    for name, shape in {"x": (2, 32, 96), "r": (2, 32, 96), "w": (96,), "b": (96,)}.items():
        np.save(name, noise(*shape))
    examples = re.findall(r"^  vknorm ((?:run|plan) .*)$", vknorm("--help").stdout, re.MULTILINE)
    assert len(examples) >= 3
    for example in examples:
        vknorm(example)
