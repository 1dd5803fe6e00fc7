"""What the emulator cannot run is an error that names its line."""

import pytest
from emulated_firmware import source_that_encrypts_with

import leakbench as lb


@pytest.mark.parametrize(
    ("assembly", "board", "words"),
    [
        ("svc #1", "CWLITEARM", "cannot run `svc #1`"),
        ("bkpt #0", "CWNANO", "cannot run `bkpt #0`"),
        (".inst.w 0xeeb20a40", "CWLITEARM", "cannot run `vcvtb.f32.f16 s0, s0`"),
        (".inst.w 0xfb90f0f1", "CWNANO", "cortex-m0 cannot run `sdiv r0, r0, r1`"),
        (".inst.w 0xffffffff", "CWLITEARM", "cannot run `.byte 0xff"),
        ("wfi", "CWLITEARM", "sleeps"),
        ("mov r1, sp; adds r1, #2; ldr r1, [r1]", "CWNANO", "`ldr r1, .r1.` needs an aligned"),
        ("mov r1, sp; adds r1, #2; ldrd r1, r2, [r1]", "CWLITEARM", "needs an aligned"),
        ("movs r1, #0; ldr r1, [r1]", "CWLITEARM", "reads from 0x00000000"),
        ("mov r1, pc; strb r1, [r1]", "CWLITEARM", "writes to 0x0800.*no RAM"),
        ("mov r1, pc; bx r1", "CWLITEARM", "no Thumb code"),
    ],
)
def test_the_error_has_the_cause_and_the_line(assembly, board, words, tmp_path):
    source = tmp_path / "odd.c"
    statement = f'__asm__ volatile(".syntax unified; {assembly}" ::: "r1", "r2");'
    source.write_text(source_that_encrypts_with(statement))
    with pytest.raises(lb.BenchError, match=rf"{words}.*in lb_encrypt \(odd.c:4\)"):
        lb.record(source, 1, setup=lb.Setup(board=board))
