// Separable filters: down the columns, then across. A window that fits does both within one tile of shared memory.
// A larger one takes two passes through global memory, each of which works downwards and stores its result transposed.
#pragma once

#include "filter/lines.cuh"

constexpr int TILE_THREADS = 256, LONGEST_TILED_SIDE = 41;

// The shared memory of a tile: the input, whose room the output takes over, and the sums between the two halves.
// Where NaN is omitted, the sums of the numbers wait after those for the sums of their shares.
template <class Line> struct TileShape {
    using T = typename Line::T;
    using Sum = typename Line::Sum;
    int rows, columns;               // of the output, in pixels: whole units
    int pitch, mid_pitch, out_pitch; // the last two are odd, so that threads on different rows use different banks
    int mid_at, numbers_at, bytes;

    TileShape(const Filter &filter, int most_rows, int most_samples)
    {
        int channels = filter.input.channels, unit_y = Line::unit(filter.y.side, true),
            unit_x = Line::unit(filter.x.side, true);
        rows = unit_y * greatest(1, most_rows / unit_y);
        columns = unit_x * greatest(1, least(most_samples / channels - (filter.x.side - 1),
                                             round_up(filter.input.rect.columns, unit_x)) /
                                           unit_x);
        int samples = (columns + filter.x.side - 1) * channels;
        pitch = round_up(samples + VECTOR<T> - 1, VECTOR<T>);
        mid_pitch = samples | 1;
        out_pitch = columns * channels | 1;
        mid_at = round_up(greatest((rows + filter.y.side - 1) * pitch * sizeof(T), rows * out_pitch * sizeof(Sum)), 16);
        numbers_at = mid_at + rows * mid_pitch * sizeof(Sum);
        bytes = numbers_at + (filter.omits_nan ? rows * out_pitch * sizeof(Sum) : 0);
    }
};

// An element that reads as its summand.
template <class T, Summand SUMMAND> struct Summed {
    T value;

    __device__ operator T() const
    {
        return SUMMAND_OF(SUMMAND, value);
    }
};

template <class Line, bool OMITS = false>
__global__ void __launch_bounds__(TILE_THREADS) separable_tile(const __grid_constant__ Filter filter, FilterTiles tiles,
                                                               TileShape<Line> shape, const __grid_constant__ Line line)
{
    using T = typename Line::T;
    using Sum = typename Line::Sum;
    const View &output = filter.output;
    int channels = output.channels, side_y = filter.y.side, side_x = filter.x.side;
    int unit_y = Line::unit(side_y, true), unit_x = Line::unit(side_x, true);
    FilterTile tile = tiles.tile();
    int64_t first = tile.first - filter.x.before * channels, samples = view_samples(&output);
    int skew = first & (VECTOR<T> - 1), width = (shape.columns + side_x - 1) * channels;
    T *loaded = shared_memory<T>();
    Sum *mid = reinterpret_cast<Sum *>(shared_memory<char>() + shape.mid_at), *done = shared_memory<Sum>();
    load_tile(loaded, filter, tile.frame, tile.top - filter.y.before, shape.rows + side_y - 1, first - skew,
              shape.pitch);

    auto both_halves = [&](const auto *input, Sum column_fill, Sum *result) {
        for (unsigned i = threadIdx.x; i < width * (shape.rows / unit_y); i += TILE_THREADS) {
            int x = i % width, y = i / width * unit_y;
            Sum *out = mid + y * shape.mid_pitch + x;
            if (filter.x.boundary == BOUNDARY_CONSTANT && uint64_t(first + x) >= uint64_t(samples))
                for (int j = 0; j < unit_y; j++)
                    out[j * shape.mid_pitch] = column_fill;
            else
                line.in_tile(0, side_y, input + y * shape.pitch + skew + x, shape.pitch, out, shape.mid_pitch);
        }
        __syncthreads();
        for (unsigned i = threadIdx.x; i < shape.rows * (shape.columns / unit_x) * channels; i += TILE_THREADS) {
            unsigned y = i % shape.rows, rest = i / shape.rows,
                     x = rest / channels * unit_x * channels + rest % channels;
            line.in_tile(1, side_x, mid + y * shape.mid_pitch + x, channels, result + y * shape.out_pitch + x,
                         channels);
        }
        __syncthreads();
    };
    Sum *numbers = reinterpret_cast<Sum *>(shared_memory<char>() + shape.numbers_at),
        fill = Sum(filter_column_fill(&filter));
    if constexpr (OMITS) {
        bool omits_fill = isnan(filter.fill);
        both_halves(reinterpret_cast<const Summed<T, SUM_NUMBERS> *>(loaded), omits_fill ? 0 : fill, numbers);
        both_halves(reinterpret_cast<const Summed<T, SUM_SHARES> *>(loaded),
                    omits_fill                   ? 0
                    : filter.kind == FILTER_MEAN ? side_y
                                                 : 1,
                    done);
    } else {
        both_halves(loaded, fill, done);
    }
    int count = least(shape.columns * channels, samples - tile.first),
        end = least(shape.rows, output.rect.row + output.rect.rows - tile.top);
    for (int y = greatest(output.rect.row - tile.top, 0) + threadIdx.x / 32; y < end; y += TILE_THREADS / 32) {
        char *row = view_row(&output, tile.frame, tile.top + y - output.rect.row);
        if constexpr (std::is_same_v<Line, WeightedLine<Sum>> && !OMITS)
            if (output.type != TYPE_OF<T>) {
#pragma unroll 4
                for (int x = threadIdx.x % 32; x < count; x += 32)
                    store_sum(row, output.type, tile.first + x, done[y * shape.out_pitch + x]);
                continue;
            }
        T *out = reinterpret_cast<T *>(row) + tile.first;
#pragma unroll 4
        for (int x = threadIdx.x % 32; x < count; x += 32)
            out[x] = OMITS ? T(numbers[y * shape.out_pitch + x] / done[y * shape.out_pitch + x])
                           : line.finish(done[y * shape.out_pitch + x]);
    }
}

// One of the two passes. A warp takes whole pixels of a row, and one unit of output rows.
struct Pass {
    Filter filter; // its vertical half counts; the output's rectangle says which rows are wanted
    View to;       // those rows as columns
    FilterTiles tiles;
    void *notes;
};

constexpr int PASS_WARPS = 4;

template <class Line, int AXIS>
__global__ void __launch_bounds__(32 * PASS_WARPS)
    separable_pass(const __grid_constant__ Pass pass, const __grid_constant__ Line line)
{
    using Sum = typename Line::Sum;
    using In = std::conditional_t<AXIS == 0, typename Line::T, Sum>;
    using Out = std::conditional_t<AXIS == 0, Sum, typename Line::T>;
    __shared__ Out turned[PASS_WARPS][32 * (CHUNK + 1)];
    const Filter &filter = pass.filter;
    const View &input = filter.input;
    const Rect &wanted = filter.output.rect;
    int channels = input.channels, lanes = pass.tiles.samples / PASS_WARPS, warp = threadIdx.x / 32,
        lane = threadIdx.x % 32;
    int side = filter.y.side, run = CHUNK * channels;
    FilterTile tile = pass.tiles.tile();
    int64_t first_sample = tile.first + warp * lanes, first_pixel = first_sample / channels;
    lanes = least(lanes, view_samples(&input) - first_sample);
    if (lanes <= 0)
        return;
    const char *column = view_row(&input, tile.frame, 0) + (first_sample + min(lane, lanes - 1)) * sizeof(In);
    Out *mine = turned[warp] + lane / channels * (run + 1) + lane % channels;
    unsigned inverse = 65536 / run + 1;

    auto load = [&](Sum(&values)[CHUNK], int first, int from, int to, Sum pad) {
        int64_t y = tile.top - filter.y.before + first;
        if (y >= input.rect.row && y + CHUNK <= input.rect.row + input.rect.rows) {
            const char *at = column + (y - input.rect.row) * input.pitch;
#pragma unroll
            for (int i = 0; i < CHUNK; i++, at += input.pitch)
                values[i] = Sum(*reinterpret_cast<const In *>(at));
        } else {
            int64_t own_row = filter_input_row(&filter, y + lane % CHUNK);
#pragma unroll
            for (int i = 0; i < CHUNK; i++) {
                int64_t row = __shfl_sync(~0u, own_row, i);
                values[i] = row < 0 ? Sum(filter.fill) : Sum(*reinterpret_cast<const In *>(column + row * input.pitch));
            }
        }
        if (AXIS == 0)
            take_summands(filter, values);
        if (from > 0 || to < CHUNK)
#pragma unroll
            for (int i = 0; i < CHUNK; i++)
                values[i] = i >= from && i < to ? values[i] : pad;
    };
    auto emit = [&](const Sum(&values)[CHUNK], int first, int count) {
        __syncwarp();
#pragma unroll
        for (int i = 0; i < CHUNK; i++)
            if (lane < lanes) {
                if constexpr (AXIS == 0)
                    mine[i * channels] = values[i];
                else
                    mine[i * channels] = line.finish(values[i]);
            }
        __syncwarp();
        int64_t offset = (tile.top + first - wanted.row) * channels;
        char *corner = view_row(&pass.to, tile.frame, first_pixel) + offset * int64_t(sizeof(Out));
        int from = clamp(greatest(-offset, -first * channels), 0, run), to = count * channels;
        if (channels == 1 && lanes == 32) { // the common case, without divisions
            char *at = corner + lane / CHUNK * pass.to.pitch + lane % CHUNK * sizeof(Out);
            if (lane % CHUNK >= from && lane % CHUNK < to)
#pragma unroll
                for (int pixel = 0; pixel < 32; pixel += 32 / CHUNK, at += 32 / CHUNK * pass.to.pitch)
                    *reinterpret_cast<Out *>(at) = turned[warp][(pixel + lane / CHUNK) * (CHUNK + 1) + lane % CHUNK];
            return;
        }
#pragma unroll 4
        for (unsigned i = lane; i < lanes * CHUNK; i += 32) {
            int pixel = i * inverse >> 16, x = i - pixel * run;
            if (x >= from && x < to)
                reinterpret_cast<Out *>(corner + pixel * pass.to.pitch)[x] = turned[warp][i + pixel];
        }
    };
    Sum *notes =
        static_cast<Sum *>(pass.notes) + (int64_t(blockIdx.x) * PASS_WARPS + warp) * Line::notes(side) * 32 + lane;
    line.in_chunks(AXIS, side, (tile.top - wanted.row) & (CHUNK - 1), greatest(wanted.row - tile.top, 0),
                   least(pass.tiles.rows, wanted.row + wanted.rows - tile.top), notes, load, emit);
}

template <class Line> struct Separable {
    using Sum = typename Line::Sum;

    // Every GPU allows this much shared memory, so the device memory needed does not depend on the GPU.
    static constexpr int MOST_BYTES = 64 * 1024;
    static constexpr bool CAN_OMIT = IS_FLOAT<typename Line::T> && !std::is_base_of_v<Choosing<typename Line::T>, Line>;

    // The first of these that fits. A row of a tile is as many elements as the block has threads, or half that.
    static TileShape<Line> tile_shape(const Filter &filter)
    {
        for (int rows : {32, 16})
            if (TileShape<Line> shape(filter, rows, TILE_THREADS); shape.bytes <= MOST_BYTES)
                return shape;
        return TileShape<Line>(filter, 16, TILE_THREADS / 2);
    }

    static bool fits_tile(const Filter &filter)
    {
        return greatest(filter.y.side, filter.x.side) <= LONGEST_TILED_SIDE && tile_shape(filter).bytes <= MOST_BYTES;
    }

    static FilterTiles pass_tiles(const Filter &filter)
    {
        int side = filter.y.side;
        return FilterTiles(filter, Line::unit(side, false), PASS_WARPS * (32 - 32 % filter.input.channels),
                           Line::alignment(side));
    }

    static View between(const Filter &filter)
    {
        Rect rect = rect_transposed(filter.output.rect);
        rect.column = 0;
        View view =
            view_padded(filter.scratch, sizeof(Sum) == 4 ? TYPE_FLOAT32 : TYPE_FLOAT64, filter.input.channels, rect);
        // An odd number of cache lines spreads a column over all of the memory's channels.
        view.pitch = view.pitch < 1024 ? view.pitch : round_up(view.pitch, 128) | 128;
        view.frame_stride = view.pitch * rect.rows;
        return view;
    }

    static Filter second_half(const Filter &filter)
    {
        Filter second = filter;
        second.input = second.output = between(filter);
        second.height = filter.input.rect.columns;
        second.y = filter.x;
        second.fill = filter_column_fill(&filter);
        return second;
    }

    static int64_t between_bytes(const Filter &filter)
    {
        View view = between(filter);
        return round_up(view.frame_stride * view.rect.frames, 256);
    }

    static int64_t unrounded_bytes(const Filter &filter)
    {
        return filter.output.type == filter.input.type
                   ? 0
                   : view_padded_bytes(filter.input.type, filter.input.channels, filter.output.rect);
    }

    static int64_t scratch(const Filter &filter)
    {
        if (fits_tile(filter))
            return 0;
        int64_t notes = 0;
        for (const Filter &half : {filter, second_half(filter)}) {
            FilterTiles tiles = pass_tiles(half);
            int64_t count =
                tiles.count / tiles.down * (tiles.down + 1); // rows that start within a unit may span one more
            notes = greatest(notes, count * Line::notes(half.y.side));
        }
        return between_bytes(filter) + unrounded_bytes(filter) + notes * PASS_WARPS * 32 * sizeof(Sum);
    }

    static void run(Device *device, const Filter &filter)
    {
        Line line(filter);
        if (fits_tile(filter)) {
            TileShape<Line> shape = tile_shape(filter);
            FilterTiles tiles(filter, shape.rows, shape.columns * filter.input.channels,
                              Line::alignment(filter.y.side));
            auto kernel = filter.omits_nan ? separable_tile<Line, CAN_OMIT> : separable_tile<Line>;
            return launch(device, kernel, tiles.count, TILE_THREADS, shape.bytes, filter, tiles, shape, line);
        }
        char *unrounded = static_cast<char *>(filter.scratch) + between_bytes(filter),
             *notes = unrounded + unrounded_bytes(filter);
        View sums = notes == unrounded
                        ? filter.output
                        : view_padded(unrounded, filter.input.type, filter.input.channels, filter.output.rect);
        Filter second = second_half(filter);
        Pass down = {filter, second.input, pass_tiles(filter), notes},
             across = {second, sums, pass_tiles(second), notes};
        launch(device, separable_pass<Line, 0>, down.tiles.count, 32 * PASS_WARPS, 0, down, line);
        launch(device, separable_pass<Line, 1>, across.tiles.count, 32 * PASS_WARPS, 0, across, line);
        if (notes != unrounded)
            cuda_convert(device, &filter.output, &sums, nullptr);
    }
};
