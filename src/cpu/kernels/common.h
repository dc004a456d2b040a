/* What the CPU's kernels share. The build defines INSTRUCTION_SET as portable, avx2 or avx512. */
#ifndef CPU_KERNELS_COMMON_H
#define CPU_KERNELS_COMMON_H

#include "cpu/kernels.h"

#include <omp.h>

#define PASTE(a, b) PASTE_EXPANDED(a, b)
#define PASTE_EXPANDED(a, b) a##_##b
#define KERNEL(name) PASTE(cpu_##name, INSTRUCTION_SET)

/* For code that is written once and specialised by constant arguments. */
#define INLINE static inline __attribute__((always_inline))

void KERNEL(generate)(Device *device, const Pattern *pattern, const View *to, uint64_t *clipped);
void KERNEL(convert)(Device *device, const View *to, const View *from, uint64_t *clipped);
void KERNEL(transpose)(Device *device, const View *to, const View *from);
void KERNEL(rearrange)(Device *device, const Rearranging *work);
void KERNEL(resize)(Device *device, const Resizing *work);
void KERNEL(compare)(Device *device, const Comparison *comparison);
void KERNEL(product)(Device *device, const Product *product);
void KERNEL(fold)(Device *device, const Fold *fold);
void KERNEL(scale)(Device *device, const Scaling *scaling);
void KERNEL(filter)(Device *device, const Filter *filter);
void KERNEL(weigh)(Device *device, const Weighing *work);
void KERNEL(evaluate)(Device *device, const Evaluation *evaluation);
void KERNEL(histogram)(Device *device, const Histogram *histogram);
void KERNEL(paint)(Device *device, const Painting *painting);
void KERNEL(reduce)(Device *device, const Reducing *work);
void KERNEL(quantile)(Device *device, const Quantiling *work);

/* A stretch of one row of a view, short enough for its values to stay in the first cache as doubles. */
enum { STRETCH = 1152 }; /* a multiple of every channel count, and of 128 */

typedef struct Stretch {
    int64_t frame, row, first, end;
} Stretch;

static inline int64_t stretch_count(const View *view)
{
    return view->rect.frames * view->rect.rows * divide_up(view_samples(view), STRETCH);
}

static inline Stretch stretch_at(const View *view, int64_t index)
{
    int64_t across = divide_up(view_samples(view), STRETCH), line = index / across, first = index % across * STRETCH;
    return (Stretch){line / view->rect.rows, line % view->rect.rows, first, least(first + STRETCH, view_samples(view))};
}

/* Threads are not worth waking for less work than this. */
static inline int threads_for(const Device *device, const View *view)
{
    return rect_pixels(view->rect) * view->channels < 16 * KIB ? 1 : device->threads;
}

/* The type of the lanes that a kernel computes in. */
typedef enum LaneType { LANE_FLOAT, LANE_DOUBLE, LANE_INT32, LANE_INT64 } LaneType;

/* Convert runs of elements. Storing rounds and saturates, and returns how many were clipped; it takes no LANE_INT32. */
void KERNEL(load_lanes)(void *lanes, LaneType lane, const void *row, Type type, int64_t count);
int64_t KERNEL(store_lanes)(void *row, Type type, const void *lanes, LaneType lane, int64_t count);

#endif
