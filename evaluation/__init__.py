"""Runs capture and analysis for a variant, judges it, compares it with a baseline, and reports."""
