/* A checksum of an array that is the sum of those of its parts, however it is cut. Checkpoints store it. */
#ifndef CORE_CHECKSUM_H
#define CORE_CHECKSUM_H

#include "core/array.h"
#include "core/view.h"

/* The view is host memory. Each element is mixed with its place in the whole array. */
uint64_t checksum_of_part(const ArrayInfo *info, const View *view, int threads);

/* FNV-1a, which stamps are made of. */
#define HASH_START UINT64_C(0xcbf29ce484222325)
void hash_mix(uint64_t *hash, const void *data, int64_t bytes);

#endif
