#include "fused.cuh"

void filter_fused_stencil(Device *device, const Filter &filter)
{
    with_float_type(filter.input.type, [&](auto element) {
        using T = decltype(element);
        if (stencil_mask(filter) == FULL_MASK && !filter.source.data)
            run_fused<StencilRule<T, FULL_MASK>>(device, filter);
        else
            run_fused<StencilRule<T, ANY_MASK>>(device, filter);
    });
}
