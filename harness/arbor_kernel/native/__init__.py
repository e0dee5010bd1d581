"""Kernels with a C signature: C, C++, OpenCL, CUDA and HIP."""
