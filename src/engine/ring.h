/*
 * The few staging buffers through which everything passes between the device and files or host memory. Pinning
 * memory is slow, so the ring is small and large transfers go through it in pieces.
 */
#ifndef ENGINE_RING_H
#define ENGINE_RING_H

#include "kernels/backend.h"

enum { RING_SLOTS = RING_MARKS };

typedef struct Ring {
    Device *device;
    char *memory;
    int64_t slot_bytes; /* the same on all ranks */
    int64_t capacity;   /* of a slot */
    int next;
} Ring;

typedef struct Slot {
    int index;
    View view; /* dense */
} Slot;

/* The ring is zeroed at first. Opening it again keeps its memory, if that is enough. */
void ring_open(Ring *ring, Device *device, int64_t slot_bytes);
void ring_close(Ring *ring);

/* The pieces in which a rectangle of such pixels passes. */
Grid ring_grid(const Ring *ring, Rect rect, int64_t pixel_bytes);

/* The slot used longest ago, once the device is done with it. It stays valid while RING_SLOTS - 1 more are taken. */
Slot ring_take(Ring *ring, Type type, int channels, Rect rect);

/* Queue a copy out of or into a slot. Before reading a slot that was filled, await it. */
void ring_send(Ring *ring, const Slot *slot, const View *to);
void ring_fill(Ring *ring, const Slot *slot, const View *from);
void ring_await(Ring *ring, const Slot *slot);

#endif
