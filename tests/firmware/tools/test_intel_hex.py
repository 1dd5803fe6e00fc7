"""An Intel HEX file as a ready image."""

import numpy as np
import pytest
from virtual_lab import lab_setup

import leakbench as lb

END = ":00000001FF"


def record(kind, address, data):
    body = bytes([len(data), address >> 8, address & 0xFF, kind, *data])
    return f":{body.hex()}{-sum(body) % 256:02x}".upper()


def at(address, data):
    upper = record(4, 0, (address >> 16).to_bytes(2, "big"))
    return f"{upper}\n{record(0, address & 0xFFFF, data)}\n"


SMALL = at(0x0800_0000, b"\x1a\x2b") + at(0x0800_0004, b"\xcd")


@pytest.fixture(scope="module")
def speck(tmp_path_factory):
    _, path = lb.build("speck64-96").save(tmp_path_factory.mktemp("built"))
    return path


@pytest.mark.parametrize(
    "content",
    [
        f"{SMALL}{END}".encode(),
        f"{SMALL}{END}\n\n  \n\x1a".lower().replace("\n", " \r\n").encode("utf-8-sig"),
        f"{SMALL}{END}\n".encode("utf-16"),
        f"{SMALL}{record(5, 0, bytes([8, 0, 0, 1]))}\n{END}\n".encode(),
        f"{record(3, 0, bytes(4))}\n{SMALL}{END}\n".encode(),
    ],
)
def test_a_file_as_people_save_it(tmp_path, content):
    path = tmp_path / "FIRMWARE.HEX"
    path.write_bytes(content)
    assert lb.build(path).flash == b"\x1a\x2b\xff\xff\xcd"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (END, "holds no data"),
        ("\x7fELF", "not Intel HEX"),
        (SMALL, "truncated"),
        ("\n" + SMALL.replace("1A2B", "1A2C") + END, "line 3 has invalid checksum"),
        (SMALL.replace("1A2B", "1Aé") + END, "invalid record at line 2"),
        (SMALL + at(0x0800_0001, b"\0") + END, "fills an address twice.*0x8000001"),
        (f"{SMALL}{END}\n{at(0x0800_0010, b'1')}{END}", "after its end record on line 5"),
        (SMALL + at(0x1FFF_F800, b"\xaa") + END, "0x1ffff800.*option bytes"),
        (SMALL + at(0x0803_FFFF, b"12") + END, "0x08040000, outside the 256 KiB"),
        (at(0x0040_0000, b"1") + END, "CWHUSKY"),
        (at(0x0800_4000, b"1") + END, "vector table"),
        pytest.param(SMALL * 300_000, "too many", id="huge"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    path = tmp_path / "bad.hex"
    path.write_text(text, encoding="utf-8")
    with pytest.raises(lb.InputError, match=message):
        lb.build(path)


def test_it_gives_the_traces_of_its_elf(speck):
    from_hex = lb.record(speck, 20, cipher="speck64-96")
    from_elf = lb.record(speck.with_suffix(".elf"), 20, cipher="speck64-96")
    assert from_hex.meta == from_elf.meta
    assert np.array_equal(from_hex["traces"], from_elf["traces"])


def test_building_it_writes_the_same_file_and_no_elf(speck, tmp_path):
    [copy] = lb.build(speck).save(tmp_path)
    assert copy.read_bytes() == speck.read_bytes()


def test_leaks_and_faults_are_named_by_address(speck, tmp_path):
    site = lb.assess(speck, 300, cipher="speck64-96").sites[0]
    assert site.where.startswith("0x0800")
    vectors = bytes.fromhex("00100020 09000008")
    (tmp_path / "faulty.hex").write_text(at(0x0800_0000, vectors + b"\x00\xde") + END)
    with pytest.raises(lb.BenchError, match="in 0x08000008 of faulty"):
        lb.record(tmp_path / "faulty.hex", 1)


def test_its_ram_is_unknown(speck):
    costs = lb.cost(speck, cipher="speck64-96")
    [cost] = costs.variants
    assert (cost.ram, cost.static_ram) == (None, None)
    assert cost.flash == len(lb.build("speck64-96").flash)
    assert "is unknown" in str(costs)


def test_the_gate_takes_it_from_a_description(cli, speck, tmp_path):
    (tmp_path / "mine.toml").write_text(f"cipher = 'speck64-96'\nsources = '{speck}'")
    (tmp_path / "leakbench.toml").write_text("[[check]]\nvariant = 'mine.toml'\nmust_leak_in = 300")
    assert "mine" in cli("regress").out


def test_the_lab_programs_it(speck):
    traces = lb.record(speck, 2, cipher="speck64-96", setup=lab_setup("virtual-lite"))
    assert traces.meta["image_sha256"] == lb.build("speck64-96").describe()["image_sha256"]
