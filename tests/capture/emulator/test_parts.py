"""The parts of a chip that firmware uses: bit-bands, CCM RAM, the generator and the timers."""

import numpy as np
import pytest
from conftest import in_ci
from emulated_firmware import answers_in, booted_with, frames, image_with, words_from
from own_variants import masked_aes

import leakbench as lb
from leakbench.capture.emulator.host import boot
from leakbench.capture.emulator.machine import Machine
from leakbench.capture.emulator.model_files import bundled
from leakbench.capture.emulator.native import terms
from leakbench.capture.emulator.recordings import Keep
from leakbench.capture.link.target import requests
from leakbench.firmware import BAUD

F4 = "CW308_STM32F4"
START_RNG = "R(0x40023834) |= 1 << 6; R(0x50060800) = 4;"
DRAW_FOUR = f"{START_RNG} for (int i = 0; i < 4; i++) {{ while (R(0x50060804) != 1); out[i] = R(0x50060808); }}"
START_DWT = "R(0xE000EDFC) |= 1 << 24; R(0xE0001000) |= 1;"
ALIAS = "R((((uintptr_t)({address}) & 0xFFFFF) << 5 | ((uintptr_t)({address}) & 0xF0000000) | 0x2000000) + 4 * ({bit}))"


def alias(address, bit):
    return ALIAS.format(address=address, bit=bit)


def test_bit_bands_reach_single_bits_of_ram_and_of_registers(tmp_path):
    statements = f"""
        static volatile uint32_t word; word = 0x0000FF00;
        {alias("&word", 31)} = 1; {alias("&word", 9)} = 2;
        out[0] = word;
        out[1] = {alias("&word", 8)} | {alias("&word", 9)} << 1;
        {alias("0x40023834", 6)} = 1;
        out[2] = R(0x40023834);
        out[3] = {alias("0x40023800", 17)};"""
    assert words_from(statements, tmp_path, board=F4) == [0x8000_FD00, 0b01, 1 << 6, 1]


def test_a_store_to_an_alias_leaks_the_change_of_its_bit(tmp_path):
    statements = f"""static volatile uint32_t word;
        word = job->data[0] << 8; {alias("&word", 13)} = job->data[1];"""
    machine = booted_with(statements, tmp_path, power_model=bundled("strict"))
    plaintexts, rows = frames(32)
    words = machine.record(rows, Keep(40, words_at=np.arange(40))).words
    changes = words[:, :, terms().index("cell")]
    expected = ((plaintexts[:, 0] >> 5 ^ plaintexts[:, 1]) & 1).astype(np.uint64) << np.uint64(13)
    assert expected.any()
    assert (changes == expected[:, None]).all(axis=0).any()


def test_bytes_and_halfwords_of_registers(tmp_path):
    statements = """
        out[0] = *(volatile uint8_t *)0x40023807;
        *(volatile uint8_t *)0x40023805 = 0x2A; out[1] = R(0x40023804);
        *(volatile uint16_t *)0x40020018 = 0x21; *(volatile uint16_t *)0x4002001A = 0x01;
        out[2] = R(0x40020014);
        out[3] = *(volatile uint16_t *)0xE000ED02;"""
    trigger = 1 << 12
    expected = [0x24, 0x2400_2A10, trigger | 0x20, 0x410F]
    assert words_from(statements, tmp_path, board=F4) == expected


@pytest.mark.parametrize(
    ("board", "last_word"), [in_ci("CWLITEARM", 0x1000_1FFC), (F4, 0x1000_FFFC)]
)
def test_ccm_is_a_second_ram_that_leaks(board, last_word, tmp_path):
    statements = f"R({last_word}) = 0; R({last_word}) = job->data[0] * 0x01010101;"
    machine = booted_with(statements, tmp_path, board=board, power_model=bundled("strict"))
    plaintexts, rows = frames(32)
    words = machine.record(rows, Keep(40, words_at=np.arange(40))).words
    stored = plaintexts[:, :1].astype(np.uint64) * np.uint64(0x0101_0101)
    assert (words[:, :, terms().index("cell")] == stored).all(axis=0).any()
    assert machine.read(last_word, 8) == plaintexts[-1, :1].tobytes() * 4


ROUTINE = r"""
    extern const uint16_t routine[];
    __asm__(".pushsection .text.routine, \"ax\"; .syntax unified; .balign 4; routine:"
            "movs r3, #3; 1: ldr.w r1, [r0]; ldr r2, [r0, #4]; eors r1, r2; b 2f; adds r1, r2;"
            "eors r2, r1; 2: str r1, [r0, #8]; subs r3, #1; bne 1b; bx lr; .space 16; .popsection");
    static uint32_t in_ram[10];
    volatile uint16_t *places[] = {(void *)routine, (void *)in_ram, (void *)0x10000100};
    for (int i = 0; i < 40; i++) places[1 + i / 20][i % 20] = routine[i % 20];
    ((void (*)(void *))((uintptr_t)places[job->data[15]] | 1))(job->data);
"""


@pytest.mark.parametrize("model", [in_ci("stm32f3"), "strict"])
def test_code_in_either_ram_takes_the_cycles_and_leaks_as_in_flash(model, tmp_path):
    machine = booted_with(ROUTINE, tmp_path, power_model=bundled(model))
    plaintexts = np.tile(frames(1)[0], (3, 1))
    plaintexts[:, 15] = [0, 1, 2]
    rows = requests("2.1", {"plaintext": plaintexts}, ["plaintext"])[0]
    recording = machine.record(rows, Keep(1500, addresses=True, words_at=np.arange(1500)))
    assert len(set(recording.cycles)) == 1
    in_routine = np.flatnonzero(recording.addresses[1] >= 0x2000_0000)
    assert len(in_routine) > 20
    assert (recording.addresses[2, in_routine] >> 24 == 0x10).all()
    later_turns = in_routine[len(in_routine) // 3 : -4]  # the others meet the routine's address
    for row in (1, 2):
        assert np.array_equal(recording.words[row, later_turns], recording.words[0, later_turns])


@pytest.fixture(scope="module")
def drawing_image(tmp_path_factory):
    return image_with(DRAW_FOUR, tmp_path_factory.mktemp("rng"), board=F4)


def draws(image, count, first_trace=0, rng_seed=0):
    machine = Machine(image.flash, image.board, BAUD["2.1"], rng_seed=rng_seed)
    assert not machine.has_drawn_randomness
    rows = frames(count)[1]
    machine.record(rows[:1], Keep(), first_trace=1 << 31)  # it switches the generator on
    recording = machine.record(rows, Keep(), first_trace)
    assert machine.has_drawn_randomness
    assert not machine.turns.has_shown_memory
    return answers_in(recording)


def test_random_words_depend_on_the_seed_and_the_trace_alone(drawing_image):
    words = draws(drawing_image, 1000)
    assert len(np.unique(words)) == words.size
    bits = np.unpackbits(words.view(np.uint8), axis=1)
    assert np.abs(bits.mean(axis=0) - 0.5).max() < 5 * 0.5 / np.sqrt(len(bits))

    assert np.array_equal(draws(drawing_image, 3, first_trace=700), words[700:703])  # in one lane
    assert not np.isin(draws(drawing_image, 100, rng_seed=1), words).any()
    assert not draws(drawing_image, 100, rng_seed=None).any()


def test_random_words_outside_traces_are_reproducible_and_never_repeat(drawing_image):
    request = frames(1)[1].tobytes()
    machines = [boot(drawing_image), boot(drawing_image)]
    first, second = ([machine.send(request).output for _ in range(5)] for machine in machines)
    assert first == second
    assert len(set(first)) == 5


@pytest.mark.ci
@pytest.mark.parametrize(("rng", "verdict"), [(True, "no-leak-detected"), (False, "leak")])
def test_masks_from_the_generator_protect_unless_it_is_off(rng, verdict, tmp_path):
    generator = f"""#define R(address) (*(volatile uint32_t *)(address))
        static uint32_t draw(void) {{ {START_RNG} return R(0x50060808); }}
        #define lb_random draw
        static aes_schedule schedule;"""
    variant = masked_aes(tmp_path, ("static aes_schedule schedule;", generator))
    result = lb.assess(variant, 400, fixed_values=1, rng=rng, setup=lb.Setup(board=F4))
    assert result.verdict == verdict


def timed_loop(counter):
    """Statements that read a counter before and after a loop of data[0] + 1 turns."""
    return rf"""
        uint32_t turns = job->data[0] + 1, before, after;
        __asm__ volatile(".syntax unified; ldr %0, [%3]; nop; 1: subs %2, #1; bne 1b; ldr %1, [%3]; nop"
                         : "=&l"(before), "=&l"(after), "+l"(turns) : "l"({counter}) : "cc");
        out[0] = after - before;"""


@pytest.mark.parametrize(
    ("board", "start", "counter", "sign"),
    [
        ("CWLITEARM", START_DWT, 0xE000_1004, 1),
        (
            "CWNANO",
            "R(0xE000E014) = 0xFFFFFF; R(0xE000E018) = 0; R(0xE000E010) = 5;",
            0xE000_E018,
            -1,
        ),
    ],
)
def test_a_timer_counts_the_cycles_of_the_manual(board, start, counter, sign, tmp_path):
    machine = booted_with(start + timed_loop(counter), tmp_path, board=board)
    plaintexts, rows = frames(40)
    turns = plaintexts[:, 0].astype(int) + 1
    load, nop, taken_turn, last_turn = 2, 1, 1 + 3, 1 + 1
    expected = load + nop + taken_turn * (turns - 1) + last_turn
    assert np.array_equal(
        sign * answers_in(machine.record(rows, Keep()))[:, 0].view("i4"), expected
    )


def test_the_cycle_counter_runs_on_while_the_trigger_is_low(tmp_path):
    machine = booted_with(
        f"{START_DWT} out[0] = R(0xE0001004);", tmp_path, power_model=bundled("stm32f3")
    )
    rows = frames(12)[1]
    machine.record(rows[:2], Keep())
    start = machine.state
    counts = answers_in(machine.record(rows, Keep()))[:, 0]
    machine.state = start
    everything = machine.record(rows, Keep(20_000, addresses=True, ignores_trigger=True))
    assert np.array_equal(answers_in(everything)[:, 0], counts)

    machine.state = start
    last_in_window = machine.record(rows[:1], Keep(200, addresses=True)).addresses[0]
    landmark = last_in_window[last_in_window > 0][-1]
    cycles_to_landmark = (everything.addresses == landmark).argmax(axis=1)
    request_starts = np.cumsum(everything.cycles) - everything.cycles
    assert np.array_equal(np.diff(counts), np.diff(request_starts + cycles_to_landmark))


@pytest.mark.ci
def test_the_cycle_counter_needs_both_its_switches(tmp_path):
    statements = """
        R(0xE0001000) |= 1; out[0] = R(0xE0001004); out[1] = R(0xE0001000);
        R(0xE000EDFC) = 1 << 24; R(0xE0001000) &= ~1; out[2] = R(0xE0001004); out[3] = R(0xE0001004);"""
    never_ran, control, stopped, later = words_from(statements, tmp_path)
    assert (never_ran, control) == (0, 0x4000_0001)
    assert 0 < stopped == later < 20


@pytest.mark.parametrize(("control", "cycles_per_tick"), [in_ci(5, 1), (3, 8)])
def test_systick_reloads_and_flags_each_period_once(control, cycles_per_tick, tmp_path):
    statements = f"""{START_DWT}
        R(0xE000E014) = 499; R(0xE000E018) = 77; R(0xE0001004) = 0; R(0xE000E010) = {control};
        for (int periods = 0; periods < 10;) periods += R(0xE000E010) >> 16;
        out[0] = R(0xE0001004); out[1] = R(0xE000E018); out[2] = R(0xE000E010);
        R(0xE000E010) = 0; uint32_t stopped_at = R(0xE000E018);
        for (volatile int i = 0; i < 20; i++);
        out[3] = R(0xE000E018) - stopped_at;"""
    cycles, value, status, moved = words_from(statements, tmp_path)
    polling_cycles = 25
    assert 0 <= cycles - 10 * 500 * cycles_per_tick < polling_cycles
    assert value == 0 or 499 - polling_cycles < value <= 499
    assert (status, moved) == (control, 0)
