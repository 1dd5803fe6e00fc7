"""Plumbing that every layer uses: errors, progress, safe files and the native libraries."""

VERSION = "0.1.0"
