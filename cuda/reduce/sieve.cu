// The median or percentile of many values. A block counts one digit of their keys in shared memory, for a few elements.
#include "reduce.cuh"

namespace
{

constexpr int BLOCK = 512, MOST_ELEMENTS = 32, LOADS = 8;

struct SieveJob {
    Quantiling work;
    Lattice kept, reduced;
    int elements;         // of a block; a power of two
    bool elements_first;  // neighbouring threads take neighbouring elements, and not values of one
    int width;            // of an element's threads, those that share a line of values; a power of two
    int64_t across, runs; // of LOADS * width values: in a line, and in all
    int slices;           // blocks that share the same elements
};

// A digit's counts of all elements lie together, so that each element has banks of its own.
struct Counts {
    uint32_t digits[SIEVE_DIGITS * MOST_ELEMENTS], nans[MOST_ELEMENTS];
    unsigned long long beyond[MOST_ELEMENTS], prefixes[MOST_ELEMENTS];
};

struct Seat {
    int slot, member; // which of the block's elements, and which of its threads
    int64_t first, slice;

    __device__ explicit Seat(const SieveJob &job)
    {
        int members = BLOCK / job.elements;
        slot = job.elements_first ? threadIdx.x % job.elements : threadIdx.x / members;
        member = job.elements_first ? threadIdx.x / job.elements : threadIdx.x % members;
        int64_t groups = gridDim.x / job.slices;
        slice = blockIdx.x / groups;
        first = (blockIdx.x - slice * groups) * job.elements;
    }
};

template <Type TYPE>
__device__ __forceinline__ void count_values(const SieveJob &job, const Seat &seat, int shift, Counts &counts)
{
    using Key = std::conditional_t<TYPE == TYPE_FLOAT64, uint64_t, uint32_t>;
    const Stride &line = job.reduced.axes[0];
    const char *from = job.work.input.data + lattice_at(&job.kept, 0, seat.first + seat.slot).from;
    int teams = BLOCK / job.elements / job.width, nans = 0;
    Key prefix = Key(counts.prefixes[seat.slot]), next = ~Key(0);
    int64_t step = job.width * line.from;
    for (int64_t run = seat.slice * teams + seat.member / job.width; run < job.runs; run += teams * job.slices) {
        int64_t which = job.reduced.used > 1 ? run / job.across : 0;
        int64_t first = (run - which * job.across) * LOADS * job.width + seat.member % job.width;
        const char *values = from + lattice_at(&job.reduced, 1, which).from + first * line.from;
        int left = int(least(line.count - first, LOADS * job.width));
        Key keys[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++)
            keys[i] = Key(quantile_key(i * job.width < left ? values + i * step : from, TYPE));
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            if (i * job.width >= left)
                break;
            Key known = keys[i] >> shift >> SIEVE_BITS;
            nans += quantile_key_is_nan(keys[i], TYPE);
            next = known > prefix ? min(next, keys[i]) : next;
            if (known == prefix)
                atomicAdd(&counts.digits[int(keys[i] >> shift) % uint32_t(SIEVE_DIGITS) * job.elements + seat.slot], 1);
        }
    }
    if (nans > 0)
        atomicAdd(&counts.nans[seat.slot], nans);
    if (shift == 0 && ~uint64_t(next) > *static_cast<volatile unsigned long long *>(&counts.beyond[seat.slot]))
        atomicMax(&counts.beyond[seat.slot], ~uint64_t(next));
}

// The first threads, one an element, have set the prefixes.
__device__ __forceinline__ void count_digit(const SieveJob &job, const Seat &seat, int shift, Counts &counts)
{
    __syncthreads();
    for (int i = threadIdx.x; i < SIEVE_DIGITS * job.elements; i += BLOCK)
        counts.digits[i] = 0;
    if (threadIdx.x < MOST_ELEMENTS)
        counts.beyond[threadIdx.x] = counts.nans[threadIdx.x] = 0;
    __syncthreads();
    if (seat.first + seat.slot < job.kept.count)
        with_constant_type(job.work.input.type,
                           [&](auto type) { count_values<decltype(type)::value>(job, seat, shift, counts); });
    __syncthreads();
}

__global__ void __launch_bounds__(BLOCK, 2) sieve_whole(const __grid_constant__ SieveJob job)
{
    __shared__ Counts counts;
    const Quantiling &work = job.work;
    Seat seat(job);
    int own = threadIdx.x, first_shift = quantile_first_shift(work.input.type);
    bool leads = own < job.elements && seat.first + own < job.kept.count;
    Pursuit pursuit = {};
    uint64_t upper = 0;
    for (int shift = first_shift; shift >= 0; shift -= SIEVE_BITS) {
        if (leads)
            counts.prefixes[own] = pursuit.prefix;
        count_digit(job, seat, shift, counts);
        if (leads && shift == first_shift)
            pursuit = pursuit_start(&work.question, counts.nans[own]);
        if (leads)
            upper = pursuit_narrow(&pursuit, counts.digits + own, false, job.elements, counts.beyond[own]);
    }
    if (leads)
        answer_store(work.output.data + lattice_at(&job.kept, 0, seat.first + own).to, work.output.type,
                     quantile_answer(&work.question, work.input.type, pursuit.valid, pursuit.prefix, upper));
}

__device__ void add_count(int64_t *total, uint32_t count)
{
    if (count > 0)
        atomicAdd(reinterpret_cast<unsigned long long *>(total), count);
}

__global__ void __launch_bounds__(BLOCK, 2) sieve_count(const __grid_constant__ SieveJob job)
{
    __shared__ Counts counts;
    Seat seat(job);
    Sieve *sieves = job.work.sieves + seat.first;
    int own = threadIdx.x, elements = int(least(job.elements, job.kept.count - seat.first));
    if (own < elements)
        counts.prefixes[own] = sieves[own].pursuit.prefix;
    count_digit(job, seat, job.work.shift, counts);
    for (int i = own; i < SIEVE_DIGITS * elements; i += BLOCK)
        add_count(&sieves[i / SIEVE_DIGITS].counts[i % SIEVE_DIGITS],
                  counts.digits[i % SIEVE_DIGITS * job.elements + i / SIEVE_DIGITS]);
    if (own < elements) {
        add_count(&sieves[own].nans, counts.nans[own]);
        atomicMax(reinterpret_cast<unsigned long long *>(&sieves[own].beyond), counts.beyond[own]);
    }
}

__global__ void narrow(const __grid_constant__ SieveJob job)
{
    int64_t element = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (element < job.kept.count)
        sieve_narrow(&job.work, &job.kept, element);
}

void arrange(const Device *device, SieveJob &job)
{
    constexpr int64_t BLOCKS_A_MULTIPROCESSOR = 8, CACHED_VALUES = 16384, MOST_COUNTED = 1 << 30;
    const Stride &line = job.reduced.axes[0];
    int64_t values = job.reduced.count, wanted = BLOCKS_A_MULTIPROCESSOR * cuda_of(device).multiprocessors;
    bool whole = job.work.stage == QUANTILE_WHOLE;
    job.elements_first = job.kept.count > 1 && job.kept.axes[0].from < line.from;
    int64_t most =
        job.elements_first ? MOST_ELEMENTS : clamp(CACHED_VALUES / power_of_two_from(values), 1, MOST_ELEMENTS);
    job.elements = int(least(most, power_of_two_from(job.kept.count)));
    while (whole && job.elements > 8 && job.kept.count / job.elements < wanted / 4)
        job.elements /= 2;
    int members = BLOCK / job.elements;
    job.width = int(least(members, power_of_two_from(divide_up(line.count, LOADS))));
    job.across = divide_up(line.count, LOADS * job.width);
    job.runs = values / line.count * job.across;
    int64_t groups = divide_up(job.kept.count, job.elements), useful = job.runs / (members / job.width) / LOADS;
    job.slices = whole ? 1 : int(greatest(least(divide_up(wanted, groups), useful), divide_up(values, MOST_COUNTED)));
}

} // namespace

void cuda_quantile(Device *device, const Quantiling *work)
{
    constexpr int NARROWING_BLOCK = 32;
    SieveJob job = {.work = *work};
    quantiling_lattices(work, &job.kept, &job.reduced);
    if (work->stage == QUANTILE_NARROW)
        return launch(device, narrow, divide_up(job.kept.count, NARROWING_BLOCK), NARROWING_BLOCK, 0, job);
    if (work->stage == QUANTILE_WHOLE && quantile_by_sorting(device, work, job.kept, job.reduced))
        return;
    arrange(device, job);
    launch(device, work->stage == QUANTILE_WHOLE ? sieve_whole : sieve_count,
           divide_up(job.kept.count, job.elements) * job.slices, BLOCK, 0, job);
}
