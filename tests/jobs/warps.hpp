// What a generated kernel needs of CUDA, on the host. A warp's threads take turns, and each gives way at a shuffle.
#include <assert.h>
#include <stdint.h>
#include <string.h>
#include <ucontext.h>

#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define SAME_LIBRARY true

// <math.h> would take longer to compile than the kernel.
#define DECLARE(name, ...)                                                                                             \
    template <class T> using name##_of = T(__VA_ARGS__);                                                               \
    extern "C" name##_of<double> name;                                                                                 \
    extern "C" name##_of<float> name##f
DECLARE(fabs, T);
DECLARE(sqrt, T);
DECLARE(log, T);
DECLARE(exp, T);
DECLARE(floor, T);
DECLARE(ceil, T);
DECLARE(rint, T);
DECLARE(sin, T);
DECLARE(cos, T);
DECLARE(tan, T);
DECLARE(tanh, T);
DECLARE(log10, T);
DECLARE(log1p, T);
DECLARE(atan2, T, T);
DECLARE(hypot, T, T);
DECLARE(pow, T, T);
DECLARE(fmod, T, T);
DECLARE(copysign, T, T);
DECLARE(fma, T, T, T);

struct alignas(8) uint2 {
    unsigned x, y;
};
struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

struct StripLaunch;
extern "C" void strips(StripLaunch launch);

constexpr int LANES = 32, STACK_BYTES = 1 << 17;
static struct {
    unsigned x;
} blockIdx, threadIdx;
static void *turns[LANES + 1][5]; // the last is the caller's
static uint64_t posted[2][LANES], shuffles[LANES];
static int lane, finished;
static const StripLaunch *current;
static unsigned first_thread;

static int min(int a, int b)
{
    return a < b ? a : b;
}

static int max(int a, int b)
{
    return a > b ? a : b;
}

template <class T> static T __ldg(const T *from)
{
    assert(reinterpret_cast<uintptr_t>(from) % alignof(T) == 0);
    return *from;
}

__attribute__((noinline)) static void jump_to(int next)
{
    lane = next;
    threadIdx.x = first_thread + next;
    __builtin_longjmp(turns[next], 1);
}

__attribute__((noinline)) static void give_way(int own, int next)
{
    if (!__builtin_setjmp(turns[own]))
        jump_to(next);
}

// Returns what all threads have posted.
template <class T> static const uint64_t *post(T value)
{
    uint64_t *all = posted[shuffles[lane]++ % 2];
    memcpy(&all[lane], &value, sizeof value);
    give_way(lane, (lane + 1) % LANES);
    assert(finished == lane || finished == 0);
    return all;
}

template <class T> static T __shfl_sync(unsigned, T value, int from)
{
    const uint64_t *all = post(value);
    if (from >= 0 && from < LANES)
        memcpy(&value, &all[from], sizeof value);
    return value;
}

template <class T> static T __shfl_up_sync(unsigned mask, T value, int distance)
{
    return __shfl_sync(mask, value, lane - distance);
}

template <class T> static T __shfl_down_sync(unsigned mask, T value, int distance)
{
    return __shfl_sync(mask, value, lane + distance);
}

static bool __all_sync(unsigned, bool value)
{
    const uint64_t *all = post(uint64_t(value));
    for (int i = 0; i < LANES; i++)
        value &= all[i];
    return value;
}

template <class Launch> static void run_lane()
{
    for (give_way(lane, LANES);; give_way(lane, ++finished))
        strips(*static_cast<const Launch *>(current));
}

template <class Launch> static void run_warps(const Launch *launch, unsigned blocks, unsigned warps)
{
    static char stacks[LANES][STACK_BYTES], busy;
    static bool started;
    while (__atomic_test_and_set(&busy, __ATOMIC_ACQUIRE)) // workers of a batch are threads
        ;
    for (static int i; !started && i < LANES; i++) {
        ucontext_t context;
        getcontext(&context);
        context.uc_stack = {stacks[i], 0, STACK_BYTES};
        makecontext(&context, run_lane<Launch>, 0);
        lane = i;
        if (!__builtin_setjmp(turns[LANES]))
            setcontext(&context);
    }
    started = true;
    current = launch;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
        for (first_thread = 0; first_thread < warps * LANES; first_thread += LANES) {
            finished = 0;
            give_way(LANES, 0);
            for (uint64_t count : shuffles)
                assert(count == shuffles[0]);
        }
    __atomic_clear(&busy, __ATOMIC_RELEASE);
}

extern "C" void run_blocks(const StripLaunch *launch, unsigned blocks, unsigned warps)
{
    run_warps(launch, blocks, warps);
}
