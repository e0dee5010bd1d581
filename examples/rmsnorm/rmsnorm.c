#include <math.h>

// Divides each of the M rows of x by its root mean square, and multiplies it by the N weights.
void rmsnorm(int M, int N, float eps, const float* x, const float* weight, float* y) {
  for (int i = 0; i < M; ++i) {
    float squares = 0;
    for (int j = 0; j < N; ++j) squares += x[i * N + j] * x[i * N + j];
    const float rms = sqrtf(squares / (float)N + eps);
    for (int j = 0; j < N; ++j) y[i * N + j] = x[i * N + j] / rms * weight[j];
  }
}
