// Spans whose items are neighbours in memory. A team of threads takes each: part of a warp, or several warps.
#include "reduce.cuh"

namespace
{

constexpr int LOADS = 4, SMALLEST_TEAM = 4, LARGEST_TEAM = 512, BLOCK = 256, WARP = 32;

template <class T> constexpr int ITEMS = IS_TYPED<T> ? VECTOR<T> : std::is_same<T, AnyValues>::value ? 4 : 2;

static_assert(LARGEST_TEAM * MOST_ROUNDS * LOADS * 2 >= LONGEST_WHOLE_RUN, "a team can take any span");

template <TallyKind KIND> __device__ __forceinline__ Tally swap_and_merge(Tally kept, Tally given, int distance)
{
#pragma unroll
    for (int word = 0; word < tally_words(KIND); word++)
        given.at[word] = __shfl_xor_sync(~0U, given.at[word], distance);
    return tally_merge(KIND, kept, given);
}

// Load i of all lanes comes before load i + 1. Lanes share out the loads as they merge, which saves shuffles.
template <TallyKind KIND> __device__ __forceinline__ Tally merge_lanes(const Tally (&loads)[LOADS], int width)
{
    bool odd = threadIdx.x & 1, high = threadIdx.x & 2;
    Tally first = swap_and_merge<KIND>(odd ? loads[1] : loads[0], odd ? loads[0] : loads[1], 1);
    Tally second = swap_and_merge<KIND>(odd ? loads[3] : loads[2], odd ? loads[2] : loads[3], 1);
    Tally tally = swap_and_merge<KIND>(high ? second : first, high ? first : second, 2);
#pragma unroll
    for (int distance = 4; distance < WARP; distance *= 2)
        if (distance < width)
            tally = swap_and_merge<KIND>(tally, tally, distance);
    tally = swap_and_merge<KIND>(tally, tally, 1);
    return swap_and_merge<KIND>(tally, tally, 2);
}

// A vector that the line ends in lies within the padding of its row.
template <TallyKind KIND, class T, bool FULL>
__device__ __forceinline__ void load_vectors(const ReduceJob &job, const char *from, int first, int step, int end,
                                             Tally (&loads)[LOADS])
{
    Vector<T> vectors[LOADS] = {};
#pragma unroll
    for (int i = 0; i < LOADS; i++)
        if (FULL || first + i * step < end)
            vectors[i] = *reinterpret_cast<const Vector<T> *>(from + (first + i * step) * sizeof(T));
#pragma unroll
    for (int i = 0; i < LOADS; i++)
        loads[i] = tally_of_typed<KIND, VECTOR<T>>(
            job.question, [&](int k) { return vectors[i].at[k]; }, FULL ? VECTOR<T> : end - first - i * step);
}

template <TallyKind KIND, class T>
__global__ void __launch_bounds__(LARGEST_TEAM) reduce_spans(const __grid_constant__ ReduceJob job)
{
    await_earlier_kernels();
    __shared__ double of_warps[tally_words(KIND) * WARP];
    const ReducedLines &lines = job.lines;
    int64_t team = int64_t(blockIdx.x) * blockDim.y + threadIdx.y, teams = lines.kept.count * lines.parts;
    int64_t place = least(team, teams - 1) / lines.parts, part = least(team, teams - 1) - place * lines.parts;
    Stride line = lattice_at(&lines.kept, 0, place);
    line.from += part * job.span * lines.along.from;
    line.index += lines.first_index + part * job.span * lines.along.index;

    int end = int(least(job.span, lines.along.count - part * job.span));
    int width = min(blockDim.x, WARP), warp = threadIdx.x / WARP, lane = threadIdx.x % WARP, step = width * ITEMS<T>;
    Waiting<KIND> waiting;
    Tally tally = tally_empty();
    for (int round = 0; round < job.rounds; round++) {
        int start = (warp * job.rounds + round) * LOADS * step, first = start + lane * ITEMS<T>;
        tally = tally_empty();
        if (width < WARP || start < end) {
            Tally loads[LOADS];
            if constexpr (!IS_TYPED<T>)
                tallies_of_items<KIND, T, ITEMS<T>>(
                    job, line, end, [&](int i) { return first + i * step; }, loads);
            else if (start + LOADS * step <= end)
                load_vectors<KIND, T, true>(job, job.from + line.from, first, step, end, loads);
            else
                load_vectors<KIND, T, false>(job, job.from + line.from, first, step, end, loads);
            tally = merge_lanes<KIND>(loads, width);
        }
        tally = waiting.add(round, tally);
    }
    if (int warps = blockDim.x / WARP; warps > 1) {
        double *of_team = of_warps + threadIdx.y * warps;
        if (lane == 0)
            tally_store<KIND>(of_team + warp, tally, WARP);
        __syncthreads();
        if (warp > 0)
            return;
        tally = tally_load<KIND>(of_team + lane % warps, WARP);
        for (int distance = 1; distance < warps; distance *= 2)
            tally = swap_and_merge<KIND>(tally, tally, distance);
    }
    if (threadIdx.x == 0 && team < teams)
        tally_deliver<KIND>(job, line.to + part * lines.along.to, tally);
}

} // namespace

void reduce_runs(Device *device, const Reducing *work, ReduceJob job)
{
    constexpr int PLENTY_OF_THREADS = 2048, USUAL_ROUNDS = 4;
    int64_t teams = job.lines.kept.count * job.lines.parts;
    with_kernel_types(work, lines_are_aligned(job, 0, 0, 16), [&](auto kind, auto element) {
        using T = decltype(element);
        int64_t loads = greatest(job.span / (LOADS * ITEMS<T>), SMALLEST_TEAM);
        int64_t team = greatest(least(loads, WARP), least(loads / USUAL_ROUNDS, LARGEST_TEAM));
        while (team < least(loads, LARGEST_TEAM) && teams * team < PLENTY_OF_THREADS * cuda_of(device).multiprocessors)
            team *= 2;
        job.rounds = int(loads / team);
        dim3 threads(unsigned(team), unsigned(greatest(BLOCK / team, 1)));
        launch<EARLY>(device, reduce_spans<decltype(kind)::value, T>, divide_up(teams, threads.y), threads, 0, job);
    });
}
