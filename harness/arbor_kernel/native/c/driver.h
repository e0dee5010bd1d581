// The driver is the process in which a kernel runs. driver.c serves the harness's requests through one backend.

#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_ARGUMENTS = 32, MAX_LAUNCHES = 8, MAX_NAME = 64, GLIMPSE_BYTES = 64 };

// runner.py packs these three structures.
typedef struct {
  uint64_t is_array;
  uint64_t size;   // in bytes
  uint64_t value;  // an array's offset in the arena, or a scalar's bytes
} Argument;

typedef struct {
  char kernel[MAX_NAME];
  uint64_t dimensions;
  uint64_t global[3];
  uint64_t local[3];  // zeros leave the choice to OpenCL
} Launch;

// A batch of calls, whose arrays lie `stride` bytes apart in the arena.
typedef struct {
  uint64_t size;  // of the part of the arena in use
  uint64_t calls;
  uint64_t stride;
  uint64_t fenced;  // whether the page after each array is to be unreadable
  uint64_t argument_count;
  uint64_t launch_count;
  Argument arguments[MAX_ARGUMENTS];
  Launch launches[MAX_LAUNCHES];
} Job;

// The generated function that calls the kernel with a pointer to each argument. It returns a device's error code.
typedef int (*Entry)(void** arguments);

// Each backend defines these. All of them end the process on failure.
void backend_load(const char* path);
void backend_prepare(const Job* job, char* arena);
void backend_upload(const Job* job, char* arena);
// Returns once the device is idle. A backend whose kernels have host code copies back GLIMPSE_BYTES at `glimpse`.
void backend_run(const Job* job, char* arena, uint64_t glimpse);
void backend_download(const Job* job, char* arena);

// driver.c offers these to the backends.
__attribute__((noreturn, format(printf, 1, 2))) void fail(const char* format, ...);
Entry load_entry(const char* path);
int call_entry(Entry entry, const Job* job, char* arrays);

#ifdef __cplusplus
}
#endif
