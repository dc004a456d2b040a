// Medians of 3 x 3 to 9 x 9, by sorting networks. Each row is sorted once for all the windows that hold it.
#include "filter/columns.cuh"
#include "filter/order.cuh"

namespace
{

template <class T_> struct Median3Rule {
    using T = T_;
    using Out = T;
    using Row = Sorted<Ordered<T>, 3>;

    __device__ Row digest(const T *element, int step) const
    {
        return sort<3>(element - step, step);
    }

    static __device__ Ordered<T> middle(Ordered<T> a, Ordered<T> b, Ordered<T> c)
    {
        return upper(lower(a, b), lower(upper(a, b), c));
    }

    // Two windows share two rows. `early` says that those are the lower two, so that the compiler finds the same terms.
    __device__ T finish(Row above, Row level, Row below, bool early) const
    {
        Row a = early ? level : above, b = early ? below : level, c = early ? above : below;
        return middle(upper(upper(a.at[0], b.at[0]), c.at[0]), middle(a.at[1], b.at[1], c.at[1]),
                      lower(lower(a.at[2], b.at[2]), c.at[2]));
    }
};

// Two windows share all their rows but one, and each pair of those serves many windows.
template <class T_, int SIDE> struct MedianWindow {
    using T = T_;
    using Out = T;
    using Row = Sorted<Ordered<T>, SIDE>;
    using Pair = Sorted<Ordered<T>, 2 * SIDE>;
    static constexpr int RADIUS = SIDE / 2, ROWS = sizeof(T) == 8 ? 16 : 32;
    static constexpr int BLOCKS = sizeof(T) == 8 || SIDE > 7 ? 1 : SIDE > 5 ? 2 : 3;

    template <int COUNT> static __device__ auto merge_all(const Pair *pairs)
    {
        if constexpr (COUNT == 1)
            return *pairs;
        else
            return merge(merge_all<COUNT - COUNT / 2>(pairs), merge_all<COUNT / 2>(pairs + COUNT - COUNT / 2));
    }

    template <int PITCH, class Store> __device__ void walk(const T *top, int step, Store store) const
    {
        auto row = [&](int y) { return sort<SIDE>(top + y * PITCH - RADIUS * step, step); };
        Row evens[RADIUS + 1], odd = row(SIDE - 2);
        Pair pairs[RADIUS];
#pragma unroll
        for (int i = 0; i < RADIUS; i++) {
            evens[i] = row(2 * i);
            if (i > 0)
                pairs[i - 1] = merge(row(2 * i - 1), evens[i]);
        }
#pragma unroll(sizeof(T) == 8 || SIDE > 5 ? 1 : 4)
        for (int y = 0; y < ROWS; y += 2) {
            evens[RADIUS] = row(y + SIDE - 1);
            pairs[RADIUS - 1] = merge(odd, evens[RADIUS]);
            odd = row(y + SIDE);
            auto shared = merge_all<RADIUS>(pairs);
            store(y, median_of(shared, evens[0]));
            store(y + 1, median_of(shared, odd));
#pragma unroll
            for (int i = 0; i < RADIUS; i++) {
                evens[i] = evens[i + 1];
                if (i > 0)
                    pairs[i - 1] = pairs[i];
            }
        }
    }
};

} // namespace

bool filter_median(Device *device, const Filter &filter)
{
    int side = filter.y.side, longest = filter.input.type == TYPE_FLOAT64 ? 5 : 9;
    if (!filter_is_square(&filter, side) || side % 2 == 0 || side == 1 || side > longest)
        return false;
    with_type(filter.input.type, [&](auto element) {
        using T = decltype(element);
        if (side == 3)
            launch_columns(device, filter, Window3x3<Median3Rule<T>>{});
        else if (side == 5)
            launch_columns(device, filter, MedianWindow<T, 5>{});
        else if constexpr (sizeof(T) < 8)
            side == 7 ? launch_columns(device, filter, MedianWindow<T, 7>{})
                      : launch_columns(device, filter, MedianWindow<T, 9>{});
    });
    return true;
}
