"""The GPUs that Mesa can be made to believe in, and running a program on one."""

import os
import subprocess
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build-other-gpus"


@dataclass(frozen=True)
class Target:
    name: str
    driver: str  # As in the name of its manifest.
    shim: str | None  # Mesa's mock of the kernel's driver, or None for intel_mock.c.
    environment: dict[str, str]
    emulated: bool = False  # Debian builds its driver only for Arm.
    awaits_driver: bool = False  # Mesa 26.2 has no Vulkan driver for it.
    to_print_code: dict[str, str] = field(default_factory=dict)  # For a driver that gives Vulkan no listing.

    @property
    def architecture(self) -> str:
        return "arm64" if self.emulated else "amd64"


def mali(model: str, gpu_id: str, awaits_driver: bool = False) -> Target:
    environment = {"PAN_GPU_ID": gpu_id, "PAN_I_WANT_A_BROKEN_VULKAN_DRIVER": "1"}
    return Target(
        f"mali-{model}", "panfrost", "panfrost", environment, emulated=True, awaits_driver=awaits_driver
    )


TARGETS = [
    *(Target(f"adreno-{n}", "freedreno", "freedreno", {"FD_GPU_ID": str(n)}) for n in (610, 660, 740, 830)),
    *(Target(f"amd-{chip}", "radeon", "amdgpu", {"AMDGPU_GPU_ID": chip}) for chip in ("renoir", "phoenix")),
    Target("apple-m1", "asahi", "asahi", {}, to_print_code={"AGX_MESA_DEBUG": "shaders"}),
    Target("intel-kbl", "intel", None, {"VKNORM_INTEL_GPU": "5917,3,8"}),
    Target("intel-tgl", "intel", None, {"VKNORM_INTEL_GPU": "9a49,6,16"}),
    mali("g52", "7212"),
    mali("g57", "9093", awaits_driver=True),
    mali("g610", "a867"),
]


@cache
def prepare(architecture: str) -> Path:
    """Brings the programs up to date, and returns the root of the unpacked Mesa."""
    done = subprocess.run([HERE / "prepare.sh", architecture], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"Mesa and the programs for {architecture} could not be set up")
    return Path(done.stdout.strip())


def run(
    target: Target, program: str, arguments: list[str], capture: Path | None = None
) -> tuple[list[list[str]], str]:
    """Returns the program's events (see events.h), and why it failed if it did."""
    mesa = prepare(target.architecture)
    programs = BUILD / target.architecture / "tools/other_gpus"
    libraries = next(mesa.glob("usr/lib/*-linux-gnu"))
    mock = libraries / f"lib{target.shim}_noop_drm_shim.so"
    command = [
        *(["qemu-aarch64"] if target.emulated else []),
        str(next(libraries.glob("ld-linux-*"))),
        *("--library-path", str(libraries)),
        *("--preload", str(mock if target.shim else programs / "libvknorm_intel_mock.so")),
        str(programs / f"vknorm_compile_{program}"),
        str(programs / "libvknorm_compile_spy.so"),
        *arguments,
    ]
    environment = {
        **os.environ,
        **target.environment,
        "VK_DRIVER_FILES": str(next(mesa.glob(f"usr/share/vulkan/icd.d/{target.driver}_icd*.json"))),
        "VK_LOADER_LAYERS_DISABLE": "~all~",
        "MESA_SHADER_CACHE_DISABLE": "true",
        **({"VKNORM_CAPTURE": str(capture), **target.to_print_code} if capture else {}),
    }
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    events = [
        line[1:].split("\t") if line.startswith("@") else ["printed", line]
        for line in done.stdout.splitlines()
    ]
    last_words = "".join(done.stderr.strip().splitlines()[-1:])
    return events, f"{last_words} (exit status {done.returncode})" if done.returncode != 0 else ""
