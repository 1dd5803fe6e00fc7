"""Talking to firmware in the emulator, and writing small firmware of one's own."""

import numpy as np

import leakbench as lb
from leakbench.capture.emulator.host import boot
from leakbench.capture.emulator.recordings import Keep
from leakbench.capture.link.simpleserial import FRAMINGS
from leakbench.capture.link.target import Target, requests


def connect(variant, cipher=None, **build_settings):
    """Build and boot a variant. Returns the host's side of the link, and the emulated machine."""
    image = lb.build(variant, **build_settings)
    machine = boot(image)

    def exchange(request):
        return machine.send(request).output

    return Target(exchange, image.protocol, image.variant.cipher(cipher)), machine


def source_that_encrypts_with(statements):
    """A whole variant in C, with these statements on line 4 as the body of lb_encrypt."""
    return (
        "#include <leakbench.h>\n"
        "void lb_set_key(const uint8_t *k, size_t n) {}\n"
        "void lb_encrypt(lb_job *job) {\n"
        f"{statements}\n"
        "}\n"
    )


def image_with(statements, folder, **build_settings):
    """An image whose cipher is these statements. `R(address)` is a register, `out` the answer."""
    source = folder / "statements.c"
    source.write_text(
        "#define R(address) (*(volatile uint32_t *)(address))\n"
        + source_that_encrypts_with(f"uint32_t *out = (void *)job->data; (void)out; {statements}")
    )
    return lb.build(source, **build_settings)


def booted_with(statements, folder, power_model=None, **build_settings):
    return boot(image_with(statements, folder, **build_settings), power_model)


def frames(count):
    """Some random plaintexts, and the requests that encrypt them."""
    plaintexts = np.random.default_rng(1).integers(256, size=(count, 16), dtype=np.uint8)
    return plaintexts, requests("2.1", {"plaintext": plaintexts}, ["plaintext"])[0]


def answers_in(recording):
    """The four words of each answer."""
    framing = FRAMINGS["2.1"]
    _, outputs = framing.decode(recording.replies[:, : framing.frame_bytes(16)])
    return np.ascontiguousarray(outputs).view("<u4")


def words_from(statements, folder, **build_settings):
    """What these statements put in `out`, on their first run."""
    machine = booted_with(statements, folder, **build_settings)
    return answers_in(machine.record(frames(1)[1], Keep()))[0].tolist()
