// Separable filters: down the columns, then across. A window that fits does both within one tile of shared memory.
// A larger one takes two passes through global memory, each of which works downwards and stores its result transposed.
#pragma once

#include "filter/lines.cuh"

constexpr int TILE_THREADS = 256, LONGEST_TILED_SIDE = 41;

// The shared memory of a tile: the input, whose room the output takes over, and the sums between the two halves.
template <class Line> struct TileShape {
    using T = typename Line::T;
    using Sum = typename Line::Sum;
    int rows, columns;               // of the output, in pixels: whole units
    int pitch, mid_pitch, out_pitch; // the last two are odd, so that threads on different rows use different banks
    int mid_at, bytes;

    TileShape(const Filter &filter, int most_rows, int most_samples)
    {
        int channels = filter.input.channels, unit_y = Line::unit(2 * filter.radius_y + 1, true),
            unit_x = Line::unit(2 * filter.radius_x + 1, true);
        rows = unit_y * greatest(1, most_rows / unit_y);
        columns = unit_x * greatest(1, least(most_samples / channels - 2 * filter.radius_x,
                                             round_up(filter.input.rect.columns, unit_x)) /
                                           unit_x);
        int samples = (columns + 2 * filter.radius_x) * channels;
        pitch = round_up(samples + VECTOR<T> - 1, VECTOR<T>);
        mid_pitch = samples | 1;
        out_pitch = columns * channels | 1;
        mid_at =
            round_up(greatest((rows + 2 * filter.radius_y) * pitch * sizeof(T), rows * out_pitch * sizeof(Sum)), 16);
        bytes = mid_at + rows * mid_pitch * sizeof(Sum);
    }
};

template <class Line>
__global__ void __launch_bounds__(TILE_THREADS) separable_tile(const __grid_constant__ Filter filter, FilterTiles tiles,
                                                               TileShape<Line> shape, const __grid_constant__ Line line)
{
    using T = typename Line::T;
    using Sum = typename Line::Sum;
    const View &output = filter.output;
    int channels = output.channels, side_y = 2 * filter.radius_y + 1, side_x = 2 * filter.radius_x + 1;
    int unit_y = Line::unit(side_y, true), unit_x = Line::unit(side_x, true);
    FilterTile tile = tiles.tile();
    int64_t first = tile.first - filter.radius_x * channels, samples = view_samples(&output);
    int skew = first & (VECTOR<T> - 1), width = (shape.columns + side_x - 1) * channels;
    T *loaded = shared_memory<T>();
    Sum *mid = reinterpret_cast<Sum *>(shared_memory<char>() + shape.mid_at), *done = shared_memory<Sum>();
    load_tile(loaded, filter, tile.frame, tile.top - filter.radius_y, shape.rows + side_y - 1, first - skew,
              shape.pitch);

    for (unsigned i = threadIdx.x; i < width * (shape.rows / unit_y); i += TILE_THREADS) {
        int x = i % width, y = i / width * unit_y;
        Sum *out = mid + y * shape.mid_pitch + x;
        if (filter.boundary_x == BOUNDARY_CONSTANT && uint64_t(first + x) >= uint64_t(samples))
            for (int j = 0; j < unit_y; j++)
                out[j * shape.mid_pitch] = Sum(filter_column_fill(&filter));
        else
            line.in_tile(0, side_y, loaded + y * shape.pitch + skew + x, shape.pitch, out, shape.mid_pitch);
    }
    __syncthreads();
    for (unsigned i = threadIdx.x; i < shape.rows * (shape.columns / unit_x) * channels; i += TILE_THREADS) {
        unsigned y = i % shape.rows, rest = i / shape.rows, x = rest / channels * unit_x * channels + rest % channels;
        line.in_tile(1, side_x, mid + y * shape.mid_pitch + x, channels, done + y * shape.out_pitch + x, channels);
    }
    __syncthreads();
    int count = least(shape.columns * channels, samples - tile.first),
        end = least(shape.rows, output.rect.row + output.rect.rows - tile.top);
    for (int y = greatest(output.rect.row - tile.top, 0) + threadIdx.x / 32; y < end; y += TILE_THREADS / 32) {
        T *out = reinterpret_cast<T *>(view_row(&output, tile.frame, tile.top + y - output.rect.row)) + tile.first;
#pragma unroll 4
        for (int x = threadIdx.x % 32; x < count; x += 32)
            out[x] = line.finish(done[y * shape.out_pitch + x]);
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
    int side = 2 * filter.radius_y + 1, run = CHUNK * channels;
    FilterTile tile = pass.tiles.tile();
    int64_t first_sample = tile.first + warp * lanes, first_pixel = first_sample / channels;
    lanes = least(lanes, view_samples(&input) - first_sample);
    if (lanes <= 0)
        return;
    const char *column = view_row(&input, tile.frame, 0) + (first_sample + min(lane, lanes - 1)) * sizeof(In);
    Out *mine = turned[warp] + lane / channels * (run + 1) + lane % channels;
    unsigned inverse = 65536 / run + 1;

    auto load = [&](Sum(&values)[CHUNK], int first, int from, int to, Sum pad) {
        int64_t y = tile.top - filter.radius_y + first;
        if (y >= input.rect.row && y + CHUNK <= input.rect.row + input.rect.rows) {
            const char *at = column + (y - input.rect.row) * input.pitch;
#pragma unroll
            for (int i = 0; i < CHUNK; i++, at += input.pitch)
                values[i] = Sum(*reinterpret_cast<const In *>(at));
            if (from > 0 || to < CHUNK)
#pragma unroll
                for (int i = 0; i < CHUNK; i++)
                    values[i] = i >= from && i < to ? values[i] : pad;
            return;
        }
        int64_t own_row = filter_input_row(&filter, y + lane % CHUNK);
#pragma unroll
        for (int i = 0; i < CHUNK; i++) {
            int64_t row = __shfl_sync(~0u, own_row, i);
            values[i] = i < from || i >= to ? pad
                        : row < 0           ? Sum(filter.fill)
                                            : Sum(*reinterpret_cast<const In *>(column + row * input.pitch));
        }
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
        return 2 * greatest(filter.radius_y, filter.radius_x) < LONGEST_TILED_SIDE &&
               tile_shape(filter).bytes <= MOST_BYTES;
    }

    static FilterTiles pass_tiles(const Filter &filter)
    {
        int side = 2 * filter.radius_y + 1;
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
        second.radius_y = filter.radius_x;
        second.boundary_y = filter.boundary_x;
        second.fill = filter_column_fill(&filter);
        return second;
    }

    static int64_t between_bytes(const Filter &filter)
    {
        View view = between(filter);
        return round_up(view.frame_stride * view.rect.frames, 256);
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
            notes = greatest(notes, count * Line::notes(2 * half.radius_y + 1));
        }
        return between_bytes(filter) + notes * PASS_WARPS * 32 * sizeof(Sum);
    }

    static void run(Device *device, const Filter &filter)
    {
        Line line(filter);
        if (fits_tile(filter)) {
            TileShape<Line> shape = tile_shape(filter);
            FilterTiles tiles(filter, shape.rows, shape.columns * filter.input.channels,
                              Line::alignment(2 * filter.radius_y + 1));
            return launch(device, separable_tile<Line>, tiles.count, TILE_THREADS, shape.bytes, filter, tiles, shape,
                          line);
        }
        void *notes = static_cast<char *>(filter.scratch) + between_bytes(filter);
        Filter second = second_half(filter);
        Pass down = {filter, second.input, pass_tiles(filter), notes},
             across = {second, filter.output, pass_tiles(second), notes};
        launch(device, separable_pass<Line, 0>, down.tiles.count, 32 * PASS_WARPS, 0, down, line);
        launch(device, separable_pass<Line, 1>, across.tiles.count, 32 * PASS_WARPS, 0, across, line);
    }
};
