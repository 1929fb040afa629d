// y = x + 1 on the GPU. Build it with functions="add_one".
using namespace tfk::cuda;

namespace {

constexpr int kThreads = 256;

// Each thread takes four elements: in one 16-byte access if it can, else one at a time.
__global__ void AddOne(const float* x, float* y, int64_t count, bool aligned) {
  int64_t first = (int64_t{blockIdx.x} * kThreads + threadIdx.x) * 4;
  if (aligned && first + 4 <= count) {
    float4 in = *reinterpret_cast<const float4*>(x + first);
    *reinterpret_cast<float4*>(y + first) = {in.x + 1, in.y + 1, in.z + 1, in.w + 1};
  } else {
    for (int64_t i = first; i < first + 4 && i < count; ++i) y[i] = x[i] + 1;
  }
}

bool IsAligned(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer) % 16 == 0; }

}  // namespace

/// Adds one to each element.
void add_one(In<float, "..."> x, Out<float, "...", tfk::inplace> y) {
  int64_t blocks = (x.numel() + 4 * kThreads - 1) / (4 * kThreads);
  bool aligned = IsAligned(x.data()) && IsAligned(y.data());
  tfk::launch(AddOne, blocks, kThreads)(x.data(), y.data(), x.numel(), aligned);
}
