// The median or percentile of a few values: a thread sorts their keys in its registers.
#include "reduce.cuh"

namespace
{

constexpr int BLOCK = 128;

template <int N> struct SortJob {
    Question question;
    Lattice kept;
    const char *from;
    char *to;
    Type read, written;
    int64_t offsets[N]; // of the values of an element, from its first
};

template <int N, class Key> __device__ __forceinline__ Sorted<Key, N> sort_keys(const Key *keys)
{
    if constexpr (N == 1)
        return {{*keys}};
    else
        return merge(sort_keys<N / 2>(keys), sort_keys<N - N / 2>(keys + N / 2));
}

// The places that have no value get the greatest key, as a NaN does.
template <class Key, int N>
__global__ void __launch_bounds__(BLOCK) sort_and_pick(const __grid_constant__ SortJob<N> job)
{
    int64_t element = int64_t(blockIdx.x) * BLOCK + threadIdx.x;
    if (element >= job.kept.count)
        return;
    Stride at = lattice_at(&job.kept, 0, element);
    int count = int(job.question.count), valid = 0;
    Key keys[N];
    auto load = [&](auto constant) {
        constexpr Type TYPE = decltype(constant)::value;
#pragma unroll
        for (int i = 0; i < N; i++) {
            Key key = Key(quantile_key(job.from + at.from + job.offsets[i], TYPE));
            keys[i] = i < count ? key : ~Key(0);
            valid += !quantile_key_is_nan(keys[i], TYPE);
        }
        valid = type_is_float(TYPE) ? valid : count;
    };
    if constexpr (sizeof(Key) == 8)
        load(std::integral_constant<Type, TYPE_FLOAT64>());
    else
        with_constant_type(job.read, [&](auto constant) {
            if constexpr (decltype(constant)::value == TYPE_FLOAT64)
                __builtin_unreachable();
            else
                load(constant);
        });
    Sorted<Key, N> sorted = sort_keys<N>(keys);
    int place = int(quantile_place(&job.question, valid));
    Key lower = sorted.at[0], upper = sorted.at[1];
#pragma unroll
    for (int i = 1; i < N; i++)
        if (i <= place) {
            lower = sorted.at[i];
            upper = sorted.at[i + 1 < N ? i + 1 : i];
        }
    answer_store(job.to + at.to, job.written, quantile_answer(&job.question, job.read, valid, lower, upper));
}

template <class Key, int N, int... LARGER>
bool sort_in_least(Device *device, const Quantiling *work, const Lattice &kept, const Lattice &reduced)
{
    if (reduced.count > N) {
        if constexpr (sizeof...(LARGER) > 0)
            return sort_in_least<Key, LARGER...>(device, work, kept, reduced);
        else
            return false;
    }
    SortJob<N> job = {.question = work->question,
                      .kept = kept,
                      .from = work->input.data,
                      .to = work->output.data,
                      .read = work->input.type,
                      .written = work->output.type};
    for (int i = 0; i < reduced.count; i++)
        job.offsets[i] = lattice_at(&reduced, 0, i).from;
    launch(device, sort_and_pick<Key, N>, divide_up(kept.count, BLOCK), BLOCK, 0, job);
    return true;
}

} // namespace

bool quantile_by_sorting(Device *device, const Quantiling *work, const Lattice &kept, const Lattice &reduced)
{
    if (work->input.type == TYPE_FLOAT64)
        return sort_in_least<uint64_t, 8, 16, 32, 64>(device, work, kept, reduced);
    return sort_in_least<uint32_t, 8, 16, 32, 48, 64, 96, 128>(device, work, kept, reduced);
}
