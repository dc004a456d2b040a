/* Runs of elements to and from the types that kernels compute in. Each pair of types gets a vector loop of its own. */
#include "cpu/kernels/common.h"

#define FOR_EACH_TYPE(CASE)                                                                                            \
    CASE(TYPE_UINT8, uint8_t)                                                                                          \
    CASE(TYPE_UINT16, uint16_t)                                                                                        \
    CASE(TYPE_INT16, int16_t)                                                                                          \
    CASE(TYPE_INT32, int32_t)                                                                                          \
    CASE(TYPE_FLOAT32, float)                                                                                          \
    CASE(TYPE_FLOAT64, double)

#define LOAD_AS(Lane, Element)                                                                                         \
    for (int64_t i = 0; i < count; i++)                                                                                \
    ((Lane *)lanes)[i] = (Lane)((const Element *)row)[i]

#define LOAD(constant, Element)                                                                                        \
    case constant:                                                                                                     \
        if (lane == LANE_FLOAT)                                                                                        \
            LOAD_AS(float, Element);                                                                                   \
        else if (lane == LANE_DOUBLE)                                                                                  \
            LOAD_AS(double, Element);                                                                                  \
        else if (lane == LANE_INT32)                                                                                   \
            LOAD_AS(int32_t, Element);                                                                                 \
        else                                                                                                           \
            LOAD_AS(int64_t, Element);                                                                                 \
        break;

void KERNEL(load_lanes)(void *restrict lanes, LaneType lane, const void *restrict row, Type type, int64_t count)
{
    switch (type) {
        FOR_EACH_TYPE(LOAD)
    }
}

#define STORE_FROM(Lane, constant)                                                                                     \
    for (int64_t i = 0; i < count; i++)                                                                                \
    clipped += element_store(row, constant, i, (double)((const Lane *)lanes)[i])

#define STORE(constant, Element)                                                                                       \
    case constant:                                                                                                     \
        if (lane == LANE_FLOAT)                                                                                        \
            STORE_FROM(float, constant);                                                                               \
        else if (lane == LANE_DOUBLE)                                                                                  \
            STORE_FROM(double, constant);                                                                              \
        else                                                                                                           \
            STORE_FROM(int64_t, constant);                                                                             \
        break;

int64_t KERNEL(store_lanes)(void *restrict row, Type type, const void *restrict lanes, LaneType lane, int64_t count)
{
    int64_t clipped = 0;
    switch (type) {
        FOR_EACH_TYPE(STORE)
    }
    return clipped;
}
