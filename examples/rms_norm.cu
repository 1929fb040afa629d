// RMS norm on the GPU. Build it with
// functions=["rms_norm<float>", "rms_norm<tfk::f16>", "rms_norm<tfk::bf16>"].
using namespace tfk::cuda;

namespace {

constexpr int kWarp = 32, kMaxThreads = 256;

// N elements that move in one access.
template <class T, int N>
struct alignas(N * sizeof(T)) Pack {
  T at[N];
};

// Gives every thread the block's total. The block is a whole number of warps.
__device__ float BlockSum(float value) {
  __shared__ float warp_sums[kMaxThreads / kWarp];
  for (int lanes = kWarp / 2; lanes; lanes /= 2) value += __shfl_xor_sync(~0u, value, lanes);
  if (threadIdx.x % kWarp == 0) warp_sums[threadIdx.x / kWarp] = value;
  __syncthreads();
  float sum = 0;
  for (unsigned warp = 0; warp < blockDim.x / kWarp; ++warp) sum += warp_sums[warp];
  return sum;
}

// One block for each row. The second pass finds the row in the cache.
template <class T, int N>
__global__ void RmsNorm(const Pack<T, N>* __restrict__ x, const Pack<T, N>* __restrict__ w,
                        Pack<T, N>* __restrict__ y, int64_t packs, float eps) {
  x += blockIdx.x * packs;
  y += blockIdx.x * packs;
  float sum = 0;
  for (int64_t j = threadIdx.x; j < packs; j += blockDim.x) {
    Pack<T, N> in = x[j];
    for (int k = 0; k < N; ++k) sum += float(in.at[k]) * float(in.at[k]);
  }
  float scale = rsqrtf(BlockSum(sum) / (packs * N) + eps);
  for (int64_t j = threadIdx.x; j < packs; j += blockDim.x) {
    Pack<T, N> in = x[j], weight = w[j], out;
    for (int k = 0; k < N; ++k) out.at[k] = float(in.at[k]) * scale * float(weight.at[k]);
    y[j] = out;
  }
}

template <int N, class T>
void Launch(const T* x, const T* w, T* y, int64_t rows, int64_t cols, float eps) {
  using P = Pack<T, N>;
  int64_t packs = cols / N;
  int64_t threads = packs < kMaxThreads ? (packs + kWarp - 1) / kWarp * kWarp : kMaxThreads;
  tfk::launch(RmsNorm<T, N>, rows, threads)(reinterpret_cast<const P*>(x),
                                            reinterpret_cast<const P*>(w), reinterpret_cast<P*>(y),
                                            packs, eps);
}

bool IsAligned(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer) % 16 == 0; }

}  // namespace

/// Root-mean-square norm over the last axis, computed in float32.
template <class T>
void rms_norm(In<T, "... cols"> x, In<T, "cols"> w, Out<T, "... cols"> y, float eps = 1e-6f) {
  constexpr int kWide = 16 / sizeof(T);
  int64_t rows = x.size(0), cols = x.size(1);
  if (cols == 0) return;
  if (cols % kWide == 0 && IsAligned(x.data()) && IsAligned(w.data()) && IsAligned(y.data())) {
    Launch<kWide>(x.data(), w.data(), y.data(), rows, cols, eps);
  } else {
    Launch<1>(x.data(), w.data(), y.data(), rows, cols, eps);
  }
}
