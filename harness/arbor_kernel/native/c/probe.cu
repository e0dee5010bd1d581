// A CUDA or HIP device's peaks, for roofline.py. Each item is a thread. REAL is float or double.

#include <stdint.h>

namespace {

enum { NOTHING, MULTIPLY_ADD, READ, COPY };
constexpr int k_chains = 8;
constexpr int k_steps = 16;
constexpr int k_block = 256;

struct alignas(16) Words {
  uint32_t word[4];
};

__device__ float multiply_add(long item, long rounds) {
  REAL chains[k_chains];
  for (int i = 0; i < k_chains; ++i) chains[i] = static_cast<REAL>(item + i);
  const REAL half = 0.5;
  for (long round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < k_steps * k_chains; ++i) chains[i % k_chains] = chains[i % k_chains] * half + half;
  }
  for (int i = 1; i < k_chains; ++i) chains[0] += chains[i];
  return static_cast<float>(chains[0]);
}

__global__ void work(int task, long items, long rounds, long count, Words* data, float* out) {
  const long item = static_cast<long>(blockIdx.x) * k_block + threadIdx.x;
  if (task == NOTHING || item >= items) return;
  float result = task == MULTIPLY_ADD ? multiply_add(item, rounds) : 0;
  for (long i = item; task == READ && i < count; i += items) {
    const Words words = data[i];
    result += static_cast<float>(words.word[0] ^ words.word[1] ^ words.word[2] ^ words.word[3]);
  }
  for (long i = item; task == COPY && i < count / 2; i += items) data[count / 2 + i] = data[i];
  if (result < 0) out[1] = result;  // never, but the compiler must keep the work
  if (item == 0) out[0] = 2 * k_steps * k_chains;
}

}  // namespace

void probe(int task, long items, long rounds, long words, uint32_t* data, float* out) {
  const auto blocks = static_cast<unsigned>((items + k_block - 1) / k_block);
  work<<<blocks, k_block>>>(task, items, rounds, words / 4, reinterpret_cast<Words*>(data), out);
}
