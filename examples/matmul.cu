// A tiled matrix product on the GPU. Build it with functions="matmul", and let tfk.autotune choose
// the tile sizes.
using namespace tfk::cuda;

constexpr int kSide = 16;  // A block has kSide x kSide threads.

constexpr int64_t TilesOf(int64_t size, int tile) { return (size + tile - 1) / tile; }

/// The product of two matrices. A block makes BM x BN of it, from BK columns of `a` at a time.
template <int BM = 32, int BN = 32, int BK = 16>
[[tfk::launch(TilesOf(c.size(0), BM) * TilesOf(c.size(1), BN),
              {kSide, kSide})]] __global__ void matmul(In<float, "m k"> a, In<float, "k n"> b,
                                                       Out<float, "m n"> c) {
  static_assert(BM % kSide == 0 && BN % kSide == 0, "each thread makes as many elements");
  constexpr int kRows = BM / kSide, kColumns = BN / kSide;
  __shared__ float a_tile[BM][BK], b_tile[BK][BN];
  // The tiles are counted along one axis, as a grid's other two stop at 65,535.
  int64_t across = (c.size(1) + BN - 1) / BN;
  int64_t row = blockIdx.x / across * BM, col = blockIdx.x % across * BN;

  // A thread's elements are kSide apart, so that neighbours use neighbouring banks and addresses.
  float sums[kRows][kColumns] = {};
  for (int64_t start = 0; start < a.size(1); start += BK) {
    tfk::load_tile(a_tile, a, {row, start});
    tfk::load_tile(b_tile, b, {start, col});
#pragma unroll
    for (int k = 0; k < BK; ++k) {
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
#pragma unroll
        for (int j = 0; j < kColumns; ++j) {
          sums[i][j] += a_tile[threadIdx.y + i * kSide][k] * b_tile[k][threadIdx.x + j * kSide];
        }
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      int64_t y = row + threadIdx.y + i * kSide, x = col + threadIdx.x + j * kSide;
      if (y < c.size(0) && x < c.size(1)) c(y, x) = sums[i][j];
    }
  }
}
