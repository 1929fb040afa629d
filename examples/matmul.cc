// A tiled matrix product on the CPU. Build it with functions="matmul" and openmp=True, and let
// tfk.autotune choose the tile sizes.
using namespace tfk::cpu;

namespace {

#ifdef __AVX512F__
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Lanes = float __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));

// Adds `a` times `b` to ROWS rows and COLUMNS columns of `sums`, which stay in registers meanwhile.
template <int ROWS, int COLUMNS, int BK, int BN>
void AddProduct(const float (*a)[BK], const float* b, float* sums) {
  constexpr int kWide = COLUMNS / kLanes;
  Lanes held[ROWS][kWide] = {};
  for (int k = 0; k < BK; ++k) {
    const Lanes* row = reinterpret_cast<const Lanes*>(b + k * BN);
#pragma GCC unroll 16
    for (int at = 0; at < ROWS * kWide; ++at) {
      held[at / kWide][at % kWide] += a[at / kWide][k] * row[at % kWide];
    }
  }
#pragma GCC unroll 16
  for (int at = 0; at < ROWS * kWide; ++at) {
    reinterpret_cast<Lanes*>(sums + at / kWide * BN)[at % kWide] += held[at / kWide][at % kWide];
  }
}

}  // namespace

/// The product of two matrices. A task makes BM x BN of it, from BK columns of `a` at a time.
template <int BM = 32, int BN = 32, int BK = 16>
void matmul(In<float, "m k"> a, In<float, "k n"> b, Out<float, "m n"> c) {
  constexpr int kColumns = BN < 2 * kLanes ? BN : 2 * kLanes, kRows = BM % 8 || kLanes < 16 ? 4 : 8;
  static_assert(BM % 4 == 0 && BN % kLanes == 0 && BN % kColumns == 0, "tiles of whole vectors");
  int64_t down = (c.size(0) + BM - 1) / BM, across = (c.size(1) + BN - 1) / BN;
  tfk::parallel_for(0, down * across, 1, [=](int64_t from, int64_t to) {
    alignas(64) float a_tile[BM][BK], b_tile[BK][BN];
    for (int64_t tile = from; tile < to; ++tile) {
      int64_t row = tile / across * BM, col = tile % across * BN;
      alignas(64) float sums[BM][BN] = {};
      for (int64_t k = 0; k < a.size(1); k += BK) {
        tfk::load_tile(a_tile, a, {row, k});
        tfk::load_tile(b_tile, b, {k, col});
        for (int j = 0; j < BN; j += kColumns) {
          for (int i = 0; i < BM; i += kRows) {
            AddProduct<kRows, kColumns, BK, BN>(a_tile + i, &b_tile[0][j], &sums[i][j]);
          }
        }
      }
      tfk::store_tile(c, {row, col}, sums);
    }
  });
}
