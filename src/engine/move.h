/* The tile ops that move and convert arrays, for the plan and for other ops. Each has one input. */
#ifndef ENGINE_MOVE_H
#define ENGINE_MOVE_H

#include "engine/tile_op.h"

/* The result is the input, perhaps in another store. */
extern const TileOp COPY_TILES;
/* The result is a part of the input. The state is the Rect of that part. */
extern const TileOp CROP_TILES;
/* The result is the input in another type. The stage `clips` if that is an integer type that lacks some value. */
extern const TileOp CONVERT_TILES;
bool conversion_clips(Type from, Type to);

/* Queues a copy of all channels of `from` into some of those of `to`, which has the same type and size. */
void move_into_channels(Device *device, const View *to, int first_channel, const View *from);

#endif
