#include "fused.cuh"

void filter_fused_stencil(Device *device, const Filter &filter)
{
    with_stencil_rule(filter, [&](auto rule) { run_fused<decltype(rule)>(device, filter); });
}
