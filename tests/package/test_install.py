"""Installs and packs the build, and uses the results from elsewhere."""

import os
import re
import shutil
from pathlib import Path

import pytest
from programs import BUILD, HAS_NCNN, NORMALIZED, SOURCE, build, run

CONSUMER = Path(__file__).with_name("consumer")
NOT_RELEASE = os.environ["VKNORM_BUILD_TYPE"] != "Release"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place and moved to another."""
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder / "first", "--strip")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def library(prefix):
    return next(prefix.rglob("libvknorm.so"))


def assert_normalizes_the_sample(prefix, folder):
    line = "run layernorm hidden.npy --weight weight.npy --bias bias.npy --verify -o"
    sample = prefix / "share/vknorm/samples/gpt2"
    assert "against float64" in run(prefix / "bin/vknorm", *line.split(), folder / "y.npy", cwd=sample)
    assert (folder / "y.npy").stat().st_size == (sample / "hidden.npy").stat().st_size


def assert_has_the_notices(prefix):
    for name in ["LICENSE", "NOTICE"]:
        assert (prefix / "share/doc/vknorm" / name).read_bytes() == (SOURCE / name).read_bytes()


def test_command(prefix, tmp_path):
    assert_normalizes_the_sample(prefix, tmp_path)


def test_no_file_names_where_it_was_built(prefix):
    files = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert files
    for path in files:
        assert not re.search(f"{re.escape(str(SOURCE))}|{re.escape(str(BUILD))}|/first", path.read_text())


def test_cmake_package_from_cxx(prefix, tmp_path):
    options = [f"CMAKE_PREFIX_PATH={prefix}", "CMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    build(SOURCE / "examples/cmake/installed", tmp_path, *options)
    assert NORMALIZED in run(tmp_path / "app")
    assert (tmp_path / "ncnn_app").exists() == HAS_NCNN
    if HAS_NCNN:
        assert "-1.34" in run(tmp_path / "ncnn_app")
        assert re.search(r"-std=gnu\+\+11 .*one_line", (tmp_path / "compile_commands.json").read_text())


def test_cmake_package_from_c_with_its_own_volk_and_no_ncnn(prefix, tmp_path):
    build(CONSUMER, tmp_path, f"CMAKE_PREFIX_PATH={prefix}", "CMAKE_DISABLE_FIND_PACKAGE_ncnn=ON")
    assert NORMALIZED in run(tmp_path / "with_vknorm")
    assert NORMALIZED in run(tmp_path / "with_shared")


@pytest.mark.parametrize("static", [False, True])
def test_pkg_config(library, tmp_path, static):
    if static and not library.with_suffix(".a").exists():
        pytest.skip("this build has only shared libraries")
    environment = os.environ | {"PKG_CONFIG_PATH": str(library.parent / "pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", *["--static"] * static, "vknorm", env=environment)
    flags = flags.replace("-lvknorm", "-l:libvknorm.a") if static else f"{flags} -Wl,-rpath,{library.parent}"
    includes = [f"-I{os.environ[name]}" for name in ["VKNORM_VOLK_DIR", "VKNORM_VULKAN_INCLUDE_DIR"]]
    run(os.environ["CC"], CONSUMER / "main.c", *includes, *flags.split(), "-ldl", "-o", tmp_path / "app")
    assert NORMALIZED in run(tmp_path / "app")
    assert ("libvknorm" in run("readelf", "--dynamic", tmp_path / "app")) != static


@pytest.mark.skipif(not HAS_NCNN, reason="this build has no plugin")
def test_pkg_config_of_the_plugin(library, tmp_path):
    environment = os.environ | {"PKG_CONFIG_PATH": str(library.parent / "pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "vknorm-ncnn", env=environment).split()
    source = SOURCE / "examples/ncnn/one_line.cpp"
    run(os.environ["CXX"], source, *flags, f"-Wl,-rpath,{library.parent}", "-o", tmp_path / "app")
    assert "-1.34" in run(tmp_path / "app")


@pytest.mark.skipif(not HAS_NCNN, reason="this build has no plugin")
def test_cmake_package_with_ncnn_as_frameworks(prefix, tmp_path):
    """The layout of ncnn's packages for Apple's systems, around this machine's libraries."""
    ncnn = Path(os.environ["ncnn_DIR"]).parents[1]
    if not (ncnn / "libglslang.a").exists():
        pytest.skip("this ncnn is not static, with a glslang of its own")
    libraries = {
        "ncnn": [ncnn / "libncnn.a"],
        "glslang": [ncnn / "libglslang.a", ncnn / "libSPIRV.a"],
        "openmp": ["-lgomp"],
    }
    for name, parts in libraries.items():
        (tmp_path / f"{name}.framework").mkdir()
        (tmp_path / f"{name}.framework" / name).write_text(f"GROUP({' '.join(map(str, parts))})")
    (tmp_path / "ncnn.framework/Headers").symlink_to(ncnn.parent / "include")
    found = [
        f"CMAKE_PREFIX_PATH={prefix}",
        f"CMAKE_FRAMEWORK_PATH={tmp_path}",
        f"CMAKE_IGNORE_PATH={ncnn}/cmake/ncnn",
    ]
    build(SOURCE / "examples/cmake/installed", tmp_path / "build", *found)
    assert f"VKNORM_NCNN_FRAMEWORKS:PATH={tmp_path}\n" in (tmp_path / "build/CMakeCache.txt").read_text()
    assert "-1.34" in run(tmp_path / "build/ncnn_app")


@pytest.mark.skipif(not HAS_NCNN or NOT_RELEASE, reason="the limit is for a release build of the plugin")
def test_plugin_adds_little_to_a_stripped_program(library, tmp_path):
    environment = os.environ | {"PKG_CONFIG_PATH": str(library.parent / "pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "vknorm-ncnn", env=environment).split()
    text = (SOURCE / "examples/ncnn/one_line.cpp").read_text()
    sizes = []
    for program in [text, text.replace("vknorm::load_param_mem(net, ", "net.load_param_mem(")]:
        run(os.environ["CXX"], "-s", "-xc++", "-", "-xnone", *flags, "-o", tmp_path / "app", input=program)
        sizes.append((tmp_path / "app").stat().st_size)
    assert 0 < sizes[0] - sizes[1] < 850_000


def test_each_header_compiles_alone(prefix):
    headers = [path for path in (prefix / "include/vknorm").iterdir() if not path.name.startswith("ncnn")]
    flags = ["-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{prefix}/include"]
    vulkan = "-I" + os.environ["VKNORM_VULKAN_INCLUDE_DIR"]
    sources = [prefix.parent / f"{header.stem}.cpp" for header in headers]
    for source in sources:
        source.write_text(f"#include <vknorm/{source.stem}.h>\n")
    run(os.environ["CXX"], "-std=c++17", "-fno-exceptions", "-fno-rtti", *flags, vulkan, *sources)
    run(os.environ["CC"], "-std=c99", *flags, "-xc", prefix.parent / "vknorm.cpp")


def test_only_the_api_is_exported(prefix, library):
    symbols = [line.split(" ", 2)[2] for line in run("nm", "-DC", "--defined-only", library).splitlines()]
    declared = re.findall(r"VKNORM_API .*\b(vknorm_\w+)\(", (prefix / "include/vknorm/vknorm.h").read_text())
    assert sorted(symbol for symbol in symbols if not symbol.startswith("vknorm::")) == sorted(declared)

    names = {re.match(r"vknorm::(\w+)", symbol)[1] for symbol in symbols if symbol.startswith("vknorm::")}
    headers = [*(prefix / "include/vknorm").iterdir()]
    if not library.with_suffix(".a").exists():  # The plugin and the tools link to this very library.
        headers += [path for path in SOURCE.glob("src/**/*.h") if "VKNORM_INTERNAL_API" in path.read_text()]
    public = set(re.findall(r"\w+", " ".join(header.read_text() for header in headers)))
    assert "LayerNorm" in names
    assert names - public == set()


def test_library_needs_only_the_c_and_cxx_runtimes(library):
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", run("readelf", "--dynamic", library))
    assert "libc" in needed
    assert [n for n in needed if not re.fullmatch(r"lib(c|m|dl|pthread|gcc_s|stdc\+\+)|ld-linux.*", n)] == []


@pytest.mark.skipif(NOT_RELEASE, reason="the limit is for a release build")
def test_stripped_library_is_small(library):
    assert library.stat().st_size < 800_000


def test_tarball(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "TGZ", "-B", tmp_path)
    (archive,) = tmp_path.glob("*.tar.gz")
    run("tar", "-xf", archive, "-C", tmp_path)
    assert_normalizes_the_sample(tmp_path / archive.name.removesuffix(".tar.gz"), tmp_path)
    assert_has_the_notices(tmp_path / archive.name.removesuffix(".tar.gz"))


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="dpkg-dev is not installed")
def test_deb(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", "-B", tmp_path)
    (package,) = tmp_path.glob("*.deb")
    assert {"libvulkan1", "libstdc++6"} <= {*re.split("[ ,\n]", run("dpkg-deb", "-f", package, "Depends"))}
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    assert_normalizes_the_sample(tmp_path / "root/usr", tmp_path)
    assert_has_the_notices(tmp_path / "root/usr")
