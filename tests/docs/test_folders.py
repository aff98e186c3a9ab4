"""The folders of src/ include each other one way only."""

import re
from pathlib import Path

import pytest

SRC = Path(__file__).resolve().parents[2] / "src"
# What each folder may include, besides itself and the public headers. It names only earlier rows.
MAY_INCLUDE = {
    "base": "",
    "shaders": "",
    "kernel": "base shaders",
    "program": "base shaders",
    "plan": "base shaders kernel program",
    "layer": "base shaders kernel program plan",
    "probe": "base shaders kernel plan",
    "vulkan": "base kernel plan probe",
    "host": "base layer",
    "c_api": "base layer host",
    "conformance": "base shaders kernel layer host",
    "ncnn": "base kernel program plan layer probe",
}


def included_folders(path):
    for name in re.findall(r'^\s*#\s*include "(.+)"', path.read_text(), re.MULTILINE):
        for header in (path.parent / name, SRC / name):
            if header.is_file():
                yield header.resolve().relative_to(SRC).parts[0]
                break


def test_table_has_every_folder_and_no_cycle():
    folders = list(MAY_INCLUDE)
    assert sorted(folders) == sorted(path.name for path in SRC.iterdir() if path.is_dir())
    for row, folder in enumerate(folders):
        assert set(MAY_INCLUDE[folder].split()) <= set(folders[:row])


@pytest.mark.parametrize("folder", ["base", "kernel", "program", "plan"])
def test_folder_below_the_layers_knows_no_layer(folder):
    texts = {path.name: path.read_text() for path in (SRC / folder).rglob("*.*")}
    assert [name for name, text in texts.items() if re.search(r"vknorm/(layers|host|vknorm)\.h", text)] == []


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_folder_includes_only_what_it_may(folder):
    allowed = {folder, *MAY_INCLUDE[folder].split()}
    files = [path for path in (SRC / folder).rglob("*.*") if path.suffix in {".h", ".cpp", ".glsl", ".comp"}]
    assert files
    assert [
        (path.name, other) for path in files for other in included_folders(path) if other not in allowed
    ] == []
