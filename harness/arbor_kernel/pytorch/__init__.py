"""Kernels in KernelBench's form: PyTorch modules, with or without Triton."""
