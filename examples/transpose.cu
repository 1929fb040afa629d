// A tiled transpose on the GPU. Build it with functions="transpose".
using namespace tfk::cuda;

namespace {

constexpr int kTile = 32;

using Source = tfk::Span<const float, 2, tfk::strided>;
using Destination = tfk::Span<float, 2>;

// For any strides and sizes. A block moves one tile through shared memory, so that neighbouring
// threads touch neighbouring columns both when they read and when they write.
__global__ void TransposeTiles(Source x, Destination y, unsigned across) {
  __shared__ float in[kTile][kTile], out[kTile][kTile];
  int64_t row = int64_t{blockIdx.x / across} * kTile, col = int64_t{blockIdx.x % across} * kTile;
  tfk::load_tile(in, x, {row, col});
  // A warp takes a diagonal, on which no two items share a bank in either tile.
  for (unsigned diagonal = threadIdx.y; diagonal < kTile; diagonal += blockDim.y) {
    unsigned i = threadIdx.x, j = (i + diagonal) % kTile;
    out[j][i] = in[i][j];
  }
  tfk::store_tile(y, {col, row}, out);
}

struct alignas(16) Four {
  float at[4];
};

// For rows of whole, aligned Fours. Each thread turns a 4 x 4 square round in its registers.
__global__ void TransposeSquares(Source x, tfk::Span<Four, 2> y, unsigned across) {
  int64_t row = int64_t{blockIdx.x / across} * kTile + 4 * threadIdx.y;
  int64_t col = int64_t{blockIdx.x % across} * kTile + 4 * threadIdx.x;
  if (row >= x.size(0) || col >= x.size(1)) return;
  Four in[4], out[4];
  for (int i = 0; i < 4; ++i) in[i] = *reinterpret_cast<const Four*>(&x(row + i, col));
  for (int j = 0; j < 4; ++j) {
    for (int i = 0; i < 4; ++i) out[j].at[i] = in[i].at[j];
    y(col + j, row / 4) = out[j];
  }
}

bool HasRowsOfFours(Source matrix) {
  return reinterpret_cast<uintptr_t>(matrix.data()) % 16 == 0 && matrix.size(1) % 4 == 0 &&
         matrix.stride(0) % 4 == 0 && matrix.stride(1) == 1;
}

}  // namespace

/// The transpose of a matrix with any strides, as a contiguous one.
void transpose(In<float, "rows cols", tfk::strided> x, Out<float, "cols rows"> y) {
  // The tiles are counted along one axis, as a grid's other two stop at 65,535.
  int64_t down = (x.size(0) + kTile - 1) / kTile, across = (x.size(1) + kTile - 1) / kTile;
  if (HasRowsOfFours(x) && HasRowsOfFours(y)) {
    // Through a pointer that the kernel had cast, nvcc would split each store into four.
    tfk::Span<Four, 2> fours(reinterpret_cast<Four*>(y.data()), {y.size(0), y.size(1) / 4});
    tfk::launch(TransposeSquares, down * across, {kTile / 4, kTile / 4})(x, fours, across);
  } else {
    tfk::launch(TransposeTiles, down * across, {kTile, 8})(x, y, across);
  }
}
