// The harness's loops over arrays, called from buffers.py. `type` is a letter of Python's struct module.

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// Inputs are nudged by up to this many rounding errors, and a kernel may differ by this many times the drift that
// results. The product is 64 times finer than half precision.
static const double k_nudge = 8;
static const double k_drift_allowance = 8;

// SplitMix64. It depends on the index alone, so the loops that use it vectorise.
static inline uint64_t random_bits(uint64_t seed, int64_t index) {
  uint64_t bits = seed + (uint64_t)index * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

static inline double random_fraction(uint64_t seed, int64_t index) {
  return (double)(int64_t)(random_bits(seed, index) >> 11) * 0x1p-53;
}

static inline bool is_float(char type) {
  return type == 'f' || type == 'd';
}

static inline int64_t size_of(char type) {
  if (type == 'f' || type == 'i' || type == 'I') return 4;
  if (type == 'b' || type == 'B') return 1;
  return type == 'h' || type == 'H' ? 2 : 8;
}

static inline double load(const void* data, char type, int64_t index) {
  if (type == 'f') return ((const float*)data)[index];
  if (type == 'd') return ((const double*)data)[index];
  if (type == 'b') return ((const int8_t*)data)[index];
  if (type == 'B') return ((const uint8_t*)data)[index];
  if (type == 'h') return ((const int16_t*)data)[index];
  if (type == 'H') return ((const uint16_t*)data)[index];
  if (type == 'i') return ((const int32_t*)data)[index];
  if (type == 'I') return ((const uint32_t*)data)[index];
  return type == 'q' ? (double)((const int64_t*)data)[index] : (double)((const uint64_t*)data)[index];
}

static inline void store_float(void* data, char type, int64_t index, double value) {
  if (type == 'f') {
    ((float*)data)[index] = (float)value;
  } else {
    ((double*)data)[index] = value;
  }
}

static inline bool same_bits(const void* one, const void* other, int64_t size) {
  return size == 4 ? memcmp(one, other, 4) == 0 : memcmp(one, other, (size_t)size) == 0;
}

void fill_pattern(char* data, int64_t count, int64_t size, const char* pattern) {
  char block[256];
  const int64_t block_size = sizeof block;
  for (int64_t at = 0; at < block_size; at += size) memcpy(block + at, pattern, (size_t)size);
  int64_t left = count * size;
  for (; left >= block_size; left -= block_size, data += block_size) memcpy(data, block, sizeof block);
  memcpy(data, block, (size_t)left);
}

void fill_floats(void* data, int64_t count, char type, uint64_t seed, double low, double high) {
  for (int64_t i = 0; i < count; ++i) store_float(data, type, i, low + (high - low) * random_fraction(seed, i));
}

// A span of 0 stands for all 2^64 values.
void fill_integers(void* data, int64_t count, int64_t size, uint64_t seed, uint64_t low, uint64_t span) {
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t bits = random_bits(seed, i);
    const uint64_t value = low + (span ? (uint64_t)(((__uint128_t)bits * span) >> 64) : bits);
    if (size == 1) ((uint8_t*)data)[i] = (uint8_t)value;
    if (size == 2) ((uint16_t*)data)[i] = (uint16_t)value;
    if (size == 4) ((uint32_t*)data)[i] = (uint32_t)value;
    if (size == 8) ((uint64_t*)data)[i] = value;
  }
}

void nudge_floats(void* data, int64_t count, char type, uint64_t seed) {
  const double reach = k_nudge * (type == 'f' ? FLT_EPSILON : DBL_EPSILON);
  for (int64_t i = 0; i < count; ++i) {
    store_float(data, type, i, load(data, type, i) * (1 + reach * (2 * random_fraction(seed, i) - 1)));
  }
}

// -1 if there is none.
int64_t first_changed_byte(const char* one, int64_t size, const char* other) {
  if (memcmp(one, other, (size_t)size) == 0) return -1;
  int64_t at = 0;
  while (at < size - 1 && one[at] == other[at]) ++at;
  return at;
}

double mean_magnitude(const void* data, int64_t count, char type) {
  double sum = 0;
  int64_t finite = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double value = load(data, type, i);
    if (!isfinite(value)) continue;
    sum += fabs(value) / (double)count;  // divided first, so that the sum cannot overflow
    ++finite;
  }
  return finite ? sum * ((double)count / (double)finite) : NAN;
}

// Raises each element of `drift` to the distance between the reference's results for true and for nudged inputs.
void record_drift(const void* expected, int64_t count, char type, const void* nudged, double* drift) {
  for (int64_t i = 0; i < count; ++i) {
    const double distance = fabs(load(nudged, type, i) - load(expected, type, i));
    if (isfinite(distance) && distance > drift[i]) drift[i] = distance;
  }
}

// The index of the element that is furthest beyond its allowance, or -1 if all are within it. `drift` may be null.
int64_t worst_mismatch(const char* expected, int64_t count, char type, const char* got, const char* poison,
                       double tolerance, double scale, const double* drift) {
  const int64_t size = size_of(type);
  int64_t worst = -1;
  double worst_excess = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (same_bits(expected + i * size, got + i * size, size)) continue;
    const double want = load(expected, type, i);
    const double have = load(got, type, i);
    if (!isfinite(want) || !isfinite(have)) {
      // The order of operations decides between an infinity and NaN, so either stands for the other.
      const bool unwritten = same_bits(expected + i * size, poison, size) || same_bits(got + i * size, poison, size);
      if (unwritten || isfinite(want) || isfinite(have) || want == -have) return i;
      continue;
    }
    double error = fabs(have - want);
    if (!is_float(type) && error < 1) error = 1;  // 64-bit integers that differ may round to the same double
    const double magnitude = fabs(want) > scale ? fabs(want) : scale;
    const double excess = error - tolerance * magnitude - (drift ? k_drift_allowance * drift[i] : 0);
    if (excess > worst_excess) {
      worst = i;
      worst_excess = excess;
    }
  }
  return worst;
}
