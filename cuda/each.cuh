// Visiting every element of a view, whatever its shape, with few divisions.
#pragma once

#include "common.cuh"

// A block is `threads.x` elements wide and `threads.y` rows high, and takes `repeat` such pieces along a row.
struct Walk {
    int64_t rows, lines, samples, across, pieces;
    int repeat;
    dim3 threads;

    Walk(int64_t frames, int64_t rows, int64_t samples, dim3 threads, int repeat)
        : rows(rows), lines(frames * rows), samples(samples), across(divide_up(samples, int64_t(threads.x) * repeat)),
          pieces(divide_up(lines, threads.y) * across), repeat(repeat), threads(threads)
    {
    }

    Walk(const View &view, int repeat = 8)
        : Walk(view.rect.frames, view.rect.rows, view_samples(&view), shape_for(view_samples(&view)), repeat)
    {
    }

    // One thread a pixel.
    explicit Walk(const Rect &rect) : Walk(rect.frames, rect.rows, rect.columns, shape_for(rect.columns), 1)
    {
    }

    static dim3 shape_for(int64_t samples, unsigned threads = 256)
    {
        unsigned width = threads;
        while (width / 2 >= samples && width > 1)
            width /= 2;
        return dim3(width, threads / width);
    }

    int64_t blocks() const
    {
        return least(pieces, INT32_MAX);
    }

    // Calls visit(frame, row, first, end) for the thread's elements of every `stride`th piece, which are blockDim.x
    // apart.
    template <class Visit> __device__ void each_run(int64_t piece, int64_t stride, Visit visit) const
    {
        for (; piece < pieces; piece += stride) {
            int64_t line = piece / across * blockDim.y + threadIdx.y, frame = line / rows;
            int64_t first = piece % across * repeat * blockDim.x + threadIdx.x;
            if (line < lines && first < samples)
                visit(frame, line - frame * rows, first, least(samples, first + repeat * blockDim.x));
        }
    }

    // Calls visit(frame, row, element).
    template <class Visit> __device__ void each(Visit visit) const
    {
        each_run(blockIdx.x, gridDim.x, [&](int64_t frame, int64_t row, int64_t first, int64_t end) {
            for (int64_t i = first; i < end; i += blockDim.x)
                visit(frame, row, i);
        });
    }
};

template <Start START = IN_TURN, class... Parameters, class... Arguments>
void launch_walk(Device *device, void (*kernel)(Walk, Parameters...), const Walk &walk, Arguments... arguments)
{
    launch<START>(device, kernel, walk.blocks(), walk.threads, 0, walk, arguments...);
}
