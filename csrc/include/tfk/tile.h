// tfk::load_tile and store_tile, for host and device code.
#ifndef TFK_TILE_H_
#define TFK_TILE_H_

#ifndef TFK_HEADER_WARNINGS
#pragma GCC system_header
#endif

#include <tfk/device/tile.h>
#include <tfk/span.h>

#endif  // TFK_TILE_H_
