// Tiles in shared and in local memory, moved between spans of two element types.
using namespace tfk::cuda;

constexpr int kDepth = 2, kRows = 5, kCols = 7;
using Tile = float[kDepth][kRows][kCols];

struct Corner {
  int64_t i, j, k;
};

template <class T>
using Volume = tfk::Span<T, 3, tfk::strided>;

__device__ void Negate(Tile& tile) {
  for (auto& plane : tile) {
    for (auto& row : plane) {
      for (float& item : row) item = -item;
    }
  }
}

template <class From, class To>
__global__ void ThroughShared(Volume<const From> x, Corner from, Volume<To> y, Corner to) {
  __shared__ Tile tile;
  tfk::load_tile(tile, x, {from.i, from.j, from.k}, -1);
  // Each item changes hands twice, which only the barriers in the two calls make safe.
  if (threadIdx.x + threadIdx.y + threadIdx.z == 0) Negate(tile);
  __syncthreads();
  if (threadIdx.x == 3 && threadIdx.y == 2 && threadIdx.z == 3) Negate(tile);
  tfk::store_tile(y, {to.i, to.j, to.k}, tile);
}

template <class From, class To>
__global__ void ThroughLocal(Volume<const From> x, Corner from, Volume<To> y, Corner to) {
  Tile tile;
  if (threadIdx.x != 1) return;  // A local tile needs no other thread.
  tfk::load_tile(tile, x, {from.i, from.j, from.k}, -1);
  tfk::store_tile(y, {to.i, to.j, to.k}, tile);
}

template <class From, class To>
void Move(Volume<const From> x, Corner from, Volume<To> y, Corner to, bool shared) {
  // The 48 threads do not divide the tile evenly.
  if (shared) tfk::launch(ThroughShared<From, To>, 1, {4, 3, 4})(x, from, y, to);
  if (!shared) tfk::launch(ThroughLocal<From, To>, 1, 2)(x, from, y, to);
}

void read_tile(In<tfk::f16, "_ _ _", tfk::strided> x, int64_t i, int64_t j, int64_t k, bool shared,
               Out<float, "2 5 7"> tile) {
  Move<tfk::f16, float>(x, {i, j, k}, tile, {}, shared);
}

void write_tile(In<float, "2 5 7"> tile, InOut<tfk::f16, "_ _ _", tfk::strided> x, int64_t i,
                int64_t j, int64_t k, bool shared) {
  Move<float, tfk::f16>(tile, {}, x, {i, j, k}, shared);
}
