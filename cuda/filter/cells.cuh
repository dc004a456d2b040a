// Tiles of one channel, for kernels whose windows may have any shape, and the keys that put their values in order.
#pragma once

#include "common.cuh"

// A global frame and row, a column and a channel.
struct Corner {
    int64_t z, y, x;
    int channel;

    // That of the window around this cell.
    __device__ Corner of_window(const Filter &filter) const
    {
        return {z - filter.z.before, y - filter.y.before, x - filter.x.before, channel};
    }
};

// The output, cut into tiles of one channel each.
struct CellTiles {
    int frames, rows, columns;
    unsigned across, down;
    int64_t count;

    CellTiles(const Filter &filter, int frames, int rows, int columns)
        : frames(frames), rows(rows), columns(columns), across(divide_up(filter.output.rect.columns, columns)),
          down(divide_up(filter.output.rect.rows, rows)),
          count(divide_up(filter.output.rect.frames, frames) * down * across * filter.output.channels)
    {
    }

    __device__ Corner corner(const View &output, unsigned index) const
    {
        unsigned place = index / output.channels, line = place / across, layer = line / down;
        return {output.rect.frame + int64_t(layer) * frames, output.rect.row + int64_t(line - layer * down) * rows,
                int64_t(place - line * across) * columns, int(index - place * output.channels)};
    }
};

// The output's element at a place in a tile, or null if that lies beyond it.
__device__ inline char *output_at(const View &output, Corner corner, int z, int y, int x)
{
    int64_t frame = corner.z + z - output.rect.frame, row = corner.y + y - output.rect.row;
    bool is_wanted = frame < output.rect.frames && row < output.rect.rows && corner.x + x < output.rect.columns;
    return is_wanted ? view_row(&output, frame, row) +
                           ((corner.x + x) * output.channels + corner.channel) * type_size(output.type)
                     : nullptr;
}

// The block calls put(line, x, value) for each cell of a box of the input. The lines run on through its frames.
template <class T, class Put>
__device__ inline void visit_cells(const Filter &filter, Corner first, int frames, int rows, int columns, Put put)
{
    constexpr int AT_ONCE = 4;
    const View &input = filter.input;
    const Rect &held = input.rect;
    unsigned count = frames * rows * columns;
    if (first.z >= held.frame && first.z + frames <= held.frame + held.frames && first.y >= held.row &&
        first.y + rows <= held.row + held.rows && first.x >= 0 && first.x + columns <= held.columns) {
        const char *start = view_row(&input, first.z - held.frame, first.y - held.row) +
                            (first.x * input.channels + first.channel) * sizeof(T);
        unsigned line = threadIdx.x / columns, x = threadIdx.x % columns;
        unsigned more_lines = blockDim.x / columns, more_columns = blockDim.x % columns;
        for (unsigned i = threadIdx.x; i < count; i += AT_ONCE * blockDim.x) {
            unsigned lines[AT_ONCE], xs[AT_ONCE];
            T values[AT_ONCE];
#pragma unroll
            for (int n = 0; n < AT_ONCE; n++) {
                unsigned z = frames > 1 ? line / rows : 0;
                if (i + n * blockDim.x < count)
                    values[n] = reinterpret_cast<const T *>(start + z * input.frame_stride +
                                                            (line - z * rows) * input.pitch)[x * input.channels];
                lines[n] = line;
                xs[n] = x;
                x += more_columns;
                line += more_lines + (x >= columns);
                x -= x >= columns ? columns : 0;
            }
#pragma unroll
            for (int n = 0; n < AT_ONCE; n++)
                if (i + n * blockDim.x < count)
                    put(lines[n], xs[n], values[n]);
        }
        return;
    }
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
        unsigned line = i / columns, x = i - line * columns, z = line / rows;
        const char *row = filter_input_line(&filter, first.z + z, first.y + (line - z * rows));
        int64_t column = boundary_index(filter.x.boundary, first.x + x, held.columns);
        put(line, x,
            row && column >= 0 ? reinterpret_cast<const T *>(row)[column * input.channels + first.channel]
                               : T(filter.fill));
    }
}

// Unsigned integers in the order of the values. No float but NaN has the first key or the last.
template <class Key> struct Keys {
    static constexpr Key LAST = ~Key(0), TOP_BIT = ~(LAST >> 1);
    Key reversal; // with LAST, the greatest value has the least key
    Key of_nan;

    template <class Body> static __device__ void with_element(Type type, Body body)
    {
        if constexpr (sizeof(Key) == 8)
            body(double());
        else if (type == TYPE_FLOAT32)
            body(float());
        else if (type == TYPE_UINT16)
            body(uint16_t());
        else if (type == TYPE_UINT8)
            body(uint8_t());
        else if (type == TYPE_INT16)
            body(int16_t());
        else
            body(int32_t());
    }

    template <class T> static constexpr Key BIAS = std::is_signed_v<T> ? Key(1) << (8 * sizeof(T) - 1) : 0;

    // A box of the input, without gaps.
    __device__ void load(Key *keys, const Filter &filter, Corner first, int frames, int rows, int columns) const
    {
        with_element(filter.input.type, [&](auto element) {
            using T = decltype(element);
            visit_cells<T>(filter, first, frames, rows, columns, [&](unsigned line, unsigned x, T value) {
                Key key;
                if constexpr (IS_FLOAT<T>) {
                    memcpy(&key, &value, sizeof key);
                    key = value != value ? of_nan : (key & TOP_BIT ? ~key : key | TOP_BIT) ^ reversal;
                } else {
                    key = (Key(value) + BIAS<T>)^reversal;
                }
                keys[line * columns + x] = key;
            });
        });
    }

    __device__ void store(char *to, Type type, Key key) const
    {
        key ^= reversal;
        with_element(type, [&](auto element) {
            using T = decltype(element);
            if constexpr (IS_FLOAT<T>) {
                key = key & TOP_BIT ? key ^ TOP_BIT : ~key;
                memcpy(&element, &key, sizeof key);
            } else {
                element = T(key - BIAS<T>);
            }
            *reinterpret_cast<T *>(to) = element;
        });
    }
};

template <class Body> void with_key(Type type, Body body)
{
    return type == TYPE_FLOAT64 ? body(uint64_t()) : body(uint32_t());
}
