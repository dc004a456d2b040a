// Spans whose items lie apart. A thread walks down a few neighbouring lines, and several threads may share a span.
#include "reduce.cuh"

namespace
{

constexpr int BLOCK = 256, DEPTH = 8, MOST_SHARERS = 8;

static_assert(DEPTH * MOST_ROUNDS * MOST_SHARERS >= LONGEST_WHOLE_STRIDED, "a block can take any span");

template <class T> constexpr int LANES = !IS_TYPED<T> ? 1 : sizeof(T) == 8 ? 2 : 4;

template <class T> struct alignas(LANES<T> * sizeof(T)) Neighbours {
    T at[LANES<T>];
};

// Neighbours past the last line lie within the padding of their row.
template <TallyKind KIND, class T, bool FULL>
__device__ __forceinline__ void load_neighbours(const ReduceJob &job, const char *from, int valid,
                                                Tally (&tallies)[LANES<T>])
{
    Neighbours<T> rows[DEPTH] = {};
#pragma unroll
    for (int i = 0; i < DEPTH; i++)
        if (FULL || i < valid)
            rows[i] = *reinterpret_cast<const Neighbours<T> *>(from + i * job.lines.along.from);
#pragma unroll
    for (int lane = 0; lane < LANES<T>; lane++)
        tallies[lane] = tally_of_typed<KIND, DEPTH>(
            job.question, [&](int i) { return rows[i].at[lane]; }, FULL ? DEPTH : valid);
}

// Leaves the tally of all the threads that share a span with the first of them.
template <TallyKind KIND, int COUNT> __device__ __forceinline__ void merge_sharers(Tally (&tallies)[COUNT])
{
    __shared__ double words[COUNT][tally_words(KIND) * BLOCK];
    if (blockDim.y == 1)
        return;
#pragma unroll
    for (int lane = 0; lane < COUNT; lane++)
        tally_store<KIND>(&words[lane][threadIdx.y * blockDim.x + threadIdx.x], tallies[lane], BLOCK);
    __syncthreads();
    if (threadIdx.y > 0)
        return;
#pragma unroll
    for (int lane = 0; lane < COUNT; lane++)
        tallies[lane] = tree_of<KIND, MOST_SHARERS>([&](unsigned y) {
            return y < blockDim.y ? tally_load<KIND>(&words[lane][y * blockDim.x + threadIdx.x], BLOCK) : tally_empty();
        });
}

// Along x go the groups of neighbouring lines, then the parts of those lines, then the other kept axes.
template <TallyKind KIND, class T>
__global__ void __launch_bounds__(BLOCK)
    reduce_lines(const __grid_constant__ ReduceJob job, int64_t groups, int64_t units)
{
    const ReducedLines &lines = job.lines;
    const Stride &lanes = lines.kept.axes[0], &along = lines.along;
    int64_t unit = int64_t(blockIdx.x) * blockDim.x + threadIdx.x, piece = least(unit, units - 1) / groups;
    int64_t first_lane = (least(unit, units - 1) - piece * groups) * LANES<T>;
    int64_t place = piece / lines.parts, part = piece - place * lines.parts;
    Stride line = lattice_at(&lines.kept, 1, place);
    line.from += first_lane * lanes.from + part * job.span * along.from;
    line.index += lines.first_index + first_lane * lanes.index + part * job.span * along.index;

    int end = int(clamp(along.count - part * job.span, 0, job.span));
    Waiting<KIND> waiting[LANES<T>];
    Tally tallies[LANES<T>] = {};
    for (int round = 0; round < job.rounds; round++) {
        int first = (threadIdx.y * job.rounds + round) * DEPTH;
        if (first >= end) {
#pragma unroll
            for (Tally &tally : tallies)
                tally = tally_empty();
        } else if constexpr (!IS_TYPED<T>) {
            tallies_of_items<KIND, T, DEPTH>(
                job, line, end, [&](int) { return first; }, tallies);
        } else if (first + DEPTH <= end) {
            load_neighbours<KIND, T, true>(job, job.from + line.from + first * along.from, DEPTH, tallies);
        } else {
            load_neighbours<KIND, T, false>(job, job.from + line.from + first * along.from, end - first, tallies);
        }
#pragma unroll
        for (int lane = 0; lane < LANES<T>; lane++)
            tallies[lane] = waiting[lane].add(round, tallies[lane]);
    }
    merge_sharers<KIND>(tallies);
    if (threadIdx.y > 0 || unit >= units)
        return;
#pragma unroll
    for (int lane = 0; lane < LANES<T>; lane++)
        if (first_lane + lane < lanes.count)
            tally_deliver<KIND>(job, line.to + (first_lane + lane) * lanes.to + part * along.to, tallies[lane]);
}

void reduce_strided(Device *device, const Reducing *work, ReduceJob job)
{
    constexpr int PLENTY_OF_THREADS = 4096;
    const ReducedLines &lines = job.lines;
    const Stride &lanes = lines.kept.axes[0];
    bool vectors = lanes.from == lines.item_bytes &&
                   lines_are_aligned(job, lines.along.from, 1, int(least(4 * lines.item_bytes, 16)));
    with_kernel_types(work, vectors, [&](auto kind, auto element) {
        using T = decltype(element);
        int64_t groups = divide_up(lanes.count, LANES<T>),
                units = lines.kept.count / lanes.count * lines.parts * groups;
        int64_t loads = greatest(job.span / DEPTH, 1), sharers = greatest(loads / MOST_ROUNDS, 1);
        while (sharers < least(loads, MOST_SHARERS) &&
               units * sharers < PLENTY_OF_THREADS * cuda_of(device).multiprocessors)
            sharers *= 2;
        job.rounds = int(loads / sharers);
        dim3 threads(unsigned(BLOCK / sharers), unsigned(sharers));
        launch(device, reduce_lines<decltype(kind)::value, T>, divide_up(units, threads.x), threads, 0, job, groups,
               units);
    });
}

} // namespace

void cuda_reduce(Device *device, const Reducing *work)
{
    ReduceJob job = {.question = work->question,
                     .lines = reducing_lines(work),
                     .from = work->input.data,
                     .to = work->output.data,
                     .read = work->input.type,
                     .written = work->output.type,
                     .writes_tallies = work->writes_tallies,
                     .span = work->span};
    if (reducing_has_runs(work))
        reduce_runs(device, work, job);
    else
        reduce_strided(device, work, job);
}
