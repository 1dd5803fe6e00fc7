"""Masked modules: their ports, their power with and without delays, and the probing test."""

import shutil

import numpy as np
import pytest
from conftest import ROOT, in_ci
from vectors import TRIVIUM_STREAM

import leakbench as lb
from leakbench.capture.netlist.simulator import Simulator
from leakbench.firmware import get_variant
from leakbench.firmware.tools.synthesis import synthesise

GADGETS = ROOT / "examples" / "masked-and-rtl"
QUIET = lb.Setup(noise=0)
QUIET_WITH_DELAYS = lb.Setup(noise=0, timing="gates")


def described(folder, source, module):
    (folder / "own.v").write_text(source)
    (folder / "own.toml").write_text(f'sources = "own.v"\n[module]\n{module}')
    return folder / "own.toml"


def lines_with(file, text):
    return {n for n, line in enumerate(file.read_text().splitlines(), 1) if text in line}


@pytest.mark.parametrize("how", [{"setup": QUIET}, {"setup": QUIET_WITH_DELAYS}, {"probing": True}])
def test_the_sound_gadget_passes_unless_its_randomness_is_off(how):
    passed = lb.assess(GADGETS / "sound.toml", 4000, **how)
    assert passed.verdict == "no-leak-detected"
    assert "randomness" in passed.controls[-1]
    assert lb.assess(GADGETS / "sound.toml", 4000, rng=False, **how).verdict == "leak"


@pytest.mark.parametrize("how", [{"setup": QUIET_WITH_DELAYS}, {"probing": True}])
def test_the_glitchy_gadget_leaks_at_its_two_sums(isa, how):
    found = lb.assess(GADGETS / "glitchy.toml", 10_000, **how)
    assert found.verdict == "leak"
    places = {(site.net, site.clock, site.file) for site in found.sites}
    assert places == {("sum0", 0, "glitchy.v"), ("sum1", 0, "glitchy.v")}
    assert {site.line for site in found.sites} == lines_with(GADGETS / "glitchy.v", "// the flaw")


def test_without_delays_the_glitchy_gadget_passes_and_is_told_what_that_misses():
    passed = lb.assess(GADGETS / "glitchy.toml", 50_000, setup=QUIET)
    assert passed.verdict == "no-leak-detected"
    assert any(entry.startswith("glitches") for entry in passed.not_covered)


@pytest.mark.ci
@pytest.mark.parametrize(
    ("lengths", "entry"),
    [
        ({}, "associated data, as none was sent, and a message of other than 8 B"),
        (
            {"message_bytes": 1, "associated_bytes": 3},
            "lengths other than 1 B of message and 3 B of associated data",
        ),
    ],
)
def test_a_pass_of_an_authenticated_cipher_names_the_lengths_that_it_tried(lengths, entry):
    passed = lb.assess("grain128aead-rtl-masked", 1000, setup=QUIET, fixed_values=1, **lengths)
    assert entry in passed.not_covered


def test_noise_that_hides_a_gadget_is_no_pass():
    found = lb.assess(GADGETS / "glitchy.toml", 2000, setup=lb.Setup(timing="gates"))
    assert found.verdict == "inconclusive"
    assert "lower the noise" in found.headline


def test_a_set_has_the_gadgets_values_and_does_not_depend_on_its_batches(isa):
    traces = lb.record(GADGETS / "sound.toml", 700, plan="profile", setup=QUIET)
    x, y = traces["key"].T & 1
    assert np.array_equal(traces["ciphertext"][:, 0], x & y)
    fewer = lb.record(GADGETS / "sound.toml", 3, plan="profile", setup=QUIET)
    assert np.array_equal(fewer["traces"], traces["traces"][:3])


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("clocks = 2", "clocks = 1", "does not depend on the secret"),
        ('output = ["z0", "z1"]', 'output = "z0"', "changes with the masks"),
    ],
)
def test_a_description_that_does_not_fit_is_no_pass(tmp_path, old, new, reason):
    shutil.copy(GADGETS / "sound.v", tmp_path)
    (tmp_path / "own.toml").write_text((GADGETS / "sound.toml").read_text().replace(old, new))
    for how in ({"setup": QUIET}, {"probing": True}):
        found = lb.assess(tmp_path / "own.toml", 2000, **how)
        assert found.verdict == "inconclusive"
        assert reason in found.headline


def test_the_fresh_bits_are_triviums(isa, tmp_path):
    source = "module own(input x, input [63:0] r, output [63:0] z); assign z = r; endmodule"
    module = 'clocks = 1\nports = [{secret = "x"}, {random = "r"}, {output = "z"}]'
    variant = get_variant(described(tmp_path, source, module))
    seeds = np.zeros((2, 16), np.uint8)
    seeds[0, 9] = 1
    inputs = {"key": seeds[:, :1], "plaintext": seeds[:, :0], "masks": seeds}
    on, off = Simulator(synthesise(variant), variant.cipher()).run(inputs, 0).outputs["ciphertext"]
    assert on[::-1].tobytes().hex() == TRIVIUM_STREAM[16:]  # the reset's clock takes 64 bits
    assert not off.any()


TAKING_TURNS = """
module own(input ck, input rst_n, input [1:0] x, output reg [1:0] z, output reg shared);
  reg second;
  reg [1:0] steered;
  always @(posedge ck) begin
    z <= x;
    second <= rst_n;
    steered <= {x[1] & second, x[0] & !second};
  end
  (* keep_hierarchy *) merge both(steered, merged);
  always @(posedge ck) shared <= merged;  // first one share, and then the other
endmodule
module merge(input [1:0] in, output out);
  assign out = in[0] | in[1];
endmodule
"""


def test_shares_that_follow_each_other_on_a_net(tmp_path):
    ports = 'ports = [{secret = "x", shares = 2}, {output = "z", shares = 2}]'
    module = f'clock = "ck"\nreset_low = "rst_n"\n{ports}\nclocks = '
    path = described(tmp_path, TAKING_TURNS, module + "4")
    [probed, *_] = lb.assess(path, 1000, probing=True).sites
    assert (probed.clock, probed.line) == (2, 14)
    assert "steered[0] a clock before" in probed.explanation
    measured = lb.assess(path, 2000, setup=QUIET).sites
    assert ("shared", 3, 11) in [(site.net, site.clock, site.line) for site in measured]

    # The output is right by then, but the flaw lies deeper.
    too_short = lb.assess(described(tmp_path, TAKING_TURNS, module + "2"), 1000, probing=True)
    assert too_short.verdict == "inconclusive"
    assert "reaches shared only after" in too_short.headline


def test_a_probe_that_is_too_wide_is_named_and_is_no_pass(cli, tmp_path):
    source = """module own(input clk, input [17:0] x0, x1, output reg z0, z1);
    always @(posedge clk) z0 <= ^x0;
    always @(posedge clk) z1 <= ^x1;
    endmodule"""
    path = described(
        tmp_path, source, 'clocks = 2\nports = [{secret = ["x0", "x1"]}, {output = ["z0", "z1"]}]'
    )
    found = cli("assess", path, "--probing", "-n", 10_000, "--check", "--json", status=1).json
    assert found["verdict"] == "inconclusive"
    wide = found["probing"]["too_wide"]
    assert {(each["net"], each["line"], each["bits"]) for each in wide} == {
        ("the input of z0", 2, 18),
        ("the input of z1", 3, 18),
    }
    assert "49,152" in found["notes"][0]
    assert lb.assess(path, 49_152, probing=True, fixed_values=1).verdict == "no-leak-detected"


def test_an_enable_is_probed_as_a_multiplexer(tmp_path):
    """`held` takes one share. Clocks later its input has the other, which it never takes."""
    source = """module own(input clk, start, input [1:0] x, output reg [1:0] z, output reg held);
    reg offered, armed, loads;
    reg [2:0] delay;
    always @(posedge clk) begin
      z <= x;
      delay <= {delay[1:0], start};
      loads <= start;
      offered <= x[0] & start;
      if (loads) held <= offered ^ armed;
      armed <= z[1] & delay[2];
    end
    endmodule"""
    ports = 'ports = [{secret = "x", shares = 2}, {output = "z", shares = 2}]'
    [site] = lb.assess(
        described(tmp_path, source, f"clocks = 6\n{ports}"), 1000, probing=True
    ).sites
    assert (site.net, site.clock) == ("held", 4)


TWO_SHARES = 'ports = [{secret = "x", shares = 2}, {output = "z", shares = 2}'
LATER_FLAWS = {
    # The register must stay before the table, though Yosys would like it behind.
    "a table": (
        """module own(input clk, input [3:0] x, output reg [3:0] z, output reg y);
        always @(posedge clk) z <= x;
        always @* case (z)
          0: y = 0; 1: y = 1; 2: y = 0; 3: y = 1; 4: y = 1; 5: y = 0; 6: y = 1; 7: y = 0;
          8: y = 1; 9: y = 1; 10: y = 0; 11: y = 1; 12: y = 0; 13: y = 0; 14: y = 1; 15: y = 1;
        endcase
        endmodule""",
        f"clocks = 2\n{TWO_SHARES}]",
        "leak",
    ),
    "a longer way": (
        """module own(input clk, input [1:0] x, output reg [1:0] z, output reg y);
        always @(posedge clk) begin z <= x; y <= z[0] & x[0]; end
        endmodule""",
        f"clocks = 2\n{TWO_SHARES}]",
        "inconclusive",
    ),
    "a step after done": (
        """module own(input clk, start, input [1:0] x, output [1:0] z, output reg done, a, b);
        reg later;
        assign z = x;
        always @(posedge clk) {done, later, a, b} <= {start, done, x & {2{later}}};
        endmodule""",
        f"{TWO_SHARES}]",
        "inconclusive",
    ),
    "a public mode": (
        """module own(input clk, input [1:0] x, input [3:0] p, output reg [1:0] z, output y);
        reg a, b;
        always @(posedge clk) begin z <= x; a <= x[0] & p == 11; b <= x[1] & p == 11; end
        assign y = a ^ b;
        endmodule""",
        f'clocks = 2\n{TWO_SHARES}, {{public = "p"}}]',
        "leak",
    ),
}


@pytest.mark.parametrize("flaw", LATER_FLAWS)
def test_flaws_that_a_short_or_narrow_test_would_pass(tmp_path, flaw):
    source, module, verdict = LATER_FLAWS[flaw]
    assert lb.assess(described(tmp_path, source, module), 30_000, probing=True).verdict == verdict


@pytest.mark.ci
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("assign z = x ^ mistyped;", "mistyped is used but has no driver"),
        ("reg [1:0] q;\nalways @(negedge clk) q <= x; assign z = q;", "falling edge at own.v:3"),
        ("\nassign z = ;", "own.v:3"),
    ],
)
def test_verilog_that_is_refused_by_its_line(tmp_path, body, message):
    source = f"module own(input clk, input [1:0] x, output [1:0] z);\n{body}\nendmodule"
    with pytest.raises(lb.LeakbenchError, match=message):
        lb.record(described(tmp_path, source, f"clocks = 2\n{TWO_SHARES}]"), 4)


@pytest.mark.ci
def test_rounding_without_noise_makes_no_leak():
    """Sample 116 has few transitions, whose spread depends on the key, and whose mean does not."""
    setup = lb.Setup(timing="gates", noise=0, samples=120)
    traces = lb.record("grain128aead-rtl-masked", 120_000, plan="tvla-key", setup=setup)
    first, second = lb.tvla(lb.crop(traces, 112, 120), order=2).orders
    assert first.max_t < 3.5 < 6 < second.max_t


def test_probing_estimates_its_memory_first(cli, monkeypatch):
    assert "MiB" in cli("assess", GADGETS / "sound.toml", "--probing", "-n", 1000).err
    monkeypatch.setenv("LEAKBENCH_MEMORY_MB", "64")
    with pytest.raises(lb.InputError, match=r"needs about [\d,]+ MiB"):
        lb.assess(GADGETS / "sound.toml", 10**9, probing=True)


@pytest.mark.parametrize(
    ("variant", "keywords", "message"),
    [
        ("aes32", {}, "needs the nets"),
        (GADGETS / "sound.toml", {"order": 2}, "one probe at a time"),
    ],
)
def test_what_cannot_be_probed(variant, keywords, message):
    with pytest.raises(lb.InputError, match=message):
        lb.assess(variant, 1000, probing=True, **keywords)


def test_a_core_without_a_description_takes_the_cipher_none():
    traces = lb.record("present-rtl", 4, cipher="none")
    assert (traces["key"].shape, traces["ciphertext"].shape) == ((4, 16), (4, 8))


@pytest.mark.parametrize(
    ("twin", "file", "flaw"),
    [
        in_ci("aes32-rtl-masked-glitchy", "aes/masked_sbox.v", "sum_q     <= inner ^ crossed"),
        in_ci("grain128aead-rtl-masked-glitchy", "grain/grain_masked.v", "z_q <= inner ^"),
    ],
)
def test_a_twin_fails_probing_where_its_register_is_missing(twin, file, flaw):
    [site] = lb.assess(twin, 1000, probing=True).sites
    assert {site.line} == lines_with(ROOT / "firmware" / "variants" / file, flaw)
    assert file.endswith(site.file)


@pytest.mark.long
@pytest.mark.parametrize("core", ["aes32-rtl-masked", "grain128aead-rtl-masked"])
def test_the_masked_cores_at_length(core):
    with_delays = lb.Setup(timing="gates")
    assert lb.assess(core, 1_000_000, setup=with_delays).verdict == "no-leak-detected"
    for cipher in get_variant(core).ciphers:
        for plan in ("tvla-key", "tvla"):
            found = lb.assess(core, 100_000, probing=True, cipher=cipher, plan=plan, fixed_values=2)
            assert found.verdict == "no-leak-detected"
