"""`vknorm check` on a good driver, on a broken one, and on none."""

import json
import os
import re
import subprocess

OPERATORS = [
    "layernorm",
    "rmsnorm",
    "groupnorm",
    "instancenorm",
    "fwht",
    "l2norm",
    "softmax",
    "logsoftmax",
    "grn",
]


def check(*options, status, libraries=None):
    environment = os.environ | ({"LD_LIBRARY_PATH": str(libraries)} if libraries else {})
    command = [os.environ["VKNORM"], "check", *options]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def test_good_driver_passes():
    done = check("--json", status=0)
    report = json.loads(done.stdout)
    assert (report["verdict"], report["failed"], report["skipped"]) == ("pass", [], [])
    assert report["promise"] == "whole"
    assert report["f16"] == {
        "rounds_to_nearest_even": True,
        "subnormal_inputs": "kept",
        "subnormal_results": "kept",
    }
    assert report["device"]["name"] and report["device"]["driver"]
    assert list(report["operators"]) == OPERATORS
    for found in report["operators"].values():
        assert 0 < found["max_f32_error"] < 1e-5
        assert 0 < found["worst_share_of_allowed"] <= 1
    count = report["passed"]
    assert count == sum(found["cases"] for found in report["operators"].values())
    assert re.findall(rf"^\[(\d+)/{count}\] ", done.stderr, re.MULTILINE) == [
        str(n + 1) for n in range(count)
    ]


def test_driver_that_computes_nothing_fails(tmp_path):
    (tmp_path / "libvulkan.so.1").symlink_to(os.environ["VKNORM_IDLE_LOADER"])
    report = check(status=1, libraries=tmp_path).stdout
    assert "subgroups: not used, because the subgroup probe failed: the shader wrote nothing" in report
    assert re.search(
        r"^FAILED \w+\n  ran as .*\n  \d+ of the \d+ values of output are wrong", report, re.MULTILINE
    )
    assert re.search(r"^device: .+\ndriver: .+", report, re.MULTILINE)
    assert all(re.search(rf"^{op} +\d+ ", report, re.MULTILINE) for op in OPERATORS)
    assert re.search(r"^FAILED f16_conversion\n  \d+ of the \d+ f16 results of a norm", report, re.MULTILINE)
    assert "f16:       converted wrongly\n" in report and "promise:   broken\n" in report
    assert report.splitlines()[-1].startswith("verdict:   fail (")


def test_no_loader_says_what_to_install(tmp_path):
    for name in ("libvulkan.so.1", "libvulkan.so"):
        (tmp_path / name).touch()
    message = check(status=1, libraries=tmp_path).stderr
    assert "no Vulkan loader" in message and "libvulkan1" in message
