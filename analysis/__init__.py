"""Statistics, their C kernels, leakage models, attacks and key-recovery metrics."""
