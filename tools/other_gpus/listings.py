"""Reads what each compiler says of a pipeline, in its own words."""

import re
from collections.abc import Callable, Iterator

# The drivers' names for each figure. Where a driver has several, they add up.
STATISTICS = {
    "simd": ["SIMD"],
    "instructions": ["Instruction Count", "Instructions"],
    "registers": ["Registers used", "VGPRs", "GPRs", "Max live registers"],
    "occupancy": ["Max Waves Per Core", "Subgroups per SIMD", "Threads"],
    "spills": ["STP Count", "Spilled VGPRs", "Spilled SGPRs", "Spills"],
    "scratch": ["Scratch size", "Scratch Memory Size", "Scratch"],
}

Access = tuple[bool, int]  # Whether it is a store, and the bits that one thread moves.


def figures(statistics: dict[str, float]) -> dict[str, int]:
    """Leaves out those that the driver does not give."""
    return {
        figure: int(sum(statistics.get(name, 0) for name in names))
        for figure, names in STATISTICS.items()
        if any(name in statistics for name in names)
    }


def section(listing: str, title: str) -> str:
    return listing.partition(f"\n==== {title}\n")[2].partition("\n==== ")[0]


def adreno_accesses(listing: str) -> Iterator[Access]:
    code = section(listing, "IR3 Assembly")
    for bits, lanes in re.findall(r"\bisam\S* \([usf](\d+)\)\(([xyzw]+)\)", code):
        yield False, int(bits) * len(lanes)
    for kind, bits, lanes in re.findall(r"\b(ld|st)ib\S*\.[usf](\d+)\.(\d)", code):
        yield kind == "st", int(bits) * int(lanes)


def amd_accesses(listing: str) -> Iterator[Access]:
    pattern = r"\b(?:buffer|global)_(load|store)_(?:d16_)?(?:hi_)?(?:[usib](\d+)|dword(?:x(\d))?|\w?(short))"
    for kind, bits, words, short in re.findall(pattern, section(listing, "Assembly")):
        yield kind == "store", 16 if short else int(bits or 32) * int(words or 1)


def apple_accesses(listing: str) -> Iterator[Access]:
    main = re.split(r": \w+ +stop\b", listing)[0]  # The preamble follows, which loads descriptors.
    for kind, bits, lanes in re.findall(
        r"^ *\w+: \w+ +(load|store) .* i(\d+), ([xyzw]+)", main, re.MULTILINE
    ):
        yield kind == "store", int(bits) * len(lanes)


def nir_accesses(code: str) -> Iterator[Access]:
    values = re.findall(r"(\d+)(?:x(\d+))? +(%\d+) = (\S+)", code)
    widths = {value: int(bits) * int(lanes or 1) for bits, lanes, value, _ in values}
    loads = ("@load_ssbo", "@load_ssbo_uniform_block_intel", "@load_global")
    yield from ((False, widths[value]) for _, _, value, source in values if source in loads)
    yield from ((True, widths[value]) for value in re.findall(r"@store_(?:ssbo|global)\w* \((%\d+)", code))


# Intel's machine code repeats an access for each 16 threads, and Mali's has the same instructions for shared
# memory and spills. So theirs are read from the last intermediate form.
ACCESSES: dict[str, Callable[[str], Iterator[Access]]] = {
    "freedreno": adreno_accesses,
    "radeon": amd_accesses,
    "asahi": apple_accesses,
    "intel": lambda listing: nir_accesses(section(listing, "Final NIR")),
    "panfrost": lambda listing: nir_accesses(section(listing, "NIR shader")),
}


def truncates_f16(listing: str) -> bool:
    """Whether AMD code converts to f16 towards zero. On RDNA the assembly may not show it, since the rounding
    mode can be set from outside the shader, but the compiler's last intermediate form does."""
    code = section(listing, "ACO IR") + section(listing, "Assembly")
    return bool(re.search(r"\b[pv]_\w*(rtz\w*f16|f16\w*rtz)", code))
