"""The emulator as a reference: what an image answers, where no cipher of ours can say."""

from dataclasses import replace

import numpy as np

from ...common import progress
from ...common.arrays import Batch
from ...common.errors import BenchError
from ...firmware import Image
from ..emulator.host import boot, naming_the_line
from ..emulator.recordings import Keep
from ..link.operations import Conversation
from ..plans import ENCRYPT, PILOT, Plan

_TRIAL_ROWS = 16


class EmulatedReference:
    """An emulated target that is sent all of each row's inputs, and records nothing."""

    def __init__(self, image: Image, plan: Plan) -> None:
        self._image = image
        self._conversation = Conversation(image.protocol, plan, image.variant.name)
        with naming_the_line(image):
            self._machine = boot(image)
        self._rows_served = 0

    def __call__(self, inputs: Batch) -> Batch:
        """The outputs for some rows, as `Plan.outputs` would give them."""
        frames = self._conversation.whole_requests(inputs, inputs)
        with naming_the_line(self._image):
            recording = self._machine.record(np.hstack(frames), Keep(), self._rows_served)
        self._rows_served += len(frames[0])
        return self._conversation.outputs(recording.replies, recording.reply_bytes, len(frames))


def with_seal(plan: Plan, image: Image) -> Plan:
    """The plan, which gets any right tags from the image's own encryption if it must."""
    if plan.cipher.has_reference or not plan.needs_right_tags:
        return plan
    message_bytes = plan.widths[plan.message_field]
    encrypting = Plan("random", plan.cipher, message_bytes=message_bytes, operation=ENCRYPT)
    return replace(plan, seal=EmulatedReference(image, encrypting))


def reference_for_board(image: Image, plan: Plan) -> EmulatedReference | None:
    """What a board's outputs can be checked against; None, and a word on why, if nothing can."""
    trial = plan.inputs(PILOT, _TRIAL_ROWS)
    try:
        reference = EmulatedReference(image, plan)
        first = reference(trial)
        second = reference(trial)
    except BenchError as error:
        progress.say(f"Outputs go unchecked, as the emulator cannot run this image. {error}")
        return None
    if any((first[name] != second[name]).any() for name in first):
        progress.say("Outputs go unchecked, as this firmware answers equal inputs differently.")
        return None
    return reference
