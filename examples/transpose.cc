// A tiled transpose on the CPU. Build it with functions="transpose" and openmp=True.
using namespace tfk::cpu;

/// The transpose of a matrix with any strides, as a contiguous one.
void transpose(In<float, "rows cols", tfk::strided> x, Out<float, "cols rows"> y) {
  // Both tiles stay in the first-level cache, so memory is read and written in whole lines.
  constexpr int kTile = 32;
  int64_t down = (x.size(0) + kTile - 1) / kTile, across = (x.size(1) + kTile - 1) / kTile;
  tfk::parallel_for(0, down * across, 32, [=](int64_t from, int64_t to) {
    float in[kTile][kTile], out[kTile][kTile];
    for (int64_t tile = from; tile < to; ++tile) {
      int64_t row = tile / across * kTile, col = tile % across * kTile;
      tfk::load_tile(in, x, {row, col});
      for (int j = 0; j < kTile; ++j) {
        for (int i = 0; i < kTile; ++i) out[j][i] = in[i][j];
      }
      tfk::store_tile(y, {col, row}, out);
    }
  });
}
