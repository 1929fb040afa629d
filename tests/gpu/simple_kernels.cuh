// Kernels that the stand-in can also run, on the CPU.
template <class From, class To>
__global__ void Convert(tfk::Span<const From, 1, tfk::strided> x, tfk::Span<To, 1> y) {
  int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < x.size(0)) y(i) = To(x(i));
}

__global__ void Read(tfk::Span<const float, 1> x, int64_t index, float* y) { *y = x(index); }

__global__ void Count(float* y, int64_t n) {
  for (int64_t i = threadIdx.x; i < n; i += blockDim.x) y[i] = i;
}

__global__ void Fill(float* y, int64_t n, float value) {
  for (int64_t i = threadIdx.x; i < n; i += blockDim.x) y[i] = value;
}

__global__ void Add(const float* x, float* y, int64_t n, float value) {
  for (int64_t i = threadIdx.x; i < n; i += blockDim.x) y[i] = x[i] + value;
}
