// Small windows. A block loads a tile, and each thread walks down one column of it, keeping what it has worked out for
// the rows above in registers. Neighbours in a row are `step` elements apart, so one kernel serves every channel count.
#pragma once
#include "filter/filter.cuh"

// A Window has the types T and Out (what a thread stores at once), RADIUS, ROWS, BLOCKS (a multiprocessor), and
// walk<PITCH>(top, step, store).
template <class Window> struct ColumnTile {
    using T = typename Window::T;
    static constexpr int THREADS = 256, EACH = sizeof(typename Window::Out) / sizeof(T);
    static constexpr int WIDTH = THREADS * EACH;
    // Copies that start within a 32-byte sector fetch some sectors twice.
    static constexpr int UNIT = 32 / sizeof(T), MARGIN = (Window::RADIUS * 4 + UNIT - 1) / UNIT * UNIT;
    static constexpr int PITCH = WIDTH + 2 * MARGIN, HEIGHT = Window::ROWS + 2 * Window::RADIUS;
};

template <class Window>
__global__ void __launch_bounds__(ColumnTile<Window>::THREADS, Window::BLOCKS)
    walk_columns(const __grid_constant__ Filter filter, FilterTiles tiles, const __grid_constant__ Window window)
{
    using T = typename Window::T;
    using Shape = ColumnTile<Window>;
    T *loaded = shared_memory<T>();
    FilterTile tile = tiles.tile();
    load_tile(loaded, filter, tile.frame, tile.top - Window::RADIUS, Shape::HEIGHT, tile.first - Shape::MARGIN,
              Shape::PITCH);

    const View &output = filter.output;
    int rows = least(output.rect.row + output.rect.rows - tile.top, Window::ROWS);
    int x = threadIdx.x * Shape::EACH;
    if (tile.first + x >= view_samples(&output))
        return;
    char *out = view_row(&output, tile.frame, tile.top - output.rect.row) + (tile.first + x) * sizeof(T);
    window.template walk<Shape::PITCH>(loaded + Shape::MARGIN + x, output.channels,
                                       [&](int y, typename Window::Out value) {
                                           if (y < rows)
                                               *reinterpret_cast<typename Window::Out *>(out) = value;
                                           out += output.pitch;
                                       });
}

template <class Window> void launch_columns(Device *device, const Filter &filter, const Window &window)
{
    using Shape = ColumnTile<Window>;
    FilterTiles tiles(filter, Window::ROWS, Shape::WIDTH);
    launch(device, walk_columns<Window>, tiles.count, Shape::THREADS,
           Shape::HEIGHT * Shape::PITCH * sizeof(typename Window::T), filter, tiles, window);
}

// A Window from a Rule that has T, Out, digest(element, step) for a row, and finish(above, level, below, early).
template <class Rule> struct Window3x3 {
    using T = typename Rule::T;
    using Out = typename Rule::Out;
    static constexpr int RADIUS = 1, ROWS = 16, BLOCKS = 4;
    Rule rule;

    template <int PITCH, class Store> __device__ void walk(const T *top, int step, Store store) const
    {
        auto above = rule.digest(top, step), level = rule.digest(top + PITCH, step);
#pragma unroll
        for (int y = 0; y < ROWS; y++) {
            auto below = rule.digest(top + (y + 2) * PITCH, step);
            store(y, rule.finish(above, level, below, y % 2 == 0));
            above = level;
            level = below;
        }
    }
};
