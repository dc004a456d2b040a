// Windows of 3 x 3 x 3. A thread walks through the frames, and keeps its work on those before in registers.
#include "each.cuh"
#include "filter/filter.cuh"
#include "filter/order.cuh"

extern "C" {
#include "kernels/filter_point.h"
}

namespace
{

constexpr int THREADS = 256, FRAMES_EACH = 32, AHEAD = 2;

// A Rule has T, a State, and next(state, cells, even), which takes a frame's nine cells and gives the result for the
// frame before. `even` alternates, and is a constant once the loop is unrolled.

// Bit 9 z + 3 y + x stands for a weight. Those in USED are not zero, those in TESTED may be, and the rest are.
constexpr int ARMS_MASK = 020252020, CENTRE_MASK = 020000, FULL_MASK = 0777777777;

template <class T_, int USED, int TESTED> struct StencilRule {
    using T = T_;
    struct State {
        T of_one, of_two; // sums over so many frames
    };
    T weights[27];

    explicit StencilRule(const Filter &filter)
    {
        for (int i = 0; i < 27; i++)
            weights[i] = T(filter.weights[i]);
    }

    __device__ T add_frame(int z, const T (&cells)[9], T sum) const
    {
#pragma unroll
        for (int i = 9 * z; i < 9 * z + 9; i++)
            if (TESTED >> i & 1 ? weights[i] != 0 : USED >> i & 1)
                sum = fma(weights[i], cells[i % 9], sum);
        return sum;
    }

    __device__ T next(State &state, const T (&cells)[9], bool) const
    {
        T sum = add_frame(2, cells, state.of_two);
        state = {add_frame(0, cells, 0), add_frame(1, cells, state.of_one)};
        return sum;
    }
};

template <class T_> struct SobelRule {
    using T = T_;
    struct State {
        Slopes before, own;
    };

    __device__ T next(State &state, const T (&cells)[9], bool) const
    {
        auto smooth = [&](int first, int step) {
            return fma(T(2), cells[first + step], cells[first] + cells[first + 2 * step]);
        };
        Slopes after = {smooth(2, 3) - smooth(0, 3), smooth(6, 1) - smooth(0, 1),
                        fma(T(2), smooth(3, 1), smooth(0, 1) + smooth(6, 1))};
        T length = T(sobel_of_volume(TYPE_OF<T>, state.before, state.own, after));
        state = {state.own, after};
        return length;
    }
};

// Each frame is sorted once, and two windows share the merge of two.
template <class T_> struct MedianRule {
    using T = T_;
    struct State {
        Sorted<Ordered<T>, 9> before, own;
        Sorted<Ordered<T>, 18> pair;
    };

    __device__ T next(State &state, const T (&cells)[9], bool even) const
    {
        auto after = sort<9>(cells, 1);
        if (even)
            state.pair = merge(state.own, after);
        T median = median_of(state.pair, even ? state.before : after);
        state.before = state.own;
        state.own = after;
        return median;
    }
};

// What a thread needs of one frame: V neighbouring elements in three rows, and one more at each end.
template <class T, int V> struct Patch {
    T at[3][V + 2];
};

template <class T, int V> struct alignas(V * sizeof(T)) Elements {
    T at[V];
};

// Where those lie in any frame. With V > 1, the array has one channel and aligned rows.
template <class T, int V> struct Column {
    int64_t rows[3]; // in bytes, to the first of the V; negative for fill
    int left, right; // in elements, from there
    bool has_left, has_right;
    int valid;

    __device__ Column(const Filter &filter, int64_t y, int64_t i)
    {
        const View &input = filter.input;
        int64_t x = V > 1 ? i : i / input.channels;
        valid = least(V, input.rect.columns - x);
        int64_t before = boundary_index(filter.x.boundary, x - 1, input.rect.columns);
        int64_t after = boundary_index(filter.x.boundary, x + valid, input.rect.columns);
        has_left = before >= 0;
        has_right = after >= 0;
        left = int((before - x) * input.channels);
        right = int((after - x) * input.channels);
#pragma unroll
        for (int n = 0; n < 3; n++) {
            int64_t row = filter_input_row(&filter, y + n - 1);
            rows[n] = row < 0 ? -1 : row * input.pitch + i * int(sizeof(T));
        }
    }

    // Brings the thread's own elements of a later frame into the cache, which takes no registers.
    __device__ void prefetch(const View &input, int64_t z) const
    {
        if (z < input.rect.frame + input.rect.frames)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(view_row(&input, z - input.rect.frame, 0) + rows[1]));
    }

    __device__ Patch<T, V> load(const Filter &filter, int64_t z) const
    {
        int64_t frame = filter_input_frame(&filter, z);
        const char *start = view_row(&filter.input, frame, 0);
        T fill = T(filter.fill);
        Patch<T, V> patch;
#pragma unroll
        for (int n = 0; n < 3; n++) {
            bool is_real = frame >= 0 && rows[n] >= 0;
            const T *first = reinterpret_cast<const T *>(start + rows[n]);
            Elements<T, V> own;
#pragma unroll
            for (T &element : own.at)
                element = fill;
            if (is_real)
                own = *reinterpret_cast<const Elements<T, V> *>(first);
            patch.at[n][0] = is_real && has_left ? first[left] : fill;
            patch.at[n][V + 1] = is_real && has_right ? first[right] : fill;
#pragma unroll
            for (int i = 0; i < V; i++)
                patch.at[n][i + 1] = own.at[i];
        }
        return patch;
    }
};

template <class Rule, int V>
__global__ void __launch_bounds__(THREADS, sizeof(typename Rule::T) < 8 ? 4 : 2)
    walk_frames(const __grid_constant__ Filter filter, FilterTiles tiles, const __grid_constant__ Rule rule)
{
    using T = typename Rule::T;
    const View &output = filter.output;
    FilterTile tile = tiles.tile();
    int64_t first = tile.frame * FRAMES_EACH, z = output.rect.frame + first, y = tile.top + threadIdx.y,
            i = tile.first + threadIdx.x * V;
    if (y >= output.rect.row + output.rect.rows || i >= view_samples(&output))
        return;
    int frames = least(FRAMES_EACH, output.rect.frames - first);
    Column<T, V> column(filter, y, i);
    char *out = view_row(&output, first, y - output.rect.row) + i * sizeof(T);
    typename Rule::State states[V] = {};
    column.prefetch(filter.input, z);
    auto take_frame = [&](int n, bool even) {
        if (n + AHEAD < frames)
            column.prefetch(filter.input, z + n + 1 + AHEAD);
        Patch<T, V> patch = column.load(filter, z + n + 1);
        Elements<T, V> made;
#pragma unroll
        for (int x = 0; x < V; x++) {
            T cells[9];
#pragma unroll
            for (int j = 0; j < 9; j++)
                cells[j] = j % 3 == 2 && x + 1 == column.valid ? patch.at[j / 3][V + 1] : patch.at[j / 3][x + j % 3];
            made.at[x] = rule.next(states[x], cells, even);
        }
        if (n < 0)
            return;
        if (IS_FLOAT<T> && filter.source.data) {
            const T *source =
                reinterpret_cast<const T *>(view_row(&filter.source, first + n, y - filter.source.rect.row));
            Elements<T, V> added = *reinterpret_cast<const Elements<T, V> *>(source + i);
#pragma unroll
            for (int x = 0; x < V; x++)
                made.at[x] += added.at[x];
        }
        *reinterpret_cast<Elements<T, V> *>(out) = made;
        out += output.frame_stride;
    };
#pragma unroll 1
    for (int n = -2; n < frames; n += 2) {
        take_frame(n, true);
        if (n + 1 < frames)
            take_frame(n + 1, false);
    }
}

template <int V = 1, class Rule> void run(Device *device, const Filter &filter, Rule rule)
{
    dim3 threads = Walk::shape_for(least(divide_up(view_samples(&filter.output), V), 32), THREADS);
    FilterTiles tiles(filter, threads.y, threads.x * V);
    int64_t blocks = int64_t(tiles.across) * tiles.down * divide_up(filter.output.rect.frames, FRAMES_EACH);
    launch(device, walk_frames<Rule, V>, blocks, threads, 0, filter, tiles, rule);
}

template <class Rule> void run_stencil(Device *device, const Filter &filter)
{
    bool in_vectors = filter.input.channels == 1 && view_is_aligned(&filter.input) && view_is_aligned(&filter.output) &&
                      view_is_aligned(&filter.source);
    if (in_vectors)
        run<VECTOR<typename Rule::T>>(device, filter, Rule(filter));
    else
        run(device, filter, Rule(filter));
}

} // namespace

bool filter_3x3x3(Device *device, const Filter &filter)
{
    if (view_samples(&filter.input) > INT32_MAX)
        return false;
    if (filter.kind == FILTER_PERCENTILE) {
        with_type(filter.input.type, [&](auto element) { run(device, filter, MedianRule<decltype(element)>()); });
        return true;
    }
    int mask = 0;
    for (int i = 0; i < 27; i++)
        mask |= (filter.weights[i] != 0) << i;
    with_float_type(filter.input.type, [&](auto element) {
        using T = decltype(element);
        if (filter.kind == FILTER_SOBEL)
            run(device, filter, SobelRule<T>());
        else if ((mask & ~CENTRE_MASK) == ARMS_MASK)
            run_stencil<StencilRule<T, ARMS_MASK, CENTRE_MASK>>(device, filter);
        else
            run_stencil<StencilRule<T, 0, FULL_MASK>>(device, filter);
    });
    return true;
}
