#!/usr/bin/env python3
"""Compiles, validates and packs the shaders into src/shaders/compiled/shaders.inc.

That file comes with the source, so that a build needs no shader compiler. Run this after changing a shader.
"""

import argparse
import hashlib
import shutil
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
STORED = ROOT / "src/shaders/compiled/shaders.inc"


class Module(NamedTuple):
    name: str
    source: str
    subgroups: int = 0  # This and the next are the macros that common/launch.glsl describes.
    storage_16bit: int = 0


# A kernel has one module for each set of SPIR-V capabilities; all else is specialization.
# Each module is stored as its difference from the one before it, if they have the same source.
MODULES = [
    Module("norm_shuffle_16bit", "src/shaders/rows/norm.comp", subgroups=2, storage_16bit=1),
    Module("norm_shuffle", "src/shaders/rows/norm.comp", subgroups=2),
    Module("norm_arithmetic", "src/shaders/rows/norm.comp", subgroups=1),
    Module("norm_arithmetic_16bit", "src/shaders/rows/norm.comp", subgroups=1, storage_16bit=1),
    Module("norm_shared_16bit", "src/shaders/rows/norm.comp", storage_16bit=1),
    Module("norm_shared", "src/shaders/rows/norm.comp"),
    Module("hadamard_shuffle_16bit", "src/shaders/hadamard/hadamard.comp", subgroups=2, storage_16bit=1),
    Module("hadamard_shuffle", "src/shaders/hadamard/hadamard.comp", subgroups=2),
    Module("hadamard_shared", "src/shaders/hadamard/hadamard.comp"),
    Module("hadamard_shared_16bit", "src/shaders/hadamard/hadamard.comp", storage_16bit=1),
    Module("probe_shuffle", "src/shaders/probe/probe.comp", subgroups=2),
    Module("probe_arithmetic", "src/shaders/probe/probe.comp", subgroups=1),
    Module("stream", "tools/timing/stream.comp"),
]

# No inlining or unrolling: kernel_spirv does both once it knows the constants. No pass here may change the
# control flow, whose shape it relies on. pack_words relies on --compact-ids.
PASSES = [
    "--strip-debug",
    "--eliminate-dead-functions",
    "--eliminate-local-single-block",
    "--eliminate-local-single-store",
    "--ssa-rewrite",
    "--compact-ids",
]

SHORTEST_COPY = 5  # Bytes. A shorter one takes as much room as it saves.
COPIES_TRIED = 32


def sources_line() -> str:
    """A digest of all that the file is made from. It leaves out the tools, whose versions vary."""
    paths = {Path(__file__).resolve(), *(ROOT / module.source for module in MODULES)}
    paths |= {path for path in ROOT.glob("src/shaders/**/*") if path.suffix in {".glsl", ".h"}}
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(ROOT).as_posix() for path in paths):
        digest.update(f"{name}\0{(ROOT / name).read_text(encoding='utf-8')}\0".encode())
    return f"// Sources: {digest.hexdigest()}"


def compile_module(module: Module, tools: argparse.Namespace, folder: Path) -> tuple[int, ...]:
    environment = "vulkan1.1" if module.subgroups else "vulkan1.0"
    spirv = folder / f"{module.name}.spv"
    macros = [f"-DSUBGROUPS={module.subgroups}", f"-DSTORAGE_16BIT={module.storage_16bit}"]
    for command in [
        [tools.glslang, "--quiet", "--target-env", environment, *macros, "-o", spirv, ROOT / module.source],
        [tools.spirv_opt, f"--target-env={environment}", *PASSES, spirv, "-o", spirv],
        [tools.spirv_val, "--target-env", environment, spirv],
    ]:
        if subprocess.run(command).returncode != 0:
            sys.exit(f"{command[0]} failed on {module.name}")
    return struct.unpack(f"<{spirv.stat().st_size // 4}I", spirv.read_bytes())


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def pack_words(words: tuple[int, ...]) -> bytes:
    """The first step of the format that src/kernel/shader_module.cpp describes."""
    packed = bytearray()
    latest_place: dict[int, int] = {}
    next_id = 1
    for place, word in enumerate(words):
        if word == next_id:
            packed += varint(0)
            next_id += 1
        elif word >= 16 and word in latest_place:
            packed += varint(2 * (place - latest_place[word]))
        else:
            packed += varint(2 * word + 1)
        latest_place[word] = place
    return bytes(packed)


def common_length(data: bytes, earlier: int, later: int) -> int:
    length = 0
    while length < min(len(data) - later, later - earlier) and data[earlier + length] == data[later + length]:
        length += 1
    return length


def compress(own: bytes, base: bytes) -> bytes:
    """The second step: each run that has occurred before, here or in the base, becomes a copy."""
    data = base + own
    places: dict[bytes, list[int]] = {}
    compressed = bytearray()
    written = len(base)
    for at in range(len(data)):
        earlier = places.setdefault(data[at : at + SHORTEST_COPY], [])
        if at >= written and earlier:
            length, start = max((common_length(data, start, at), start) for start in earlier[-COPIES_TRIED:])
            compressed += varint(at - written) + data[written:at] + varint(length) + varint(at - start)
            written = at + length
        earlier.append(at)
    return bytes(compressed + varint(len(data) - written) + data[written:] + varint(0) + varint(0))


def embed(compiled: list[tuple[int, ...]]) -> str:
    lines = ["// Written by tools/compile_shaders.py. Do not edit.", sources_line(), "#pragma once"]
    lines += ['#include "kernel/shader_module.h"', "namespace vknorm::embedded {"]
    packed = [pack_words(words) for words in compiled]
    for index, (name, source, *_) in enumerate(MODULES):
        has_base = index > 0 and MODULES[index - 1].source == source
        data = compress(packed[index], packed[index - 1] if has_base else b"")
        base = f"&{MODULES[index - 1].name}" if has_base else "nullptr"
        version = f"{compiled[index][1]:#x}"
        lines.append(f"constexpr uint8_t {name}_bytes[] = {{")
        lines += [",".join(map(str, data[at : at + 1000])) + "," for at in range(0, len(data), 1000)]
        lines.append("};")
        lines.append(
            f'constexpr ShaderModule {name} = {{"{name}", {name}_bytes, {len(data)}, {base}, {version}}};'
        )
    lines.append(f"constexpr const ShaderModule* all[] = {{{', '.join(f'&{m.name}' for m in MODULES)}}};")
    return "\n".join([*lines, "}", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if the file is stale; needs no tools")
    parser.add_argument("--into", type=Path, help="write the file, and each module's SPIR-V, to this folder")
    parser.add_argument("--glslang", default=shutil.which("glslang") or "glslangValidator")
    parser.add_argument("--spirv-opt", default="spirv-opt")
    parser.add_argument("--spirv-val", default="spirv-val")
    arguments = parser.parse_args()
    if arguments.check:
        if sources_line() not in STORED.read_text().splitlines():
            sys.exit(f"{STORED} is stale. Run tools/compile_shaders.py, and commit it.")
        return
    for tool in [arguments.glslang, arguments.spirv_opt, arguments.spirv_val]:
        if not shutil.which(tool):
            sys.exit(
                f"There is no {tool}. Install the Vulkan SDK, or Debian's glslang-tools and spirv-tools."
            )

    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor() as pool:
        folder = arguments.into or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        compiled = list(pool.map(lambda module: compile_module(module, arguments, folder), MODULES))
    output = arguments.into / STORED.name if arguments.into else STORED
    output.write_text(embed(compiled), newline="\n")


if __name__ == "__main__":
    main()
