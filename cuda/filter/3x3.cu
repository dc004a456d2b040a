// One iteration of a 3 x 3 filter.
#include "filter/columns.cuh"
#include "filter/rules.cuh"

namespace
{

// Four bytes a thread, summed as two pairs of 16-bit lanes.
struct ByteMeanRule {
    using T = uint8_t;
    using Out = uint32_t;
    uint32_t bias; // in both lanes

    __device__ uint2 digest(const uint8_t *element, int step) const
    {
        const uint32_t *word = reinterpret_cast<const uint32_t *>(element);
        uint32_t left = __funnelshift_lc(word[-1], word[0], 8 * step),
                 right = __funnelshift_rc(word[0], word[1], 8 * step);
        auto lanes = [&](int which) {
            return __byte_perm(left, 0, which) + __byte_perm(word[0], 0, which) + __byte_perm(right, 0, which);
        };
        return {lanes(0x4240), lanes(0x4341)};
    }

    // For sums this small, the top byte of sum * ceil(2^24 / 9) is the floor of a ninth.
    __device__ uint32_t finish(uint2 above, uint2 level, uint2 below, bool) const
    {
        constexpr uint32_t NINTH = ((1 << 24) + 8) / 9;
        uint32_t even = above.x + level.x + below.x + bias, odd = above.y + level.y + below.y + bias;
        return __byte_perm(__byte_perm((even & 0xFFFF) * NINTH, (odd & 0xFFFF) * NINTH, 0x73),
                           __byte_perm((even >> 16) * NINTH, (odd >> 16) * NINTH, 0x73), 0x5410);
    }
};

template <class Rule> void run(Device *device, const Filter &filter, Rule rule)
{
    launch_columns(device, filter, Window3x3<Rule>{rule});
}

} // namespace

void filter_3x3(Device *device, const Filter &filter)
{
    if (filter.kind == FILTER_STENCIL)
        return with_stencil_rule(filter, [&](auto rule) { run(device, filter, rule); });
    if (filter.kind == FILTER_SOBEL)
        return with_float_type(filter.input.type,
                               [&](auto element) { run(device, filter, SobelRule<decltype(element)>()); });
    if (filter.kind != FILTER_MEAN)
        return with_type(filter.input.type,
                         [&](auto element) { run(device, filter, Choosing<decltype(element)>(filter)); });
    // Whole words may reach into a row's padding, which an aligned view of whole rows always has.
    if (filter.input.type == TYPE_UINT8 && view_is_aligned(&filter.output))
        return run(device, filter, ByteMeanRule{filter.round_down ? 0u : 0x00040004u});
    with_type(filter.input.type, [&](auto element) { run(device, filter, MeanRule<decltype(element)>(filter)); });
}
