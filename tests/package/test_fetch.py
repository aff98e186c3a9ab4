"""Builds the working tree as part of another project, which fetches it from a git URL."""

import os
import shutil

from programs import NORMALIZED, SOURCE, build, run


def test_fetch_content_builds_only_what_is_linked(tmp_path):
    origin, folder = tmp_path / "origin", tmp_path / "build"
    # Leaving out the tests and the tools shows that none of them is built.
    for name in ["cmake", "include", "src"]:
        shutil.copytree(SOURCE / name, origin / name)
    shutil.copy(SOURCE / "CMakeLists.txt", origin)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment["GIT_CONFIG_GLOBAL"] = os.devnull
    for line in ["init -b main", "add .", "-c user.name=test -c user.email=test commit -m test"]:
        run("git", *line.split(), cwd=origin, env=environment)

    paths = [f"{name}={os.environ[name]}" for name in ["VKNORM_VOLK_DIR", "VKNORM_VULKAN_INCLUDE_DIR"]]
    quickly = ["CMAKE_UNITY_BUILD=ON", "CMAKE_UNITY_BUILD_BATCH_SIZE=0"]
    build(SOURCE / "examples/cmake/fetched", folder, f"VKNORM_GIT_URL={origin.as_uri()}", *paths, *quickly)
    assert NORMALIZED in run(folder / "app")
    libraries = {path.name for path in folder.rglob("libvknorm*")}
    assert libraries == {"libvknorm.a", "libvknorm_core.a"}

    # The host's build type and install rules stay its own.
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (folder / "CMakeCache.txt").read_text()
    run("cmake", "--install", folder, "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()
