#include "engine/ring.h"

void ring_open(Ring *ring, Device *device, int64_t slot_bytes)
{
    ring->slot_bytes = slot_bytes;
    if (ring->memory && slot_bytes <= ring->capacity)
        return;
    ring_close(ring);
    *ring = (Ring){.device = device, .slot_bytes = slot_bytes, .capacity = slot_bytes};
    if (error_ok(device->error))
        ring->memory = device->backend->allocate(device, RING_SLOTS * slot_bytes, true);
}

void ring_close(Ring *ring)
{
    if (ring->memory)
        ring->device->backend->release(ring->device, ring->memory, RING_SLOTS * ring->capacity, true);
    ring->memory = NULL;
}

Grid ring_grid(const Ring *ring, Rect rect, int64_t pixel_bytes)
{
    return grid_fit(rect, ring->slot_bytes / pixel_bytes);
}

Slot ring_take(Ring *ring, Type type, int channels, Rect rect)
{
    Slot slot = {ring->next, view_dense(ring->memory + ring->next * ring->slot_bytes, type, channels, rect)};
    ring->next = (ring->next + 1) % RING_SLOTS;
    ring_await(ring, &slot);
    return slot;
}

void ring_send(Ring *ring, const Slot *slot, const View *to)
{
    if (to->on_device) {
        DEVICE_CALL(ring->device, copy, to, &slot->view);
        DEVICE_CALL(ring->device, mark, slot->index);
    } else if (error_ok(ring->device->error)) {
        view_copy(to, &slot->view, ring->device->threads);
    }
}

void ring_fill(Ring *ring, const Slot *slot, const View *from)
{
    DEVICE_CALL(ring->device, copy, &slot->view, from);
    DEVICE_CALL(ring->device, mark, slot->index);
}

void ring_await(Ring *ring, const Slot *slot)
{
    DEVICE_CALL(ring->device, await, slot->index);
}
