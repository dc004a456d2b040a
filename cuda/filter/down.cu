// A gaussian that only goes down, straight from global memory. On a view that lies on its side, it goes through frames.
#include "each.cuh"
#include "filter/lines.cuh"

namespace
{

constexpr int ROWS_EACH = 2 * CHUNK;

template <class T>
__global__ void __launch_bounds__(256)
    blur_down(Walk walk, const __grid_constant__ Filter filter, const __grid_constant__ WeightedLine<T> line)
{
    using Sum = FloatOf<T>;
    const View &input = filter.input, &output = filter.output;
    walk.each([&](int64_t frame, int64_t part, int64_t i) {
        int64_t row = part * ROWS_EACH, top = output.rect.row + row - filter.y.before;
        const char *column = view_row(&input, frame, 0) + i * sizeof(T);
        auto load = [&](Sum(&values)[CHUNK], int first, int, int, Sum) {
            int64_t y = top + first;
            if (y >= input.rect.row && y + CHUNK <= input.rect.row + input.rect.rows) {
                const char *at = column + (y - input.rect.row) * input.pitch;
#pragma unroll
                for (int n = 0; n < CHUNK; n++, at += input.pitch)
                    values[n] = *reinterpret_cast<const T *>(at);
                return take_summands(filter, values);
            }
            Sum near_edge[CHUNK];
#pragma unroll 1
            for (int n = 0; n < CHUNK; n++) {
                int64_t held = filter_input_row(&filter, y + n);
                near_edge[n] = held < 0 ? Sum(filter.fill) : *reinterpret_cast<const T *>(column + held * input.pitch);
            }
#pragma unroll
            for (int n = 0; n < CHUNK; n++)
                values[n] = near_edge[n];
            take_summands(filter, values);
        };
        Sum across = *line.weights[1];
        auto emit = [&](const Sum(&sums)[CHUNK], int first, int count) {
            char *out = view_row(&output, frame, row + first);
#pragma unroll
            for (int n = 0; n < CHUNK; n++, out += output.pitch) {
                Sum sum = fma(across, sums[n], Sum(0));
                if (n < count && output.type == input.type)
                    reinterpret_cast<T *>(out)[i] = line.finish(sum);
                else if (n < count)
                    store_sum(out, output.type, i, sum);
            }
        };
        line.in_chunks(0, filter.y.side, 0, 0, least(ROWS_EACH, output.rect.rows - row), nullptr, load, emit);
    });
}

} // namespace

void filter_down(Device *device, const Filter &filter)
{
    const Rect &all = filter.output.rect;
    int64_t samples = view_samples(&filter.output);
    with_type(filter.input.type, [&](auto element) {
        using T = decltype(element);
        launch_walk(device, blur_down<T>,
                    Walk(all.frames, divide_up(all.rows, ROWS_EACH), samples, Walk::shape_for(samples), 1), filter,
                    WeightedLine<T>(filter));
    });
}
