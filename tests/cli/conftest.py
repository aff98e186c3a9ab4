"""Runs the command that the environment variable VKNORM names, in an empty folder for each test."""

import os
import subprocess

import numpy as np
import pytest

PROGRAM = os.path.abspath(os.environ["VKNORM"])


class Command:
    program = PROGRAM

    def __call__(self, line, status=0, **options):
        """Runs `vknorm <line>` and checks its exit status."""
        options = {"stdout": subprocess.PIPE, "text": True, **options}
        done = subprocess.run([PROGRAM, *line.split()], stderr=subprocess.PIPE, timeout=120, **options)
        assert done.returncode == status, done.stderr
        return done

    def run(self, op, x, options="", **files):
        """The output of `vknorm run`. Each keyword is an option that takes an array."""
        np.save("x.npy", x)
        for name, array in files.items():
            np.save(name, array)
            options += f" --{name.replace('_', '-')} {name}.npy"
        self.report = self(f"run {op} x.npy -o y.npy {options}").stdout
        return np.load("y.npy")

    def refuses(self, line, *words, status=2, **options):
        """Checks that the message has each of `words`, and that no file was made or changed."""
        before = snapshot()
        message = self(line, status, **options).stderr
        for word in words:
            assert word in message
        assert snapshot() == before


def snapshot():
    return {entry.name: (entry.inode(), entry.stat().st_mtime_ns) for entry in os.scandir()}


@pytest.fixture
def vknorm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command()


@pytest.fixture
def noise():
    generator = np.random.default_rng(1)
    return lambda *shape: generator.standard_normal(shape, dtype=np.float32)
