// The backend for OpenCL: each array is a sub-buffer of a copy of the arena on the device.

#define CL_TARGET_OPENCL_VERSION 120

#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver.h"

enum { MAX_PLATFORMS = 16 };

static cl_context context;
static cl_command_queue queue;
static cl_program program;

// These belong to the current job.
static cl_kernel kernels[MAX_LAUNCHES];
static cl_mem device_arena;
static cl_mem* arrays;  // by call, then by argument; null for a scalar
static uint64_t array_count;

static void require(cl_int status, const char* step, const char* subject) {
  if (status != CL_SUCCESS) fail("OpenCL error %d while %s %s", status, step, subject);
}

static cl_device_id choose_device(void) {
  cl_platform_id platforms[MAX_PLATFORMS];
  cl_uint count = 0;
  clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
  const cl_device_type preferences[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL};
  for (size_t preference = 0; preference < 2; ++preference) {
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; ++i) {
      cl_device_id device;
      if (clGetDeviceIDs(platforms[i], preferences[preference], 1, &device, NULL) == CL_SUCCESS) return device;
    }
  }
  fail("no OpenCL device is available: install a driver, such as pocl-opencl-icd");
}

static char* read_text(const char* path) {
  FILE* file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END) != 0) fail("cannot read %s", path);
  const size_t size = (size_t)ftell(file);
  rewind(file);
  char* text = calloc(size + 1, 1);
  if (!text || fread(text, 1, size, file) != size) fail("cannot read %s", path);
  fclose(file);
  return text;
}

static void fail_with_build_log(cl_device_id device) {
  size_t size = 0;
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char* log = calloc(size + 1, 1);
  if (log) clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  fail("%s", log ? log : "the program does not compile");
}

void backend_load(const char* path) {
  cl_device_id device = choose_device();
  cl_int status;
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  require(status, "opening", "the device");
  queue = clCreateCommandQueue(context, device, 0, &status);
  require(status, "creating", "the queue");
  char* source = read_text(path);
  program = clCreateProgramWithSource(context, 1, (const char**)&source, NULL, &status);
  require(status, "reading", "the source");
  free(source);
  const char* options = getenv("ARBOR_OPENCL_OPTIONS");
  if (clBuildProgram(program, 1, &device, options, NULL, NULL) != CL_SUCCESS) fail_with_build_log(device);
}

static void release_job(void) {
  for (size_t i = 0; i < MAX_LAUNCHES; ++i) {
    if (kernels[i]) clReleaseKernel(kernels[i]);
    kernels[i] = NULL;
  }
  for (uint64_t i = 0; i < array_count; ++i) {
    if (arrays[i]) clReleaseMemObject(arrays[i]);
  }
  free(arrays);
  if (device_arena) clReleaseMemObject(device_arena);
}

static void set_arguments(const Job* job, uint64_t launch, uint64_t call) {
  for (cl_uint i = 0; i < job->argument_count; ++i) {
    const Argument* argument = &job->arguments[i];
    const cl_mem* array = &arrays[call * job->argument_count + i];
    const cl_int status = argument->is_array ? clSetKernelArg(kernels[launch], i, sizeof(cl_mem), array)
                                             : clSetKernelArg(kernels[launch], i, argument->size, &argument->value);
    require(status, "passing the signature's parameters to", job->launches[launch].kernel);
  }
}

void backend_prepare(const Job* job, char* arena) {
  (void)arena;
  release_job();
  cl_int status;
  device_arena = clCreateBuffer(context, CL_MEM_READ_WRITE, job->size, NULL, &status);
  require(status, "allocating", "the arrays");
  array_count = job->calls * job->argument_count;
  arrays = calloc(array_count, sizeof(cl_mem));
  if (!arrays) fail("out of memory");
  for (uint64_t i = 0; i < array_count; ++i) {
    const Argument* argument = &job->arguments[i % job->argument_count];
    if (!argument->is_array) continue;
    const cl_buffer_region region = {i / job->argument_count * job->stride + argument->value, argument->size};
    arrays[i] = clCreateSubBuffer(device_arena, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    require(status, "placing", "an array");
  }
  for (uint64_t i = 0; i < job->launch_count; ++i) {
    kernels[i] = clCreateKernel(program, job->launches[i].kernel, &status);
    require(status, "looking for the kernel", job->launches[i].kernel);
    set_arguments(job, i, 0);
  }
}

void backend_upload(const Job* job, char* arena) {
  require(clEnqueueWriteBuffer(queue, device_arena, CL_TRUE, 0, job->size, arena, 0, NULL, NULL), "copying",
          "the inputs");
  require(clFinish(queue), "copying", "the inputs");
}

static void enqueue(const Launch* launch, cl_kernel kernel) {
  const size_t global[] = {launch->global[0], launch->global[1], launch->global[2]};
  const size_t local[] = {launch->local[0], launch->local[1], launch->local[2]};
  const cl_uint dimensions = (cl_uint)launch->dimensions;
  require(clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, global, local[0] ? local : NULL, 0, NULL, NULL),
          "launching", launch->kernel);
}

void backend_run(const Job* job, char* arena, uint64_t glimpse) {
  (void)arena, (void)glimpse;
  for (uint64_t call = 0; call < job->calls; ++call) {
    for (uint64_t i = 0; i < job->launch_count; ++i) {
      set_arguments(job, i, call);
      enqueue(&job->launches[i], kernels[i]);
    }
  }
  require(clFinish(queue), "running", "the kernels");
}

void backend_download(const Job* job, char* arena) {
  require(clEnqueueReadBuffer(queue, device_arena, CL_TRUE, 0, job->size, arena, 0, NULL, NULL), "copying",
          "the outputs");
}
