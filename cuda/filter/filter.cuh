// What the filter kernels share: tiles of the input in shared memory, with the boundary applied as they are loaded.
#pragma once

#include "async.cuh"

void filter_3x3(Device *device, const Filter &filter);
// These two see to `keep` and the source themselves.
void filter_fused_stencil(Device *device, const Filter &filter);
void filter_fused_mean(Device *device, const Filter &filter);
void filter_down(Device *device, const Filter &filter);
void filter_extreme(Device *device, const Filter &filter);
void filter_separable(Device *device, const Filter &filter);
int64_t filter_separable_scratch(const Filter &filter);
bool filter_separable_omits(const Filter &filter);
// These return false, and do nothing, if the window does not suit them or is too large for shared memory.
bool filter_3x3x3(Device *device, const Filter &filter);
bool filter_stencil(Device *device, const Filter &filter);
bool filter_dense(Device *device, const Filter &filter);
bool filter_median(Device *device, const Filter &filter);
bool filter_few(Device *device, const Filter &filter);
bool filter_sliding(Device *device, const Filter &filter);
int64_t filter_sliding_scratch(const Filter &filter);

template <class T, int N> __device__ inline void take_summands(const Filter &filter, T (&values)[N])
{
    if (IS_FLOAT<T> && filter.summand != SUM_VALUES)
#pragma unroll
        for (T &value : values)
            value = SUMMAND_OF(filter.summand, value);
}

// Element `i` of a row of the input, which may lie beyond its ends.
template <class T> __device__ inline T sample_at(const Filter &filter, const T *row, int64_t i)
{
    int channels = filter.input.channels;
    if (uint64_t(i) < uint64_t(view_samples(&filter.input)))
        return row[i];
    // Counted from the nearer end, the distance fits 32 bits, which divide much faster.
    int64_t end = i < 0 ? 0 : filter.input.rect.columns;
    int beyond = int(i - end * channels), pixels = (beyond - (beyond < 0 ? channels - 1 : 0)) / channels;
    int64_t column = boundary_index(filter.x.boundary, end + pixels, filter.input.rect.columns);
    return column < 0 ? T(filter.fill) : row[column * channels + beyond - pixels * channels];
}

// Where a block's tile of the output lies. Rows are global; elements count from the start of a row.
struct FilterTile {
    int64_t frame, top, first;
};

// Tiles of `rows` x `samples`, the first of which starts at the global row `origin`.
struct FilterTiles {
    int64_t origin, count;
    int rows, samples;
    unsigned across, down;

    FilterTiles(const Filter &filter, int rows, int samples, int row_alignment = 1)
        : origin(filter.output.rect.row - filter.output.rect.row % row_alignment), rows(rows), samples(samples),
          across(divide_up(view_samples(&filter.output), samples)),
          down(divide_up(filter.output.rect.row + filter.output.rect.rows - origin, rows))
    {
        count = int64_t(across) * down * filter.output.rect.frames;
    }

    __device__ FilterTile tile() const
    {
        unsigned line = blockIdx.x / across, frame = line / down;
        return {frame, origin + int64_t(line - frame * down) * rows, int64_t(blockIdx.x - line * across) * samples};
    }
};

// Fills `rows` x `pitch` elements from the global row `top` and the element `first` on. `first` and `pitch` are whole
// vectors. All threads call this, and it ends with a barrier.
template <class T>
__device__ inline void load_tile(T *tile, const Filter &filter, int64_t frame, int64_t top, int rows, int64_t first,
                                 int pitch)
{
    constexpr int V = VECTOR<T>;
    const View &input = filter.input;
    int across = pitch / V;
    int64_t samples = view_samples(&input);
    bool aligned = view_is_aligned(&input);
    if (aligned && top >= input.rect.row && top + rows <= input.rect.row + input.rect.rows && first >= 0 &&
        first + pitch <= samples) {
        const char *corner = view_row(&input, frame, top - input.rect.row) + first * sizeof(T);
        for (unsigned i = threadIdx.x; i < rows * across; i += blockDim.x)
            async_copy<16>(tile + i * V, corner + i / across * input.pitch + i % across * 16);
    } else {
        // Whole vectors go as they are. The few elements to their left and right are then shared out one by one.
        int needed = least(pitch, samples + window_after(filter.x) * input.channels - first);
        int begin = aligned ? clamp(-first, 0, needed) : 0,
            end = aligned ? greatest(least(samples - first, pitch) / V * V, begin) : 0;
        int vectors = (end - begin) / V, loose = needed - (end - begin);
        for (unsigned i = threadIdx.x; i < rows * vectors; i += blockDim.x) {
            int64_t row = filter_input_row(&filter, top + i / vectors);
            int x = begin + i % vectors * V;
            T *to = tile + i / vectors * pitch + x;
            if (row >= 0)
                async_copy<16>(to, view_row(&input, frame, row) + (first + x) * sizeof(T));
            else
                for (int j = 0; j < V; j++)
                    to[j] = T(filter.fill);
        }
        for (unsigned i = threadIdx.x; i < rows * loose; i += blockDim.x) {
            int64_t row = filter_input_row(&filter, top + i / loose);
            int x = i % loose;
            x += x < begin ? 0 : end - begin;
            if (first + x >= -filter.x.before * input.channels)
                tile[i / loose * pitch + x] =
                    row < 0 ? T(filter.fill)
                            : sample_at(filter, reinterpret_cast<const T *>(view_row(&input, frame, row)), first + x);
        }
    }
    async_wait();
    __syncthreads();
    if (IS_FLOAT<T> && filter.summand != SUM_VALUES) {
        for (unsigned i = threadIdx.x; i < rows * across; i += blockDim.x) {
            Vector<T> vector = reinterpret_cast<Vector<T> *>(tile)[i];
            take_summands(filter, vector.at);
            reinterpret_cast<Vector<T> *>(tile)[i] = vector;
        }
        __syncthreads();
    }
}

// A tile of `rows` x `samples` with room for a window of any size around each element.
struct TileMargins {
    int margin, pitch;
    int64_t bytes;

    TileMargins(const Filter &filter, int rows, int samples)
        : margin(round_up(window_radius(filter.x) * filter.input.channels, 16 / type_size(filter.input.type))),
          pitch(samples + 2 * margin), bytes((rows + filter.y.side - 1) * int64_t(pitch) * type_size(filter.input.type))
    {
    }

    // Loads the block's tile, and returns the first element of its first window.
    template <class T> __device__ const T *load(const Filter &filter, const FilterTiles &tiles) const
    {
        FilterTile tile = tiles.tile();
        load_tile(shared_memory<T>(), filter, tile.frame, tile.top - filter.y.before, tiles.rows + filter.y.side - 1,
                  tile.first - margin, pitch);
        return shared_memory<T>() + margin - filter.x.before * filter.input.channels;
    }
};

// The narrower float type that holds every value of T.
template <class T> using FloatOf = std::conditional_t<sizeof(T) < 4 || std::is_same<T, float>::value, float, double>;

template <class Real> __device__ inline Real mean_of(Real sum, Real cells, Real reciprocal)
{
    if constexpr (sizeof(Real) == 4)
        return mean_of_floats(sum, cells, reciprocal);
    else
        return mean_of_doubles(sum, cells, reciprocal);
}

// The type in which elements are summed: exact for integers.
template <class T>
using SumOf = std::conditional_t<IS_FLOAT<T>, T, std::conditional_t<sizeof(T) == 1, uint32_t, int64_t>>;

// From a window's sum to its mean.
template <class T> struct Averager {
    MeanDivider divider;
    uint32_t reciprocal;
    FloatOf<T> cells, share;

    explicit Averager(const Filter &filter)
        : divider(mean_divider(&filter)), reciprocal(UINT32_MAX / divider.cells), cells(filter.divisor),
          share(1 / cells)
    {
    }

    __device__ T operator()(SumOf<T> sum) const
    {
        if constexpr (IS_FLOAT<T>) {
            return mean_of(sum, cells, share);
        } else if constexpr (sizeof(T) == 1) {
            uint32_t biased = sum + (uint32_t(divider.bias) & INT32_MAX);
            return mean_correct(&divider, biased, __umulhi(biased, reciprocal));
        } else {
            return mean_divide(&divider, sum);
        }
    }
};
