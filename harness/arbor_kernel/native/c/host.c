// The backend for C and C++: the kernel works on the arena itself.

#include <sys/mman.h>
#include <unistd.h>

#include "driver.h"

static Entry entry;

static void protect_fences(const Job* job, char* arena, int protection) {
  for (uint64_t i = 0; i < job->argument_count; ++i) {
    const Argument* array = &job->arguments[i];
    if (array->is_array && mprotect(arena + array->value + array->size, (size_t)sysconf(_SC_PAGESIZE), protection)) {
      fail("cannot protect the page after an array");
    }
  }
}

void backend_load(const char* path) {
  entry = load_entry(path);
}

void backend_prepare(const Job* job, char* arena) {
  (void)job, (void)arena;
}

void backend_upload(const Job* job, char* arena) {
  (void)job, (void)arena;
}

void backend_run(const Job* job, char* arena, uint64_t glimpse) {
  (void)glimpse;
  if (job->fenced) protect_fences(job, arena, PROT_NONE);
  for (uint64_t call = 0; call < job->calls; ++call) call_entry(entry, job, arena + call * job->stride);
  if (job->fenced) protect_fences(job, arena, PROT_READ | PROT_WRITE);
}

void backend_download(const Job* job, char* arena) {
  (void)job, (void)arena;
}
