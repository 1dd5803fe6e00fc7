"""Naming the lines behind a leak."""

from own_variants import speck

import leakbench as lb
from leakbench.evaluation.location import locating


def test_samples_before_a_branch_are_explained_however_many_follow(tmp_path, monkeypatch):
    branch = 'if (keys[2] & 1) __asm__ volatile("nop; nop; nop; nop; nop; nop; nop");'
    variant = speck(tmp_path, under=f"sink = keys[0] & 15; {branch} rounds(job, 0, 26);")

    def causes():
        sites = lb.assess(variant, 4000, fixed_values=1).sites
        return [(site.instruction, site.cause, site.after) for site in sites]

    with_all_cycles = causes()
    assert "path" in with_all_cycles[0][1]
    assert len(with_all_cycles) > 1
    # The strongest cycles all come after the branch, where the traces are out of step.
    monkeypatch.setattr(locating, "_MOST_CYCLES", 5)
    assert causes() == with_all_cycles
