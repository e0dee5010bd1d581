// The backend for CUDA and HIP: the kernel's host function gets pointers into a copy of the arena on the device.

#include "driver.h"
#include "gpu.h"

namespace {

Entry entry;
char* device_arena;

void require(GPU(Error_t) status, const char* step) {
  if (status != GPU(Success)) fail("%s: %s", step, GPU(GetErrorString)(status));
}

}  // namespace

void backend_load(const char* path) {
  int devices = 0;
  const auto status = GPU(GetDeviceCount)(&devices);
  if (status != GPU(Success) || devices == 0) {
    fail("no " GPU_RUNTIME " device is available (%s): check and bench need a GPU", GPU(GetErrorString)(status));
  }
  entry = load_entry(path);
}

void backend_prepare(const Job* job, char*) {
  require(GPU(Free)(device_arena), "freeing the arrays");
  require(GPU(Malloc)(reinterpret_cast<void**>(&device_arena), job->size), "allocating the arrays");
}

void backend_upload(const Job* job, char* arena) {
  require(GPU(Memcpy)(device_arena, arena, job->size, GPU(MemcpyHostToDevice)), "copying the inputs");
  require(GPU(DeviceSynchronize)(), "copying the inputs");
}

void backend_run(const Job* job, char* arena, uint64_t glimpse) {
  for (uint64_t call = 0; call < job->calls; ++call) {
    require(static_cast<GPU(Error_t)>(call_entry(entry, job, device_arena + call * job->stride)), "launching");
  }
  require(GPU(DeviceSynchronize)(), "running");  // every stream, not only the default one
  require(GPU(Memcpy)(arena + glimpse, device_arena + glimpse, GLIMPSE_BYTES, GPU(MemcpyDeviceToHost)), "running");
}

void backend_download(const Job* job, char* arena) {
  require(GPU(Memcpy)(arena, device_arena, job->size, GPU(MemcpyDeviceToHost)), "copying the outputs");
}
