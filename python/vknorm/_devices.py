"""The devices that the functions run on, and what becomes of them at a fork and at exit."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from . import _core

_opened: dict[int | None, _core.Device] = {}
_inherited = False  # Whether a parent process opened them.

_call_ended = threading.Condition()
_running_calls = 0
_exiting_thread: int | None = None


@contextmanager
def use(index: int | None) -> Iterator[_core.Device]:
    """The device of that index, or the best, for one call."""
    global _running_calls
    if _inherited:
        raise RuntimeError(
            "vknorm was used before this process was forked, and a Vulkan driver does not survive a fork. "
            'Start the process with multiprocessing.get_context("spawn")'
        )
    with _call_ended:
        if _exiting_thread not in (None, threading.get_ident()):
            raise SystemExit  # It ends a daemon thread without a traceback.
        _running_calls += 1
    try:
        yield _opened.get(index) or _opened.setdefault(index, _core.Device(index))
    finally:
        with _call_ended:
            _running_calls -= 1
            _call_ended.notify_all()


@atexit.register
def _wait_for_calls() -> None:
    """Python is about to kill its daemon threads, and one that is killed inside C++ aborts the process."""
    global _exiting_thread
    with _call_ended:
        _exiting_thread = threading.get_ident()
        _call_ended.wait_for(lambda: _running_calls == 0)


def _disown_after_fork() -> None:
    """The child has neither the parent's threads nor the driver's, so it must wait for none of them."""
    global _inherited, _call_ended, _running_calls
    _inherited = bool(_opened)
    _call_ended = threading.Condition()
    _running_calls = 0
    for device in _opened.values():
        device.never_close()


if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(after_in_child=_disown_after_fork)
