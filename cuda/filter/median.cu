// Medians. In 3 x 3 and 5 x 5 each row is sorted once for all the windows that hold it. Other sizes search a tile.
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

// Two windows share four rows, whose two pairs each serve four windows.
template <class T_> struct Median5Window {
    using T = T_;
    using Out = T;
    static constexpr int RADIUS = 2, ROWS = sizeof(T) == 8 ? 16 : 32, BLOCKS = sizeof(T) == 8 ? 1 : 3;

    template <int PITCH, class Store> __device__ void walk(const T *top, int step, Store store) const
    {
        auto row = [&](int y) { return sort<5>(top + y * PITCH - 2 * step, step); };
        auto first = row(0), third = row(2), fourth = row(3);
        auto upper_pair = merge(row(1), third);
#pragma unroll(sizeof(T) == 8 ? 1 : 4)
        for (int y = 0; y < ROWS; y += 2) {
            auto fifth = row(y + 4), sixth = row(y + 5);
            auto lower_pair = merge(fourth, fifth);
            auto shared = merge(upper_pair, lower_pair);
            store(y, median_of(shared, first));
            store(y + 1, median_of(shared, sixth));
            first = third;
            third = fifth;
            fourth = sixth;
            upper_pair = lower_pair;
        }
    }
};

constexpr int THREADS = 256, WIDTH = 64, ROWS = 16;

// Signed integers in the order of the values. The mapping is its own inverse.
template <class T> using KeyOf = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;

template <class T> __device__ KeyOf<T> flip_negative(KeyOf<T> bits)
{
    return IS_FLOAT<T> && bits < 0 ? bits ^ (sizeof(T) == 8 ? INT64_MAX : INT32_MAX) : bits;
}

// As in point_median: halve the range, and shrink it to the window's own keys.
template <class T> __device__ T search_window(const Filter &filter, const T *corner, int pitch)
{
    using Key = KeyOf<T>;
    using Stored = std::conditional_t<IS_FLOAT<T>, Key, T>;
    auto each_key = [&](auto visit) {
        for (int y = 0; y <= 2 * filter.radius_y; y++)
#pragma unroll 3
            for (int x = 0; x <= 2 * filter.radius_x; x++)
                visit(
                    flip_negative<T>(reinterpret_cast<const Stored *>(corner)[y * pitch + x * filter.input.channels]));
    };
    auto value_of = [](Key key) {
        Stored bits = flip_negative<T>(key);
        T value;
        memcpy(&value, &bits, sizeof value);
        return value;
    };
    Key low = flip_negative<T>(*reinterpret_cast<const Stored *>(corner)), high = low;
    each_key([&](Key key) {
        low = min(low, key);
        high = max(high, key);
    });
    if constexpr (IS_FLOAT<T>)
        if (isnan(value_of(low)) || isnan(value_of(high)))
            return NAN;
    while (low < high) {
        Key middle = (low >> 1) + (high >> 1) + (low & high & 1), under = low, over = high;
        int count = 0;
        each_key([&](Key key) {
            count += key <= middle;
            under = key <= middle ? max(under, key) : under;
            over = key <= middle ? over : min(over, key);
        });
        bool is_under = count > filter_cells(&filter) / 2;
        high = is_under ? under : high;
        low = is_under ? low : over;
    }
    return value_of(low);
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    search_tile(const __grid_constant__ Filter filter, FilterTiles tiles, TileMargins margins)
{
    const T *corner = margins.load<T>(filter, tiles);
    FilterTile tile = tiles.tile();
    const View &output = filter.output;
    int x = threadIdx.x % WIDTH, rows = least(output.rect.row + output.rect.rows - tile.top, ROWS);
    for (int y = threadIdx.x / WIDTH; y < rows && tile.first + x < view_samples(&output); y += THREADS / WIDTH)
        reinterpret_cast<T *>(view_row(&output, tile.frame, tile.top + y - output.rect.row))[tile.first + x] =
            search_window(filter, corner + y * margins.pitch + x, margins.pitch);
}

} // namespace

bool filter_median(Device *device, const Filter &filter)
{
    TileMargins margins(filter, ROWS, WIDTH);
    if (margins.bytes > cuda_of(device).shared_bytes)
        return false;
    with_type(filter.input.type, [&](auto element) {
        using T = decltype(element);
        FilterTiles tiles(filter, ROWS, WIDTH);
        if (filter_is_3x3(&filter))
            launch_columns(device, filter, Window3x3<Median3Rule<T>>{});
        else if (filter.radius_y == 2 && filter.radius_x == 2)
            launch_columns(device, filter, Median5Window<T>{});
        else
            launch(device, search_tile<T>, tiles.count, THREADS, int(margins.bytes), filter, tiles, margins);
    });
    return true;
}
