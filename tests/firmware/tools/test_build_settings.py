"""A variant's own flags, libraries, compiler and level; and gcc where clang cannot build."""

import shutil
import subprocess
from dataclasses import replace

import pytest
from conftest import ROOT, in_ci, needs
from emulated_firmware import connect, source_that_encrypts_with

import leakbench as lb
from leakbench.firmware import get_variant
from leakbench.firmware.tools.compile import compile_harness
from leakbench.firmware.tools.compiling.settings import build_settings
from leakbench.firmware.tools.toolchain import get_toolchain, run_tool, zig

GCC = "arm-none-eabi-gcc"
HARD_FLOAT = ["-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
GNU_ASSEMBLY = (
    ".syntax unified\n.thumb\n.global f\n.type f, %function\nf: eor r0, r0, r0, ror 0\nbx lr\n"
)


def describe(folder, keys="", statements="", **files):
    """A folder with a variant.toml, an own.c, and other files whose names have _ for a dot."""
    folder.mkdir(exist_ok=True)
    (folder / "variant.toml").write_text(keys)
    (folder / "own.c").write_text(source_that_encrypts_with(statements))
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text)
    return folder


def first_byte(variant, **settings):
    target, _ = connect(variant, **settings)
    return target.encrypt(bytes(16))[0]


def make_library(path, sources, float_abi="soft"):
    objects = []
    for number, text in enumerate(sources):
        source = path.with_name(f"member{number}.txt")
        source.write_text(text)
        objects.append(source.with_suffix(".obj"))
        command = [*get_toolchain("clang", "cortex-m4", float_abi).command, "-O2", "-x", "c"]
        run_tool([*command, f"-I{ROOT}/firmware/include", "-c", source, "-o", objects[-1]], "")
    path.unlink(missing_ok=True)
    subprocess.run([zig(), "ar", "--format=gnu", "rcs", path, *objects], check=True)


def test_paths_start_from_the_folder(tmp_path):
    (tmp_path / "one.a").touch()
    (tmp_path / "forced.h").touch()
    fields = build_settings(
        tmp_path,
        "a suite",
        cflags="-I 'my headers' -include forced.h -include stdint.h -D N=1",
        ldflags=["-Llibs", "-l", "mine"],
        libraries="*.a",
        cc="tools/gcc",
        opt="-Oz",
    )
    assert fields == {
        "cflags": (
            f"-I{tmp_path}/my headers",
            f"-include{tmp_path}/forced.h",
            "-includestdint.h",
            "-DN=1",
        ),
        "ldflags": (f"-L{tmp_path}/libs", "-lmine"),
        "libraries": (tmp_path / "one.a",),
        "cc": f"{tmp_path}/tools/gcc",
        "opt": "Oz",
    }
    assert replace(get_variant("aes32"), **fields).opt == "Oz"
    assert build_settings(tmp_path, "a suite") == {}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('opt = "O7"', "variant.toml: Unknown optimisation level"),
        ('cflags = "-O7"', "Unknown optimisation level"),
        ('cflags = "-D\'x"', "as a list"),
        ('cflags = "-mfpu=fpv5-d16"', "only FPU on any board"),
        ('cflags = "-I"', "lacks its path"),
        ('cflags = "@more"', "would go unnoticed"),
        ('ldflags = "-Wl,-Tmine.ld"', "its own linker script"),
        ('libraries = "m"', "not a static library"),
        ('libraries = "gone.a"', "does not exist"),
        ('sources = "src/*.c"', "No file matches"),
        ('cc = "clnag"', "Did you mean 'clang'"),
        ('cc = "bin/gcc"', "no compiler at"),
        ('cc = "true"', "neither clang nor a gcc for Arm"),
        ('sources = "a.elf"\nopt = "O1"', "not compiled from C"),
        ('known_answers = "a.txt"', "only for code in NIST's format"),
    ],
)
def test_bad_settings_are_refused(tmp_path, keys, message):
    with pytest.raises(lb.InputError, match=message):
        lb.build(describe(tmp_path, keys))


def test_sources_are_files_folders_or_patterns(tmp_path):
    names = ["a/one.c", "a/deep/two.c", "b/three.S", "b/notes.txt"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    describe(tmp_path, 'sources = ["a/one.c", "a/**/*.c", "b"]')
    assert get_variant(tmp_path).sources == tuple(tmp_path / name for name in names[:3])


def test_a_header_that_only_flags_name_is_part_of_the_build(tmp_path):
    describe(tmp_path, 'cflags = "-include forced.h -I far -O1"', "job->data[0] = VALUE;")
    (tmp_path / "forced.h").write_text("#include <value.h>\n")
    (tmp_path / "far").mkdir()
    for value in (1, 2):
        (tmp_path / "far" / "value.h").write_text(f"#define VALUE {value}\n")
        assert first_byte(tmp_path) == value
    assert lb.build(tmp_path).opt == "O1"


@pytest.mark.ci
def test_own_headers_win_even_in_the_wrong_case(tmp_path):
    own = describe(tmp_path, string_h="enum { ONE = 1 };", Two_h="enum { TWO = 2 };")
    includes = '#include "string.h"\n#include "two.h"\n'
    (own / "own.c").write_text(includes + source_that_encrypts_with("job->data[0] = ONE + TWO;"))
    assert first_byte(own) == 3
    (own / "Two.h").write_text("enum { TWO = 4 };")
    assert first_byte(own) == 5


@pytest.mark.parametrize(
    ("keys", "cc"),
    [
        ('libraries = "libown.a"', "clang"),
        in_ci('libraries = "libown.a"', "gcc"),
        in_ci('sources = "none.c"\nldflags = "-L. -lown"', "clang"),
        in_ci('sources = "none.c"\nldflags = "-L. -lown"', "gcc"),
    ],
)
def test_a_library_gives_optional_functions_and_is_part_of_the_build(tmp_path, keys, cc):
    if cc == "gcc":
        needs(GCC)
    (tmp_path / "variant.toml").write_text(keys)
    if "none.c" in keys:
        (tmp_path / "none.c").touch()
    for value in (1, 2):
        finish = f"#include <leakbench.h>\nvoid lb_finish(lb_job *j) {{ j->data[0] += {value}; }}"
        cipher = source_that_encrypts_with("job->data[0] = 10;")
        make_library(tmp_path / "libown.a", [finish, cipher])
        assert first_byte(tmp_path, cc=cc) == 10 + value


@pytest.mark.ci
def test_sources_beside_a_library_do_not_replace_it_unnoticed(tmp_path, cc, capsys):
    cipher = source_that_encrypts_with("int part(void); job->data[0] = part();")
    make_library(tmp_path / "libown.a", [cipher, "int part(void) { return 1; }"])
    (tmp_path / "cipher.c").write_text(cipher)
    (tmp_path / "part.c").write_text("int part(void) { return 2; }")
    description = tmp_path / "variant.toml"

    description.write_text('libraries = "libown.a"')
    with pytest.raises(lb.InputError, match="none of that library would be tested"):
        lb.build(tmp_path, cc=cc)
    description.write_text('libraries = "libown.a"\ncflags = "-flto"')
    with pytest.raises(lb.InputError, match="none of that library would be tested"):
        lb.build(tmp_path, cc=cc)
    description.write_text('libraries = "libown.a"\nsources = []')
    assert first_byte(tmp_path, cc=cc) == 1
    description.write_text('libraries = "libown.a"\nsources = "part.c"')
    assert first_byte(tmp_path, cc=cc) == 2
    assert "part will be tested, and not that of libown.a" in capsys.readouterr().err


@pytest.mark.ci
def test_a_hard_float_library(tmp_path, cc):
    make_library(tmp_path / "half.a", ["float half(float x) { return x / 2; }"], "hard")
    call = "float half(float); job->data[0] = half(job->data[0] + 14);"
    describe(tmp_path, 'libraries = "half.a"', call)
    with pytest.raises(lb.BenchError, match="-mfloat-abi=hard"):
        lb.build(tmp_path, cc=cc)
    describe(tmp_path, f'libraries = "half.a"\ncflags = {HARD_FLOAT}', call)
    assert first_byte(tmp_path, cc=cc) == 7
    with pytest.raises(lb.InputError, match="CWHUSKY has no FPU"):
        lb.build(tmp_path, cc=cc, board="CWHUSKY")


@pytest.mark.ci
def test_link_time_optimisation_and_a_makefiles_flags(tmp_path, cc):
    flags = "-flto -mthumb -mthumb-interwork -mcpu=cortex-m3 -std=c99 -Wall -fPIC"
    call = "int seven(void); job->data[0] = seven();"
    keys = f'cc = "{cc}"\ncflags = "{flags}"\nldflags = "-Wl,--gc-sections"'
    describe(tmp_path, keys, call, seven_c="int seven(void) { return 7; }")
    assert first_byte(tmp_path) == 7
    assert b"seven\0" not in symbol_names(lb.build(tmp_path))


def symbol_names(image):
    from elftools.elf.elffile import ELFFile

    with image.elf.open("rb") as file:
        return ELFFile(file).get_section_by_name(".strtab").data()


@pytest.mark.parametrize("levels", [("O2", "O3"), in_ci(("O0", "O1", "O2", "Os", "Oz"))])
def test_each_level_gives_clangs_own_code(levels):
    images = [lb.build(ROOT / "examples" / "own-aes", opt=level) for level in levels]
    codes = {image.flash.replace(image.identity.encode(), b"") for image in images}
    assert len(codes) == len(levels)


@pytest.mark.ci
@pytest.mark.parametrize("opt", ["Oz", "Og", "Ofast"])
def test_the_rarer_levels_compute_right(cc, opt):
    assert len(lb.record("aes32", 2, setup=lb.Setup(cc=cc, opt=opt))) == 2


@pytest.mark.ci
def test_a_variants_compiler_and_level_count_unless_others_are_asked_for(tmp_path):
    needs(GCC)
    describe(tmp_path, f'cc = "{shutil.which(GCC)}"\nopt = "O1"')
    image = lb.build(tmp_path)
    assert (image.compiler[:4], image.opt) == ("gcc ", "O1")
    assert compile_harness(image, lb.get_cipher("aes128")).compiler == image.compiler
    describe(tmp_path, 'cc = "clang"\nopt = "O1"')
    image = lb.build(tmp_path, cc="gcc", opt="Os")
    assert (image.compiler[:4], image.opt) == ("gcc ", "Os")


@pytest.mark.ci
def test_a_clang_of_ones_own(tmp_path):
    headers = f"{zig().removesuffix('zig')}lib/include"
    clang = tmp_path / "my-clang"
    clang.write_text(f'#!/bin/sh\nexec "{zig()}" clang "$@" -isystem "{headers}"\n')
    clang.chmod(0o755)
    describe(tmp_path, 'cc = "./my-clang"', "job->data[0] = 7;")
    assert first_byte(tmp_path) == 7
    assert "zig" not in lb.build(tmp_path).compiler


def test_gcc_builds_what_clang_cannot_read_and_says_so_once(tmp_path, capsys):
    needs(GCC)
    describe(tmp_path, "", "int f(int); job->data[0] = f(5) + 1;", f_s=GNU_ASSEMBLY)
    assert first_byte(tmp_path) == 1
    assert lb.build(tmp_path).describe()["compiler"].startswith("gcc")
    assert capsys.readouterr().err.count("which clang cannot build") == 1
    (tmp_path / "variant.toml").write_text('cc = "clang"')
    with pytest.raises(lb.BenchError, match=r"compiling f\.s"):
        lb.build(tmp_path)


def test_without_gcc_it_is_asked_for(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(lb.BenchError, match=f"(?s)f.s:5.*Install {GCC}"):
        lb.build(describe(tmp_path, f_s=GNU_ASSEMBLY))


@pytest.mark.ci
@pytest.mark.parametrize(
    ("keys", "other", "advice"),
    [
        ("", "int main(void) { return 0; }", "The harness has main"),
        ("", "int session = 1;", "Rename yours"),
        ("", "void lb_encrypt(void) {}", "Two files define"),
        ("", '#include "gone.h"', "under include"),
        ("", "#include <avr/io.h>", "another processor"),
        ("", "void gone(void); void lb_finish(void) { gone(); }", "sources or libraries"),
        ("", "#include <stdio.h>\nvoid lb_finish(void) { getchar(); }", "no files or input"),
        ("", "#include <math.h>\ndouble x; void lb_finish(void) { x = pow(x, x); }", "libm"),
        ('sources = "other.c"', "", "Define lb_set_key"),
        ('cflags = "-fnonsense"', "", "does not take that flag"),
        ('ldflags = "-Wl,--nonsense"', "", "does not take that flag"),
        ('libraries = "text.a"', "", "not for Cortex-M"),
    ],
)
def test_a_failure_has_its_next_step(tmp_path, cc, keys, other, advice):
    describe(tmp_path, keys, other_c=other, text_a="\0\1 no archive")
    with pytest.raises(lb.BenchError, match=advice):
        lb.build(tmp_path, cc=cc)
