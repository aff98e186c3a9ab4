"""Reading .npy files as NumPy saves them, and writing outputs whole or not at all."""

import io
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from float64 import assert_accurate, rmsnorm

# Exact in float16, so that every way of saving them must give the same bits.
VALUES = (np.arange(48, dtype=np.float32).reshape(2, 3, 8) - 20) / 4


def saved(array, save=np.save):
    stream = io.BytesIO()
    save(stream, array)
    return stream.getvalue()


@pytest.fixture(autouse=True)
def files(vknorm):
    np.save("x.npy", VALUES)
    Path("y.npy").write_text("an earlier result")


@pytest.mark.parametrize(
    "version, order, dtype",
    [(1, "C", ">f4"), (1, "F", "<f2"), (2, "F", ">f8"), (2, "C", ">f2"), (3, "C", "<f8"), (3, "F", "<f4")],
)
def test_every_form_gives_the_same_result(vknorm, version, order, dtype):
    with open("other.npy", "wb") as file:
        np.lib.format.write_array(file, VALUES.astype(dtype, order), (version, 0))
    vknorm("run rmsnorm other.npy -o other_y.npy --dtype f32")
    np.testing.assert_array_equal(np.load("other_y.npy"), vknorm.run("rmsnorm", VALUES))


def test_output_is_what_numpy_would_save(vknorm):
    y = vknorm.run("rmsnorm", VALUES)
    assert Path("y.npy").read_bytes() == saved(y)


BAD_FILES = {
    "empty": b"",
    "not a .npy file": b"1.0,2.0,3.0\n",
    "truncated": saved(VALUES)[:-1],
    "too long": saved(VALUES) * 2,
    ".npz": saved(VALUES, np.savez),
    "'<i8'": saved(np.arange(8, dtype="<i8")),
    "'<c8'": saved(np.ones(8, "<c8")),
    "structured": saved(np.zeros(8, [("a", "f4")])),
    "rank is 9": saved(np.ones((1,) * 9)),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_file_is_named_with_its_cause(vknorm, cause):
    Path("bad.npy").write_bytes(BAD_FILES[cause])
    vknorm.refuses("run rmsnorm bad.npy -o y.npy", "bad.npy", cause)
    vknorm.refuses("run rmsnorm x.npy -o y.npy --weight bad.npy", "bad.npy", cause)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("absent.npy -o y.npy", "absent.npy: No such file"),
        (". -o y.npy", "Is a directory"),
        ("x.npy -o absent/y.npy", "absent/y.npy: No such file"),
        ("x.npy -o .", "directory"),
        ("x.npy -o y.npy --rstd-out ./y.npy", "same file"),
        ("x.npy -o y.npy --rstd-out absent/rstd.npy", "absent/rstd.npy"),
        ("x.npy -o y.npy --compare absent.npy", "absent.npy"),
    ],
)
def test_bad_path(vknorm, arguments, cause):
    vknorm.refuses(f"run rmsnorm {arguments}", cause)


def test_output_may_replace_the_input(vknorm):
    vknorm("run rmsnorm x.npy -o x.npy")
    assert_accurate(np.load("x.npy"), rmsnorm(VALUES))


def test_link_and_permissions_are_kept(vknorm):
    os.symlink("y.npy", "link.npy")
    os.chmod("y.npy", 0o640)
    vknorm("run rmsnorm x.npy -o link.npy")
    assert os.path.islink("link.npy")
    assert os.stat("y.npy").st_mode & 0o777 == 0o640
    assert_accurate(np.load("y.npy"), rmsnorm(VALUES))


def test_pipes(vknorm):
    done = vknorm("run rmsnorm /dev/stdin -o /dev/stdout", input=saved(VALUES), text=False)
    assert done.stdout == saved(vknorm.run("rmsnorm", VALUES))
    assert b"device:" in done.stderr


def test_write_that_fails_midway_changes_nothing(vknorm):
    np.save("x.npy", np.ones((4096, 1024), np.float32))

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8 << 20, 8 << 20))

    line = "run rmsnorm x.npy -o y.npy --rstd-out rstd.npy"
    vknorm.refuses(line, "cannot write y.npy: File too large", preexec_fn=limit_file_size)


def test_full_disk_under_one_output_keeps_the_others(vknorm):
    vknorm.refuses("run rmsnorm x.npy -o y.npy --rstd-out /dev/full", "No space left")


def test_full_disk_under_the_report_is_an_error(vknorm):
    with open("/dev/full", "w") as full:
        vknorm.refuses("plan rmsnorm --shape 8", "standard output", "No space left", stdout=full)


SEVERAL_OUTPUTS = "run layernorm x.npy -o x.npy --mean-out y.npy --rstd-out rstd.npy"


@pytest.mark.parametrize("cause", ["No space left", "Broken pipe", "Bad file descriptor"])
def test_report_that_cannot_be_written_changes_nothing(vknorm, cause):
    reader, pipe = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(pipe, "w") as broken:
        options = {
            "No space left": {"stdout": full},
            "Broken pipe": {"stdout": broken},
            "Bad file descriptor": {"preexec_fn": lambda: os.close(1)},
        }
        vknorm.refuses(SEVERAL_OUTPUTS, "standard output", cause, **options[cause])


def test_closed_pipe_under_one_output_keeps_the_others(vknorm):
    reader, pipe = os.pipe()
    os.close(reader)
    with open(pipe, "w") as broken:
        vknorm.refuses("run rmsnorm x.npy -o y.npy --rstd-out /dev/stdout", "Broken pipe", stdout=broken)


def test_output_that_cannot_be_renamed_brings_back_those_before_it(vknorm):
    np.save("x.npy", np.ones((1 << 18, 2), np.float32))
    line = (
        "run layernorm x.npy --residual x.npy -o y.npy --sum-out new.npy --mean-out /dev/stdout --rstd-out r"
    )
    with subprocess.Popen([vknorm.program, *line.split()], stdout=subprocess.PIPE) as process:
        process.stdout.read(1)  # The command blocks on this pipe, with nothing renamed yet.
        os.mkdir("r")
        process.stdout.read()
    assert process.returncode == 2
    assert sorted(os.listdir()) == ["r", "x.npy", "y.npy"]
    assert Path("y.npy").read_text() == "an earlier result"


def test_several_outputs_leave_no_other_file(vknorm):
    vknorm(SEVERAL_OUTPUTS)
    assert sorted(os.listdir()) == ["rstd.npy", "x.npy", "y.npy"]
    assert np.load("y.npy").shape == (2, 3)


def test_pipe_that_ends_early_is_bad_input_whatever_it_promised(vknorm):
    header = io.BytesIO()
    shape = (1 << 22, 1 << 12)
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    vknorm.refuses("run rmsnorm /dev/stdin -o y.npy", b"truncated", input=header.getvalue(), text=False)


def test_large_file_is_held_once(vknorm, noise):
    def peak_bytes():
        # A child of this process would start out with its peak.
        return 1024 * int(subprocess.check_output([sys.executable, "-c", measure, *command]).split()[-1])

    measure = (
        "import os, subprocess, sys; print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)"
    )
    command = [vknorm.program, *"run rmsnorm x.npy -o y.npy".split()]
    of_the_driver = peak_bytes()
    x = noise(20000, 1000)
    np.save("x.npy", x)
    assert peak_bytes() - of_the_driver < 1.5 * x.nbytes
    assert_accurate(np.load("y.npy")[::97], rmsnorm(x[::97]))


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_interrupt_while_writing_changes_nothing(vknorm, interrupt):
    np.save("x.npy", np.ones((1 << 13, 1 << 11), np.float32))
    with subprocess.Popen(
        [vknorm.program, *"run rmsnorm x.npy -o y.npy --rstd-out rstd.npy".split()],
        preexec_fn=lambda: signal.signal(interrupt, signal.SIG_DFL),
    ) as process:
        while len(os.listdir()) == 2 and process.poll() is None:
            pass
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        is_writing = len(os.listdir()) == 3 and not os.path.exists("rstd.npy")
        process.send_signal(interrupt)
        process.send_signal(signal.SIGCONT)
    if not is_writing:
        pytest.skip("the command had written its first file before it could be stopped")
    assert process.returncode == -interrupt
    assert sorted(os.listdir()) == ["x.npy", "y.npy"]
    assert Path("y.npy").read_text() == "an earlier result"
