"""The functions in a process that forks, exits or runs out of memory."""

import os
import subprocess
import sys

import pytest

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")

IMPORTS = "import atexit, os, sys, threading, numpy as np\n"

# Two daemon threads, which are in the middle of a call nearly all the time.
BUSY_THREADS = """
import vknorm
def work(started):
    while True:
        vknorm.layer_norm(np.ones((256, 1024), np.float32))
        started.set()
for _ in range(2):
    started = threading.Event()
    threading.Thread(target=work, args=[started], daemon=True).start()
    started.wait()
"""

# The child goes through all of Python's exit, and an alarm ends it if it hangs.
FORK = """
if os.fork() == 0:
    import signal
    signal.alarm(60)
    try:
        print("child", vknorm.softmax([1.0, 1.0]))
    except RuntimeError as error:
        print("child", error)
    sys.exit(7)
print("status", os.waitstatus_to_exitcode(os.wait()[1]))
print("parent", vknorm.softmax([1.0, 1.0]))
"""


def output_of(script):
    done = subprocess.run(
        [sys.executable, "-c", IMPORTS + script], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done.stdout


@pytest.mark.parametrize("arguments", ["huge", "[1.0], weight=huge", "[1.0], residual=huge"])
def test_a_view_too_large_to_copy_is_a_memory_error(arguments):
    script = f"""
import vknorm
huge = np.broadcast_to(np.float32(1), (2**20, 2**20))
try:
    vknorm.layer_norm({arguments})
except MemoryError:
    print("refused", vknorm.softmax([1.0, 1.0]))
"""
    assert output_of(script) == "refused [0.5 0.5]\n"


@needs_fork
@pytest.mark.parametrize(
    "before", ["import vknorm; vknorm.softmax([1.0])", BUSY_THREADS], ids=["idle", "busy"]
)
def test_a_child_forked_after_a_call_gets_an_error_and_exits(before):
    child, status, parent = output_of(before + FORK).splitlines()
    assert "does not survive a fork" in child
    assert (status, parent) == ("status 7", "parent [0.5 0.5]")


@needs_fork
def test_a_child_forked_before_any_call_works():
    assert output_of("import vknorm" + FORK) == "child [0.5 0.5]\nstatus 7\nparent [0.5 0.5]\n"


@pytest.mark.parametrize("attempt", range(3))
def test_daemon_threads_in_a_call_let_the_process_exit(attempt):
    assert output_of(BUSY_THREADS + "print('done')") == "done\n"


def test_an_exit_handler_that_runs_after_ours_may_still_call():
    script = "atexit.register(lambda: print(vknorm.softmax([1.0, 1.0])))" + BUSY_THREADS
    assert output_of(script) == "[0.5 0.5]\n"
