"""Our C library on the emulated target. The host's own C library says what is right."""

import ctypes
import ctypes.util
import json
import math

import pytest
from conftest import in_ci, needs
from emulated_firmware import connect

import leakbench as lb
from leakbench.capture.emulator.engine import FirmwareError
from leakbench.firmware.tools.compiling.objects import C_HEADERS
from leakbench.firmware.tools.compiling.runtime import heap_bytes, stop_at
from leakbench.firmware.tools.symbols import Symbols

HOST = ctypes.CDLL(ctypes.util.find_library("c"))
HEADERS = sorted(str(path.relative_to(C_HEADERS)) for path in C_HEADERS.rglob("*.h"))
TOOLCHAINS = [
    ("clang", "CWLITEARM"),
    in_ci("gcc", "CWLITEARM"),
    in_ci("clang", "CWNANO"),
    in_ci("gcc", "CWNANO"),
]


class Program:
    """Firmware with all our headers, whose request n runs statement n, on a line of its own."""

    def __init__(self, folder, statements, top="", variant=None, **settings):
        if settings.get("cc") == "gcc":
            needs("arm-none-eabi-gcc")
        self.lines = [f"#include <{name}>" for name in [*HEADERS, "leakbench.h", "limits.h"]]
        self.lines += [top, "static char text[64], *end; static void *a, *b, *c;"]
        self.lines.append("void lb_set_key(const uint8_t *k, size_t n) {}")
        self.lines.append("void lb_encrypt(lb_job *job) { switch (job->data[0]) {")
        self.first_line = len(self.lines) + 1
        self.lines += [f"case {n}: {statement}; break;" for n, statement in enumerate(statements)]
        (folder / "own.c").write_text("\n".join([*self.lines, "}}\n"]))
        own = lb.Variant("own", ("aes128",), (folder / "own.c",), **(variant or {}))
        self.image = lb.build(own, **settings)
        self.target, self.machine = connect(own, **settings)
        self._statements = statements

    def run(self, number):
        return self.target.encrypt(bytes([number]) + bytes(15))

    def failures(self):
        failed = []
        for number, statement in enumerate(self._statements):
            try:
                self.run(number)
            except FirmwareError:
                failed.append(statement)
        return failed


def formatted_as_on_the_host(form, value, room=64):
    text = ctypes.create_string_buffer(64)
    if isinstance(value, str):
        argument, in_c = value.encode(), json.dumps(value)
    elif "ll" in form:
        argument, in_c = ctypes.c_longlong(value), f"{value}LL"
    else:
        argument, in_c = ctypes.c_int(value), str(value)
    length = HOST.snprintf(text, ctypes.c_size_t(room), form.encode(), argument)
    call = f'snprintf(text, {room}, "{form}", {in_c})'
    return f'assert({call} == {length} && !strcmp(text, "{text.value.decode()}"))'


def read_as_on_the_host(text, base):
    buffer = ctypes.create_string_buffer(text.encode())
    end = ctypes.c_void_p()
    value = HOST.strtol(buffer, ctypes.byref(end), base)
    used = end.value - ctypes.addressof(buffer)
    call = f'strtol(strcpy(text, "{text}"), &end, {base})'
    return f"assert({call} == {value} && end == text + {used})"


def classed_as_on_the_host(name):
    members = "".join(f"\\{code:o}" for code in range(128) if getattr(HOST, name)(code))
    count = members.count("\\")
    is_member = f'!!memchr("{members}", i, {count})'
    return f"for (int i = -1; i < 256; i++) assert(!!{name}(i) == {is_member})"


@pytest.mark.parametrize(("cc", "board"), TOOLCHAINS)
def test_text_and_the_heap(tmp_path, cc, board):
    formats = [
        *[(form, -42) for form in ("%d", "%6d|", "%-6d|", "%06d", "%.4d", "%u", "%hhx", "%#X")],
        *[(form, 0) for form in ("%d", "%.0d", "%#x", "%#o", "%+d", "% d")],
        *[("%02x%%", 7), ("%#o", 8), ("%3c", 65), ("%lld", -(2**62)), ("%016llx", 2**40)],
        *[(form, "key") for form in ("%s", "%5s", "%-5s|", "%.2s")],
    ]
    numbers = [(" -12x", 10), ("0x1F", 0), ("017", 0), ("0xg", 16), ("+", 10), ("zz", 36)]
    classes = "alnum alpha blank cntrl digit graph lower print punct space upper xdigit"
    statements = [formatted_as_on_the_host(form, value) for form, value in formats]
    statements.append(formatted_as_on_the_host("%d", 123456, room=4))
    statements += [read_as_on_the_host(text, base) for text, base in numbers]
    statements += [classed_as_on_the_host(f"is{name}") for name in classes.split()]
    statements += [
        'assert(strtol("2147483648", 0, 10) == LONG_MAX && errno == ERANGE)',
        'assert(strtol("-2147483648", 0, 10) == LONG_MIN && strtoul("-1", 0, 10) == ULONG_MAX)',
        'strcpy(text, "ab"); strncat(strcat(text, "ca"), "dx", 1); assert(!strcmp(text, "abcad"))',
        "assert(strchr(text, 'a') == text && strrchr(text, 'a') == text + 3 && !strchr(text, 'z'))",
        'assert(strstr(text, "ca") == text + 2 && !strstr(text, "da") && strcmp("a", "b") < 0)',
        'strncpy(text, "x", 3); assert(!memcmp(text, "x\\0\\0ad", 6))',
        'assert(printf("%d", 1) >= 0 && fputs("x", stderr) >= 0 && !fopen("x", "r"))',
        "a = malloc(5); b = malloc(40); c = malloc(1); assert(((size_t)a | (size_t)b) % 8 == 0)",
        "assert((char *)b >= (char *)a + 5 && (char *)c >= (char *)b + 40); memset(b, 7, 40)",
        "free(a); free(b); assert(calloc(7, 8) == a && ((char *)a)[55] == 0)",
        'b = realloc(strcpy(a, "kept"), 100); assert(b > c && !strcmp(b, "kept"))',
        "free(c); free(b); free(NULL); assert(malloc(200) == a); free(a)",
    ]
    program = Program(tmp_path, statements, cc=cc, board=board, opt="Os")
    assert heap_bytes(program.image, program.machine.read) == 0
    assert program.failures() == []
    assert heap_bytes(program.image, program.machine.read) == 200 + 8  # with its header


@pytest.mark.ci
def test_rounding(tmp_path, cc):
    host_maths = ctypes.CDLL(ctypes.util.find_library("m"))
    statements = []
    for name in ("trunc", "floor", "ceil", "round", "fabs"):
        function = getattr(host_maths, name)
        function.restype = ctypes.c_double
        for value in (2.5, -2.5, math.nextafter(0.5, 0), -3.0, 1e300):
            statements.append(f"assert({name}({value}) == {function(ctypes.c_double(value))})")
    assert Program(tmp_path, statements, cc=cc).failures() == []


@pytest.mark.parametrize(("cc", "board"), TOOLCHAINS[:2])
def test_each_way_to_stop_has_its_cause(tmp_path, cc, board):
    causes = {
        "assert(job->data[1])": "failed an assertion",
        "assert(job->data[2])": "failed an assertion",
        "abort()": "called abort",
        "exit(0)": "called exit",
        "a = malloc(30000)": "ran out of heap",
        "a = calloc(65536, 65536)": "ran out of heap",
        "for (;;) a = malloc(100)": "ran out of heap",
        "a = malloc(1); free(a); free(a)": "freed it twice",
        'sprintf(text, "%f", 1.0)': "lacks",
        "__builtin_trap()": None,
    }
    program = Program(tmp_path, list(causes), cc=cc, board=board)
    symbols = Symbols(program.image.elf)
    for number, (statement, cause) in enumerate(causes.items()):
        with pytest.raises(FirmwareError) as stop:
            program.run(number)
        said = stop_at(program.image, stop.value.address)
        assert said is None if cause is None else cause in said.cause
        if statement.startswith("assert"):
            assert symbols.place(stop.value.address).line == program.first_line + number


@pytest.mark.ci
def test_ndebug_turns_assertions_off(tmp_path):
    assert Program(tmp_path, ["assert(0)"], variant={"defines": ("NDEBUG",)}).failures() == []


@pytest.mark.parametrize(("cc", "board"), TOOLCHAINS[:2])
def test_the_users_own_definitions_win_and_start_up_is_whole(tmp_path, cc, board):
    top = """
        static char pool[8]; static volatile int copies;
        void *malloc(size_t bytes) { return pool; }
        int puts(const char *text) { return 77; }
        void *memcpy(void *to, const void *from, size_t bytes) {
            for (copies++; bytes--;) ((volatile char *)to)[bytes] = ((const char *)from)[bytes];
            return to;
        }
        volatile int reset, stack_top = 3, order;
        __attribute__((constructor)) static void second(void) { order = 10 * order + 2; }
        __attribute__((constructor(101))) static void first(void) { order = 10 * order + 1; }
        __attribute__((section(".mine"), aligned(16))) volatile int mine = 5;
        __attribute__((section(".ccmram"))) volatile int coupled = 6;
        __attribute__((section(".tables"))) const int table[2] = {7, 8};
        __attribute__((section(".RamFunc"), noinline)) int fast(int x) { return x + mine; }
    """
    statements = [
        'assert(calloc(1, 4) == pool && puts("") == 77 && printf("x") == 0)',
        'copies = 0; strcpy(text, "x"); assert(copies == 1)',
        "assert(order == 12 && stack_top == 3 && reset == 0)",
        "assert(mine == 5 && table[job->data[1] + 1] == 8)",
        "assert(coupled == 6 && (size_t)&coupled >> 28 == 1)",
        "assert(fast(job->data[1]) == 5 && (size_t)fast >> 28 == 2)",
    ]
    assert Program(tmp_path, statements, top, cc=cc, board=board).failures() == []


@pytest.mark.ci
def test_a_board_without_ccm_says_so(tmp_path):
    top = '__attribute__((section(".ccmram"))) volatile int coupled;'
    with pytest.raises(lb.InputError, match="4 bytes of CCM RAM, 4 more than the 0 KiB"):
        Program(tmp_path, ["coupled = 1"], top, board="CWHUSKY")


@pytest.mark.parametrize(
    "declaration",
    ['#include "randombytes.h"', in_ci("int randombytes(uint8_t *to, size_t bytes);")],
)
def test_randomness_follows_the_seed(tmp_path, declaration):
    (tmp_path / "own.c").write_text(
        f"#include <leakbench.h>\n#include <stdlib.h>\n{declaration}\n"
        "void lb_set_key(const uint8_t *k, size_t n) {}\n"
        "void lb_encrypt(lb_job *job) {\n"
        "    randombytes(job->data, 7);\n"
        "    lb_store32(job->data + 12, rand());\n"
        "}\n"
    )
    target, _ = connect(tmp_path / "own.c")

    def drawn_from(seed):
        target.seed(seed)
        return target.encrypt(b"\xaa" * 16)

    first = drawn_from(b"the first seed 1")
    second = drawn_from(b"and another seed")
    assert first == drawn_from(b"the first seed 1")
    assert all(first[place] != second[place] for place in (0, 3, 4, 6, 12))
    assert drawn_from(bytes(16)) == bytes(7) + b"\xaa" * 5 + bytes(4)
