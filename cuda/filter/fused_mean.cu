#include "filter/fused.cuh"

namespace
{

// Integers are summed in floats, in which they are exact.
template <class T_> struct FusedMeanRule {
    using T = T_;
    using Lane = FloatOf<T>;
    static constexpr bool ADDS_SOURCE = false;
    Lane offset; // the floor of a ninth is the nearest whole number to 4/9 less

    explicit FusedMeanRule(const Filter &filter) : offset(filter.round_down ? -4 : 0)
    {
    }

    __device__ Lane add_row(int y, Triple<Lane> row, Lane sum) const
    {
        Lane across = row.at[0] + row.at[1] + row.at[2];
        return y == 0 ? across : sum + across;
    }

    __device__ Lane close(Lane sum) const
    {
        constexpr Lane ROUNDER = sizeof(Lane) == 4 ? 0x1.8p23 : 0x1.8p52; // has no bits below the point
        if constexpr (IS_FLOAT<T>)
            return mean_of(sum, Lane(9), 1 / Lane(9));
        else
            return fma(sum + offset, 1 / Lane(9), ROUNDER) - ROUNDER;
    }
};

} // namespace

void filter_fused_mean(Device *device, const Filter &filter)
{
    with_type(filter.input.type, [&](auto element) { run_fused<FusedMeanRule<decltype(element)>>(device, filter); });
}
