// An OpenCL device's peaks, for roofline.py. REAL is float or double.
// launch: probe global(items)

#define JOIN(type, lanes) type##lanes
#define VECTOR(type, lanes) JOIN(type, lanes)
typedef VECTOR(REAL, 16) Reals;

enum { NOTHING, MULTIPLY_ADD, READ, COPY };
enum { CHAINS = 8, LANES = 16 };

float multiply_add(long item, long rounds) {
  const Reals lanes = (Reals)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  const REAL ratio = 0.5f;
  Reals chains[CHAINS];
#pragma unroll
  for (int i = 0; i < CHAINS; ++i) chains[i] = lanes + (REAL)(item + i * LANES);
  for (long round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < CHAINS; ++i) chains[i] = chains[i] * ratio + ratio;
  }
#pragma unroll
  for (int i = 1; i < CHAINS; ++i) chains[0] += chains[i];
  return any(chains[0] < 0) ? -1 : 1;
}

kernel void probe(int task, long items, long rounds, long words, global uint16* data, global float* out) {
  const long item = get_global_id(0);
  const long count = words / 16;
  float result = 0;
  if (task == MULTIPLY_ADD) result = multiply_add(item, rounds);
  if (task == READ) {
    uint16 bits = 0;
    for (long i = item; i < count; i += items) bits ^= data[i];
    result = all(bits == 0x12345678) ? -1 : 1;
  }
  if (task == COPY) {
    for (long i = item; i < count / 2; i += items) data[count / 2 + i] = data[i];
  }
  if (result < 0) out[1] = result;  // never, but the compiler must keep the work
  if (item == 0) out[0] = 2 * CHAINS * LANES;
}
