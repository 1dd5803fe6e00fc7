"""Benches, input plans, and the one capture loop that drives any bench."""

from .bench import Setup
from .loop import BENCHES, Campaign, Sink, campaign, check_count
from .plans import PLANS
from .recording import record

__all__ = ["BENCHES", "PLANS", "Campaign", "Setup", "Sink", "campaign", "check_count", "record"]
