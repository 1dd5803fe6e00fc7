"""The firmware behind a set, made ready to run without the set's key."""

from dataclasses import replace

import numpy as np

from ...capture import Setup
from ...capture.emulator.model_files import get_model
from ...common.errors import InputError
from ...common.spelling import option
from ...firmware import Variant
from ...traces import TraceSet
from ..calibration.pairing import image_for
from .asking import plan_and_example
from .runs import Runs


def runs_for(traces: TraceSet, variant: Variant, setup: Setup | None, cipher: str | None) -> Runs:
    """The firmware, built and asked as the set records, under the power model to assume.

    Args:
        traces: The set, with any key in place of its own, and without its masks.
        variant: What the target ran.
        setup: The build settings and the power model, where they are not the set's.
        cipher: What it computes, where that is not what the variant says.
    """
    image = image_for(traces, variant, setup, cipher)
    plan, example = plan_and_example(traces, image.variant, cipher)
    chosen_model = setup.power_model if setup else None
    model = get_model(chosen_model or traces.meta.get("power_model"), image.board)
    slips = model.slips
    ran = (image.describe()["image_sha256"], plan.operation)
    if slips is not None and (slips.image_sha256, slips.operation) != ran:
        model = replace(model, slips=None)
    runs = Runs(plan, example, image, model)
    # This raises if the firmware lacks the operation, or takes other lengths.
    runs.outputs(runs.draw(np.random.default_rng(0), 1))
    if runs.cycles == 0:
        raise InputError(f"{image.variant.name} never raises the trigger. Check {option('board')}.")
    return runs
