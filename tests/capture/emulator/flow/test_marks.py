"""Code that is set aside, from its name to the cycles that the engine leaves out."""

import functools

import numpy as np
import pytest
from conftest import in_ci, needs
from own_variants import as_ready_elf

import leakbench as lb
from leakbench.capture.emulator.flow.marks import set_aside
from leakbench.capture.emulator.machine import Machine
from leakbench.capture.emulator.recordings import Keep
from leakbench.capture.link.target import requests
from leakbench.firmware import BAUD
from leakbench.firmware.tools.symbols import Symbols

SOURCE = """\
#include <leakbench.h>
#include <string.h>
#define APART __attribute__((noinline))
static volatile uint32_t sink;
void routine(void);
APART void leaf(uint32_t times) { for (uint32_t i = 0; i < times; i++) sink = i; }
APART void jumps_on(uint32_t times) { sink = 1; leaf(times); }
APART static void cloned(uint32_t value, int count) { while (count--) sink = value; }
APART void kept(void) { sink = 2; }
__attribute__((always_inline)) static inline void melted(uint32_t times) {
    sink = 3;
    leaf(times);
    sink = 4;
}
APART uint32_t copied(uint32_t x) { return (x * x ^ x >> 7) * (x + 77) + (x << 9); }
void lb_set_key(const uint8_t *key, size_t bytes) {}
void lb_encrypt(lb_job *job) {
    if (job->data[0] & 1)
        jumps_on(job->data[1] & 7);
    cloned(job->data[2], 40);
    melted(job->data[3] & 7);
    kept();
    LB_PUBLIC_BEGIN();
    leaf(job->data[4] & 7);
    LB_PUBLIC_END();
    routine();
    static uint32_t room[8];
    memcpy(room, (const void *)((uintptr_t)copied - 1), sizeof room);
    sink = ((uint32_t (*)(uint32_t))((uintptr_t)room + 1))(sink);
}
"""
ASSEMBLY = """\
    .syntax unified
    .thumb
    .text
helper:
    movs r1, #2
again:
    subs r1, #1
    bne again
    bx lr
    .global routine
    .thumb_func
routine:
    push {lr}
    movs r0, #3
    b test
    .thumb_func
loop:
    subs r0, #1
test:
    cmp r0, #0
    bne loop
    .thumb_func
unmask:
    eors r2, r3
    bl helper
    eors r2, r3
done:
    pop {pc}
"""


@pytest.fixture(scope="module")
def variant(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marks")
    (folder / "code.c").write_text(SOURCE)
    (folder / "routine.S").write_text(ASSEMBLY)
    return lb.Variant("marked", ("aes128",), (folder / "code.c", folder / "routine.S"))


@pytest.fixture(scope="module", params=["clang", in_ci("gcc")])
def image(variant, request):
    if request.param == "gcc":
        needs("arm-none-eabi-gcc")
    return lb.build(variant, cc=request.param)


def machine_of(image, *names):
    marks = set_aside(image, names).marks
    return Machine(image.flash, image.board, BAUD[image.protocol], marks=marks)


def frames(image, blocks):
    return requests(image.protocol, {"plaintext": np.array(blocks, np.uint8)}, ["plaintext"])[0]


@functools.cache
def run(image, *names):
    """The place of each instruction under the trigger, and whether it is aside."""
    machine = machine_of(image, *names)
    moments = []
    machine.send(frames(image, [[3] * 16]).tobytes(), observer=moments.append)
    symbols = Symbols(image.elf, machine.read)
    return [(symbols.place(each.address), each.is_aside) for each in moments if each.triggered]


def newly_aside(image, *names):
    pairs = zip(run(image), run(image, *names), strict=True)
    return [place for (place, before), (_, after) in pairs if after and not before]


def functions(places):
    return {place.function.partition(".")[0] for place in places}


def test_a_function_is_aside_with_its_tail_call_and_no_longer(image):
    aside = newly_aside(image, "jumps_on")
    assert functions(aside) == {"jumps_on", "leaf"}
    calls_of_leaf = [place for place, _ in run(image) if place.function == "leaf"]
    assert sum(place.function == "leaf" for place in aside) == len(calls_of_leaf) / 3


def test_a_clone_is_aside(image):
    assert functions(newly_aside(image, "cloned")) == {"cloned"}


def test_an_inlined_copy_is_aside_with_what_it_calls(image):
    aside = newly_aside(image, "melted")
    assert functions(aside) == {"lb_encrypt", "leaf"}
    assert {place.line for place in aside if place.function == "lb_encrypt"} == {11, 12, 13}


def test_a_label_is_aside_up_to_the_next_with_what_it_calls(image):
    assert [place.line for place in newly_aside(image, "unmask")] == [24, 25, 5, 7, 8, 7, 8, 9, 26]
    assert [place.line for place in newly_aside(image, "helper")] == [5, 7, 8, 7, 8, 9]
    assert [place.line for place in newly_aside(image, "loop")] == [18] * 3


def test_markers_always_count(image):
    aside = [place for place, is_aside in run(image) if is_aside]
    assert functions(aside) == {"lb_encrypt", "leaf"}
    assert {place.line for place in aside} == {6, 23, 24}
    assert set_aside(image, ["kept", "unmask", "kept"]).names == [
        "the function kept",
        "the code from the label unmask to the next, in routine",
        "the marked lines from code.c:23",
    ]


def test_every_place_names_its_function(image):
    places = [place for place, _ in run(image)]
    in_assembly = [place for place in places if place.file and place.file.name == "routine.S"]
    assert {(place.function, place.line > 9) for place in in_assembly} == {
        ("helper", False),
        ("routine", True),
    }
    assert "copied" in functions(places)
    assert not [name for name in functions(places) if name.startswith(("0x", "$", "lb_pub", "the"))]


def test_lanes_that_part_leave_out_what_each_would_alone(image):
    blocks = np.random.default_rng(0).integers(0, 256, (40, 16))
    rows = frames(image, blocks)
    together = machine_of(image, "jumps_on", "melted").record(rows, Keep(cycles=900, power=True))
    alone = machine_of(image, "jumps_on", "melted")
    for row, cycles, power in zip(rows, together.cycles, together.power, strict=True):
        [window] = alone.send(row.tobytes(), record=900).windows
        assert len(window) == cycles
        np.testing.assert_allclose(power[:cycles], window, atol=1e-4)
    # Only the branch around jumps_on is left to vary.
    assert len(set(together.cycles)) <= 2
    assert len(set(machine_of(image).record(rows, Keep()).cycles)) > 5


def test_an_unknown_name_gets_near_matches(variant):
    with pytest.raises(lb.InputError, match=r"Did you mean 'melted'.*may have removed it"):
        set_aside(lb.build(variant), ["meltd"])


def test_a_ready_elf_has_names_and_a_hex_file_none(variant, tmp_path):
    assert set_aside(lb.build(as_ready_elf(variant)), ["kept"]).names[0] == "the function kept"
    _, hex_file = lb.build(variant).save(tmp_path)
    image = lb.build(lb.Variant("bare", ("aes128",), (hex_file,)))
    assert set_aside(image, []).marks == []
    with pytest.raises(lb.InputError, match="has no symbols"):
        set_aside(image, ["kept"])


@pytest.mark.parametrize(("dropped", "left"), [("BEGIN", "END"), ("END", "BEGIN")])
def test_a_marker_without_its_partner_is_refused(variant, tmp_path, dropped, left):
    (tmp_path / "code.c").write_text(SOURCE.replace(f"LB_PUBLIC_{dropped}();", ""))
    unpaired = lb.Variant("unpaired", ("aes128",), (tmp_path / "code.c", variant.sources[1]))
    with pytest.raises(lb.InputError, match=f"LB_PUBLIC_{left} in lb_encrypt .*code.c:2"):
        set_aside(lb.build(unpaired), [])


@pytest.mark.ci
def test_a_local_function_that_is_only_branched_to_keeps_its_name(tmp_path):
    (tmp_path / "code.S").write_text(
        ".syntax unified; .thumb; .text; .global lb_set_key, lb_encrypt\n"
        ".thumb_func; lb_set_key: bx lr\n"
        ".thumb_func; permute: nop; bx lr\n"
        ".thumb_func; lb_encrypt: b permute\n"
    )
    table = Symbols(lb.build(tmp_path).elf).table
    assert table.function_at(table.exported["lb_encrypt"] - 4).name == "permute"
