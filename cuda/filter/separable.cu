#include "filter/separable.cuh"

namespace
{

// Calls `body` with the Separable for the filter's kind and type.
template <class Body> void with_separable(const Filter &filter, Body body)
{
    with_type(filter.input.type, [&](auto element) {
        using T = decltype(element);
        if (filter.kind == FILTER_MEAN)
            body(Separable<BoxLine<Adding<T>>>());
        else if (filter.kind == FILTER_GAUSSIAN)
            body(Separable<WeightedLine<T>>());
        else
            body(Separable<BoxLine<Choosing<T>>>());
    });
}

} // namespace

void filter_separable(Device *device, const Filter &filter)
{
    with_separable(filter, [&](auto separable) { separable.run(device, filter); });
}

int64_t filter_separable_scratch(const Filter &filter)
{
    int64_t bytes = 0;
    with_separable(filter, [&](auto separable) { bytes = separable.scratch(filter); });
    return bytes;
}

bool filter_separable_omits(const Filter &filter)
{
    bool fits = false;
    with_separable(filter, [&](auto separable) { fits = separable.fits_tile(filter); });
    return fits;
}
