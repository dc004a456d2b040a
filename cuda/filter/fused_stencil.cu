#include "filter/fused.cuh"

namespace
{

template <class Rule> struct WithSource : Rule {
    using Rule::Rule;
    static constexpr bool ADDS_SOURCE = true;
};

} // namespace

void filter_fused_stencil(Device *device, const Filter &filter)
{
    with_stencil_rule(filter, [&](auto rule) {
        using Rule = decltype(rule);
        (filter.source.data ? run_fused<WithSource<Rule>> : run_fused<Rule>)(device, filter);
    });
}
