// Usage: driver KERNEL private|open ARENA REQUESTS REPLIES, where the last three are descriptors. With -1 for
// REPLIES it runs straight through its requests, for a profiler.
//
// A candidate shares this process and can subvert it, so nothing here is trusted: it has no clock and gives no verdict.

#define _GNU_SOURCE

#include "driver.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum Request { NOTHING = 'N', LOAD = 'L', PREPARE = 'P', UPLOAD = 'U', RUN = 'R', DOWNLOAD = 'D' };

void fail(const char* format, ...) {
  va_list values;
  va_start(values, format);
  vfprintf(stderr, format, values);
  va_end(values);
  fputc('\n', stderr);
  _exit(1);
}

Entry load_entry(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  void* entry = library ? dlsym(library, "arbor_call") : NULL;
  if (!entry) fail("%s", dlerror());
  return (Entry)entry;
}

int call_entry(Entry entry, const Job* job, char* arrays) {
  void* pointers[MAX_ARGUMENTS];
  for (uint64_t i = 0; i < job->argument_count; ++i) {
    const Argument* argument = &job->arguments[i];
    pointers[i] = argument->is_array ? (void*)(arrays + argument->value) : (void*)&argument->value;
  }
  return entry(pointers);
}

static bool receive(int requests, void* data, size_t size) {
  return read(requests, data, size) == (ssize_t)size;
}

static char* map_arena(int descriptor) {
  void* arena = mmap(NULL, (size_t)lseek(descriptor, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (arena == MAP_FAILED) fail("cannot map the arrays");
  close(descriptor);
  return arena;
}

int main(int count, char** words) {
  if (count != 6) fail("usage: driver KERNEL private|open ARENA REQUESTS REPLIES");
  if (strcmp(words[2], "private") == 0) prctl(PR_SET_DUMPABLE, 0);
  char* arena = map_arena(atoi(words[3]));
  const int requests = atoi(words[4]);
  const int replies = atoi(words[5]);

  static Job job;
  uint64_t message[2];  // the request and its operand
  if (replies >= 0) kill(0, SIGSTOP);
  while (receive(requests, message, sizeof message)) {
    switch ((enum Request)message[0]) {
      case NOTHING:
        break;
      case LOAD:
        backend_load(words[1]);
        break;
      case PREPARE:
        if (!receive(requests, &job, sizeof job)) fail("the job was cut short");
        backend_prepare(&job, arena);
        break;
      case UPLOAD:
        backend_upload(&job, arena);
        break;
      case RUN:
        backend_run(&job, arena, message[1]);
        break;
      case DOWNLOAD:
        backend_download(&job, arena);
        break;
    }
    if (replies < 0) continue;
    if (write(replies, "\n", 1) != 1) fail("cannot reply");
    kill(0, SIGSTOP);
  }
  return 0;
}
