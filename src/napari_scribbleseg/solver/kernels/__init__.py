"""Runs one kernel source on the CPU and on CUDA. `lanes` says how to write a kernel."""
