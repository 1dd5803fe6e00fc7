"""The parts of compile.py: settings, flags, what a build depends on, linking, and the C library."""
