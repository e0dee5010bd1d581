// CUDA and HIP differ only in a prefix: GPU(Malloc) is cudaMalloc or hipMalloc.

#pragma once

#ifdef ARBOR_HIP
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#define GPU_RUNTIME "HIP"
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#define GPU_RUNTIME "CUDA"
#endif
