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

// For rows of whole, aligned float4s. Each thread turns a 4 x 4 square round in its registers.
__global__ void TransposeSquares(Source x, Destination y, unsigned across) {
  int64_t row = int64_t{blockIdx.x / across} * kTile + 4 * threadIdx.y;
  int64_t col = int64_t{blockIdx.x % across} * kTile + 4 * threadIdx.x;
  if (row >= x.size(0) || col >= x.size(1)) return;
  auto read = [&](int i) { return *reinterpret_cast<const float4*>(&x(row + i, col)); };
  auto write = [&](int j, float4 four) { *reinterpret_cast<float4*>(&y(col + j, row)) = four; };
  float4 a = read(0), b = read(1), c = read(2), d = read(3);
  write(0, {a.x, b.x, c.x, d.x});
  write(1, {a.y, b.y, c.y, d.y});
  write(2, {a.z, b.z, c.z, d.z});
  write(3, {a.w, b.w, c.w, d.w});
}

bool HasRowsOfFloat4(Source matrix) {
  return reinterpret_cast<uintptr_t>(matrix.data()) % 16 == 0 && matrix.size(1) % 4 == 0 &&
         matrix.stride(0) % 4 == 0 && matrix.stride(1) == 1;
}

}  // namespace

/// The transpose of a matrix with any strides, as a contiguous one.
void transpose(In<float, "rows cols", tfk::strided> x, Out<float, "cols rows"> y) {
  // The tiles are counted along one axis, as a grid's other two stop at 65,535.
  int64_t down = (x.size(0) + kTile - 1) / kTile, across = (x.size(1) + kTile - 1) / kTile;
  if (HasRowsOfFloat4(x) && HasRowsOfFloat4(y)) {
    tfk::launch(TransposeSquares, down * across, {kTile / 4, kTile / 4})(x, y, across);
  } else {
    tfk::launch(TransposeTiles, down * across, {kTile, 8})(x, y, across);
  }
}
