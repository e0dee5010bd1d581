// The processor's peaks, for roofline.py. Each item is a thread. REAL is float or double.

#include <stdint.h>

#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64, CHAINS = 16 };
#elif defined(__AVX__)
enum { VECTOR_BYTES = 32, CHAINS = 12 };
#elif defined(__aarch64__)
enum { VECTOR_BYTES = 16, CHAINS = 24 };
#else
enum { VECTOR_BYTES = 16, CHAINS = 12 };
#endif

enum { NOTHING, MULTIPLY_ADD, READ, COPY };
enum { UNROLL = 4, LANES = VECTOR_BYTES / sizeof(REAL) };

typedef REAL Reals __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t Words __attribute__((vector_size(VECTOR_BYTES)));

// Independent chains, enough to hide the latency and few enough to stay in registers.
static float multiply_add(long rounds) {
  const volatile REAL unknown = (REAL)0.5;
  const Reals half = (Reals){0} + unknown;
  Reals chains[CHAINS];
  for (int i = 0; i < CHAINS; ++i) chains[i] = half * (REAL)(i + 3);
  for (long round = 0; round < rounds; ++round) {
#pragma GCC unroll 32
    for (int i = 0; i < CHAINS; ++i) chains[i] = chains[i] * half + half;
  }
  for (int i = 1; i < CHAINS; ++i) chains[0] += chains[i];
  REAL sum = 0;
  for (int lane = 0; lane < LANES; ++lane) sum += chains[0][lane];
  return (float)sum;
}

// The pointers are volatile so that every round makes every access.
static void read_all(const volatile Words* data, long count, long rounds) {
  for (long round = 0; round < rounds; ++round) {
    for (long i = 0; i + UNROLL <= count; i += UNROLL) {
      for (int j = 0; j < UNROLL; ++j) (void)data[i + j];
    }
  }
}

static void copy_half(volatile Words* data, long count, long rounds) {
  const long half = count / 2;
  for (long round = 0; round < rounds; ++round) {
    for (long i = 0; i + UNROLL <= half; i += UNROLL) {
      for (int j = 0; j < UNROLL; ++j) data[half + i + j] = data[i + j];
    }
  }
}

void probe(int task, long items, long rounds, long words, uint32_t* data, float* out) {
  if (task == NOTHING) return;
  const long share = words * (long)sizeof(uint32_t) / VECTOR_BYTES / items;
  float sum = 0;
#ifdef _OPENMP
#pragma omp parallel for reduction(+ : sum)
#endif
  for (long item = 0; item < items; ++item) {
    Words* mine = (Words*)data + item * share;
    if (task == MULTIPLY_ADD) sum += multiply_add(rounds);
    if (task == READ) read_all(mine, share, rounds);
    if (task == COPY) copy_half(mine, share, rounds);
  }
  out[0] = 2 * CHAINS * LANES;
  out[1] = sum;
}
