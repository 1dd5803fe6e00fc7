"""Talking to firmware in the emulator, and writing small firmware of one's own."""

import leakbench as lb
from leakbench.capture.emulator.host import boot
from leakbench.capture.link.target import Target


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
