// Several iterations of a 3 x 3 filter in one pass over memory.
//
// Away from the array's edges, a warp walks down a strip of columns. For each iteration it holds two unfinished rows
// of sums in registers, and a row that one iteration finishes goes straight into the next. Whatever is left, the
// edges or all of a small array, goes through tiles in shared memory, which know every boundary.
//
// A Rule has the types T and Lane (what it computes in), ADDS_SOURCE, add_row(y, row, sum) and close(sum).
#pragma once
#include "filter/rules.cuh"

// Pixels of every frame of the output. Rows are global.
struct Area {
    int64_t top, bottom, left, right;
};

constexpr int FUSED_TILE_THREADS = 512, SMALLEST_TILE_PIXELS = 1024, TALLEST_STRIP = 600;

// The tiles of up to four areas.
struct PatchTiles {
    struct Part {
        Area area;
        int rows, columns;
        unsigned across, first; // tiles: in a row, and before this part
    } parts[4];
    int part_count = 0, capacity; // elements of a tile with its halo
    unsigned in_frame = 0;

    void add(const Filter &filter, Area area)
    {
        int64_t height = area.bottom - area.top, width = area.right - area.left;
        int pixels = capacity / filter.input.channels, halo = 2 * filter.steps;
        if (height <= 0 || width <= 0)
            return;
        int rows = least(height, pixels / (least(width + halo, int(sqrt(pixels)))) - halo);
        int columns = least(width, pixels / (rows + halo) - halo);
        parts[part_count++] = {area, rows, columns, unsigned(divide_up(width, columns)), in_frame};
        in_frame += divide_up(width, columns) * divide_up(height, rows);
    }
};

// What a cell of a tile does. One just beyond an edge works out the real cell that it stands for.
struct alignas(4) CellRole {
    uint16_t centre;
    uint8_t life; // the iterations for which its inputs are good
    bool copies;
};

template <class Rule>
__global__ void __launch_bounds__(FUSED_TILE_THREADS)
    iterate_tiles(const __grid_constant__ Filter filter, const __grid_constant__ PatchTiles tiles,
                  const __grid_constant__ Rule rule)
{
    using T = typename Rule::T;
    using Lane = typename Rule::Lane;
    unsigned frame = blockIdx.x / tiles.in_frame, index = blockIdx.x % tiles.in_frame;
    const PatchTiles::Part *part = tiles.parts + tiles.part_count - 1;
    while (part->first > index)
        part--;
    int steps = filter.steps, channels = filter.input.channels;
    int64_t top = part->area.top + int64_t((index - part->first) / part->across) * part->rows - steps;
    int64_t left = part->area.left + int64_t((index - part->first) % part->across) * part->columns - steps;
    int rows = least(part->rows, part->area.bottom - top - steps) + 2 * steps;
    int columns = least(part->columns, part->area.right - left - steps) + 2 * steps, pitch = columns * channels;

    Lane *old = shared_memory<Lane>(), *made = old + tiles.capacity, *source = made + tiles.capacity;
    CellRole *roles = reinterpret_cast<CellRole *>(source + tiles.capacity);
    for (unsigned i = threadIdx.x; i < rows * pitch; i += FUSED_TILE_THREADS) {
        int y = i / pitch, x = i % pitch / channels, channel = i % channels;
        int64_t width = filter.input.rect.columns, column = boundary_index(filter.x.boundary, left + x, width);
        int64_t row = filter_input_row(&filter, top + y), sample = column * channels + channel;
        bool is_fill = row < 0 || column < 0, wraps_y = filter.y.boundary == BOUNDARY_WRAP,
             wraps_x = filter.x.boundary == BOUNDARY_WRAP;
        old[i] = made[i] =
            is_fill ? T(filter.fill) : reinterpret_cast<const T *>(view_row(&filter.input, frame, row))[sample];
        if (Rule::ADDS_SOURCE && !is_fill)
            source[i] = static_cast<const T *>(filter_source_row(&filter, frame, top + y))[sample];
        bool matters = !is_fill && (wraps_y || (top + y >= -1 && top + y <= filter.height)) &&
                       (wraps_x || (left + x >= -1 && left + x <= width));
        y = wraps_y ? y : boundary_index(filter.y.boundary, top + y, filter.height) - top;
        x = wraps_x ? x : column - left;
        roles[i] = {uint16_t(y * pitch + x * channels + channel),
                    uint8_t(matters ? min(min(min(y, rows - 1 - y), min(x, columns - 1 - x)), steps) : 0),
                    filter_keeps(&filter, top + y, left + x)};
    }
    for (int done = 0; done < steps; done++) {
        __syncthreads();
        for (unsigned i = threadIdx.x; i < rows * pitch; i += FUSED_TILE_THREADS) {
            CellRole role = roles[i];
            if (role.life <= done || role.copies)
                continue;
            Lane sum = 0;
#pragma unroll
            for (int y = 0; y < 3; y++) {
                const Lane *at = old + role.centre + (y - 1) * pitch;
                sum = rule.add_row(y, {{at[-channels], at[0], at[channels]}}, sum);
            }
            made[i] = Rule::ADDS_SOURCE ? sum + source[i] : rule.close(sum);
        }
        Lane *swapped = old;
        old = made;
        made = swapped;
    }
    __syncthreads();
    unsigned samples = (columns - 2 * steps) * channels;
    for (unsigned i = threadIdx.x; i < (rows - 2 * steps) * samples; i += FUSED_TILE_THREADS) {
        int y = i / samples + steps, x = i % samples + steps * channels;
        reinterpret_cast<T *>(view_row(&filter.output, frame, top + y - filter.output.rect.row))[left * channels + x] =
            T(old[y * pitch + x]);
    }
}

// A thread holds EACH neighbouring elements of a row. The outer HALO of a warp's go bad as the iterations pass.
template <class Rule_, int CHANNELS_> struct Strip {
    using Rule = Rule_;
    static constexpr int CHANNELS = CHANNELS_, EACH = 32 / sizeof(typename Rule::Lane);
    static constexpr int BLOCKS = 8, AHEAD = CHANNELS == 1 ? 3 : 1; // a multiprocessor, and rows being fetched
    static constexpr int HALO = (MAX_FUSED * CHANNELS + EACH - 1) / EACH * EACH, OWNED = 32 * EACH - 2 * HALO;

    struct alignas(EACH * sizeof(typename Rule::T) < 16 ? EACH * sizeof(typename Rule::T) : 16) Run {
        typename Rule::T at[EACH];
    };
};

// The strips cover the rows [top, bottom), and the elements from HALO to `end`.
struct WarpStrips {
    int64_t top, bottom, end;
    unsigned across, down;
    int rows;
};

// Takes one row through all iterations. It comes back `steps` rows higher.
template <class S, class Lane, class Source>
__device__ inline void iterate_row(const typename S::Rule &rule, int steps, Lane (&row)[S::EACH],
                                   Lane (&begun)[MAX_FUSED][2][S::EACH], Source source_for)
{
    constexpr int C = S::CHANNELS, EACH = S::EACH;
#pragma unroll
    for (int step = 0; step < MAX_FUSED; step++) {
        typename S::Run added;
        if constexpr (S::Rule::ADDS_SOURCE)
            added = source_for(step);
        Lane wide[EACH + 2 * C];
#pragma unroll
        for (int i = 0; i < EACH + 2 * C; i++)
            wide[i] = i < C          ? __shfl_up_sync(~0u, row[EACH - C + i], 1)
                      : i < C + EACH ? row[i - C]
                                     : __shfl_down_sync(~0u, row[i - C - EACH], 1);
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            Triple<Lane> near = {{wide[i], wide[i + C], wide[i + 2 * C]}};
            row[i] = rule.close(rule.add_row(2, near, begun[step][1][i]));
            begun[step][1][i] = rule.add_row(1, near, begun[step][0][i]);
            begun[step][0][i] = rule.add_row(0, near, 0);
        }
        if constexpr (S::Rule::ADDS_SOURCE)
#pragma unroll
            for (int i = 0; i < EACH; i++)
                row[i] += added.at[i];

        if (step + 1 == steps)
            break;
    }
}

// A block is one warp.
template <class S>
__global__ void __launch_bounds__(32, S::BLOCKS)
    iterate_strips(const __grid_constant__ Filter filter, WarpStrips strips,
                   const __grid_constant__ typename S::Rule rule)
{
    using Rule = typename S::Rule;
    using Lane = typename Rule::Lane;
    using Run = typename S::Run;
    unsigned strip = blockIdx.x, line = strip / strips.across, frame = line / strips.down;
    int steps = filter.steps, offset = threadIdx.x * S::EACH;
    int64_t x = int64_t(strip % strips.across) * S::OWNED + offset,
            top = strips.top + int64_t(line % strips.down) * strips.rows;
    bool owns = offset >= S::HALO && offset < S::HALO + S::OWNED && x < strips.end;
    int64_t bytes = least(x, strips.end + S::HALO - S::EACH) * sizeof(typename Rule::T);
    int last = least(strips.rows, strips.bottom - top) + 2 * steps - 1; // of the rows read, counted from the first
    const char *in = view_row(&filter.input, frame, top - steps - filter.input.rect.row) + bytes;
    const char *source = view_row(&filter.source, frame, top - steps - filter.source.rect.row) + bytes;
    char *out = view_row(&filter.output, frame, top - 2 * steps - filter.output.rect.row) + bytes;

    Lane begun[MAX_FUSED][2][S::EACH] = {};
    Run ahead[S::AHEAD];
#pragma unroll
    for (int u = 0; u < S::AHEAD; u++)
        ahead[u] = *reinterpret_cast<const Run *>(in + min(u, last) * filter.input.pitch);
    for (int y = 0; y <= last;) {
#pragma unroll
        for (int u = 0; u < S::AHEAD; u++, y++, out += filter.output.pitch) {
            Lane row[S::EACH];
#pragma unroll
            for (int i = 0; i < S::EACH; i++)
                row[i] = ahead[u].at[i];
            ahead[u] = *reinterpret_cast<const Run *>(in + min(y + S::AHEAD, last) * filter.input.pitch);
            if constexpr (Rule::ADDS_SOURCE)
                asm volatile("prefetch.global.L1 [%0];" ::"l"(source + min(y + 2, last) * filter.source.pitch));
            iterate_row<S>(rule, steps, row, begun, [&](int step) {
                return *reinterpret_cast<const Run *>(source + min(max(y - step - 1, 0), last) * filter.source.pitch);
            });
            Run done;
#pragma unroll
            for (int i = 0; i < S::EACH; i++)
                done.at[i] = row[i];
            if (owns && y >= 2 * steps && y <= last)
                *reinterpret_cast<Run *>(out) = done;
        }
    }
}

// Returns the pixels that it covered, which may be none.
template <class S> Area run_strips(Device *device, const Filter &filter, const typename S::Rule &rule)
{
    const Rect &rect = filter.output.rect;
    WarpStrips strips = {greatest(rect.row, filter.steps), least(rect.row + rect.rows, filter.height - filter.steps),
                         view_samples(&filter.output) / S::EACH * S::EACH - S::HALO};
    int64_t rows = strips.bottom - strips.top, across = divide_up(greatest(strips.end - S::HALO, 0), S::OWNED);
    if (rows <= 0 || strips.end - S::HALO < S::OWNED / 4 || !view_is_aligned(&filter.input) ||
        !view_is_aligned(&filter.output) || !view_is_aligned(&filter.source))
        return {rect.row, rect.row, 0, 0};
    // WarpStrips all take as long, so they are cut to fill whole waves.
    int64_t wave = cuda_of(device).multiprocessors * S::BLOCKS, columns = across * rect.frames;
    int64_t down = greatest(round_up(columns * divide_up(rows, TALLEST_STRIP), wave) / columns, 1);
    strips.rows = greatest(divide_up(rows, down), MAX_FUSED);
    strips.across = across;
    strips.down = divide_up(rows, strips.rows);

    launch(device, iterate_strips<S>, columns * strips.down, 32, 0, filter, strips, rule);
    return {strips.top, strips.bottom, divide_up(S::HALO, S::CHANNELS), strips.end / S::CHANNELS};
}

// The tiles of what lies around `inner`.
inline PatchTiles tiles_around(const Filter &filter, Area inner, int capacity)
{
    const Rect &rect = filter.output.rect;
    PatchTiles tiles;
    tiles.capacity = capacity;
    tiles.add(filter, {rect.row, inner.top, 0, rect.columns});
    tiles.add(filter, {inner.top, inner.bottom, 0, inner.left});
    tiles.add(filter, {inner.top, inner.bottom, inner.right, rect.columns});
    tiles.add(filter, {inner.bottom, rect.row + rect.rows, 0, rect.columns});
    return tiles;
}

template <class Rule> void run_tiles(Device *device, const Filter &filter, const Rule &rule, Area inner)
{
    constexpr int CELL_BYTES = 3 * sizeof(typename Rule::Lane) + sizeof(CellRole);
    const Rect &rect = filter.output.rect;
    PatchTiles tiles = tiles_around(filter, inner, 64 * 1024 / CELL_BYTES);
    // A few large tiles leave most of the GPU idle, and take as long as many.
    while (tiles.capacity / 2 >= SMALLEST_TILE_PIXELS * filter.input.channels) {
        PatchTiles smaller = tiles_around(filter, inner, tiles.capacity / 2);
        if (smaller.in_frame * rect.frames > 2 * cuda_of(device).multiprocessors)
            break;
        tiles = smaller;
    }
    launch(device, iterate_tiles<Rule>, tiles.in_frame * rect.frames, FUSED_TILE_THREADS, tiles.capacity * CELL_BYTES,
           filter, tiles, rule);
}

template <class Rule> void run_fused(Device *device, const Filter &filter)
{
    Rule rule(filter);
    int channels = filter.input.channels;
    // Each strip kernel is slow to compile, and fields with a source seldom have channels.
    Area inner = {filter.output.rect.row, filter.output.rect.row, 0, 0};
    if (channels == 1)
        inner = run_strips<Strip<Rule, 1>>(device, filter, rule);
    else if constexpr (!Rule::ADDS_SOURCE)
        inner = (channels == 2   ? run_strips<Strip<Rule, 2>>
                 : channels == 3 ? run_strips<Strip<Rule, 3>>
                                 : run_strips<Strip<Rule, 4>>)(device, filter, rule);
    run_tiles(device, filter, rule, inner);
}
