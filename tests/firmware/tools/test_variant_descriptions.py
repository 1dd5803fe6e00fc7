"""Variants from TOML files: the bundled ones, and the user's."""

import shutil
from dataclasses import replace

import pytest

import leakbench as lb
from leakbench.firmware import VARIANTS, get_variant, is_bundled
from leakbench.firmware.tools.variant import BUNDLED_FOLDER


@pytest.fixture(scope="module")
def copied_folder(tmp_path_factory):
    return shutil.copytree(BUNDLED_FOLDER, tmp_path_factory.mktemp("copy") / "variants")


def test_every_bundled_description_is_in_the_catalogue():
    described = [path.stem for path in BUNDLED_FOLDER.rglob("*.toml")]
    assert sorted(described) == sorted(VARIANTS)


@pytest.mark.parametrize("name", VARIANTS)
def test_a_copied_description_is_the_users_own_variant(copied_folder, name):
    bundled = VARIANTS[name]
    [description] = copied_folder.glob(f"*/{name}.toml")
    copy = get_variant(description)
    copied_sources = tuple(
        copied_folder / source.relative_to(BUNDLED_FOLDER) for source in bundled.sources
    )
    assert copy == replace(bundled, sources=copied_sources)
    assert all(source.is_file() for source in copy.sources)
    assert is_bundled(bundled)
    assert not is_bundled(copy)


def test_a_copy_builds_the_same_image_and_is_always_seeded(copied_folder):
    copy = lb.build(copied_folder / "speck" / "speck64-96.toml")
    bundled = lb.build("speck64-96")
    assert copy.identity == bundled.identity
    assert copy.flash == bundled.flash
    assert copy.variant.randomised
    assert not bundled.variant.randomised


def test_the_defaults_of_a_description(tmp_path):
    folder = tmp_path / "mine"
    folder.mkdir()
    for name in ("variant.toml", "other.toml", "b.c", "a.S", "a.h"):
        (folder / name).touch()
    sources = (folder / "a.S", folder / "b.c")
    expected = lb.Variant("mine", ("aes128",), sources, summary="your own")
    assert get_variant(folder) == expected
    assert get_variant(folder / "other.toml") == replace(expected, name="other")
    assert get_variant(folder, cipher="present80") == replace(expected, ciphers=("present80",))


def test_a_folder_of_c_and_verilog_is_refused():
    with pytest.raises(lb.InputError, match="must be C and assembly, or Verilog"):
        get_variant(BUNDLED_FOLDER / "present")


def test_an_upper_case_ending(copied_folder):
    described = shutil.copy(
        copied_folder / "aes" / "aes8.toml", copied_folder / "aes" / "MINE.TOML"
    )
    assert get_variant(described).ciphers == VARIANTS["aes8"].ciphers


def test_two_ciphers_with_keys_of_one_length(registries):
    lb.register(replace(lb.get_cipher("aes128"), name="rijndael"))
    variant = replace(VARIANTS["aes32"], ciphers=("aes128", "rijndael"))
    assert len(lb.record(variant, 2, cipher="rijndael")) == 2
