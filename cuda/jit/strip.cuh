// The parts of a generated kernel. A warp walks down a strip of the arrays. Rows enter from memory, pass through
// windows in registers from one formula to the next, and leave for memory some rows later.
//
// The generator defines these before it:
//   CHANNELS
//   TAIL         a row's samples modulo RUN_SAMPLES, or 0 if that does not matter
//   LAG          rows between those that are read and the last that are written
//   HALO         samples at each side of a strip that go bad on the way, and so belong to the next strip
//   ROW_EDGE     how near to the top or bottom a value's row must be for a boundary to matter; -1 if none ever does
//   WRAPS_ACROSS whether samples beyond the sides are those of the other side

#define DEVICE __device__ __forceinline__

constexpr int OWNED = STRIP_SAMPLES - 2 * HALO;
constexpr int PREFETCHED_ROWS = 2;
constexpr unsigned WHOLE_WARP = ~0u;

#define DEFINE_OPERATION(name, arity, value)                                                                           \
    template <class Real> DEVICE Real operate_##name(Real a, Real b = 0, Real c = 0)                                   \
    {                                                                                                                  \
        return Real(value);                                                                                            \
    }
EACH_OPERATION(DEFINE_OPERATION)

// A row of a strip is Plain if it is far from the top and the bottom, and all its runs move as vectors.
template <bool IS> struct Plain {
};

template <class T> struct alignas(sizeof(T) < 4 ? RUN_SAMPLES * sizeof(T) : 16) Run {
    T at[RUN_SAMPLES];
};

DEVICE int wrapped(int i, int length)
{
    if (unsigned(i) < unsigned(length))
        return i;
    return i % length + (i % length < 0 ? length : 0);
}

// A thread's place. Columns count in samples.
struct Place {
    int frames, rows, samples; // of the whole result
    int frame, top, bottom, x;
    int left, right; // what the strip writes
    bool idle;

    DEVICE explicit Place(const StripLaunch &launch)
        : frames(launch.lengths[ALONG_FRAMES]), rows(launch.lengths[ALONG_ROWS]),
          samples(launch.lengths[ALONG_COLUMNS] * CHANNELS)
    {
        // The shuffle tells the compiler that the whole warp has one value.
        unsigned strip = blockIdx.x * STRIPS_IN_BLOCK + __shfl_sync(WHOLE_WARP, threadIdx.x / WARP_THREADS, 0);
        unsigned line = strip / (launch.across + launch.halves), level = line / launch.down;
        int column = strip % (launch.across + launch.halves), lower = column - launch.across;
        idle = level >= unsigned(launch.count[ALONG_FRAMES]);
        frame = launch.first[ALONG_FRAMES] + level;
        top = launch.first[ALONG_ROWS] + line % launch.down * launch.height;
        bottom = min(top + launch.height, launch.first[ALONG_ROWS] + launch.count[ALONG_ROWS]);
        if (lower >= 0) {
            column = lower == 0 ? 0 : launch.across - lower;
            top = (top + bottom) / 2;
        } else if (launch.halves && (column == 0 || column > launch.across - launch.halves)) {
            bottom = (top + bottom) / 2;
        }
        int first = launch.first[ALONG_COLUMNS] * CHANNELS;
        int start = (first & -RUN_SAMPLES) + column * OWNED;
        left = max(start, first);
        right = min(start + OWNED, first + launch.count[ALONG_COLUMNS] * CHANNELS);
        x = start - HALO + threadIdx.x % WARP_THREADS * RUN_SAMPLES;
    }

    // Calls step(plain, y) for each row that enters, UNROLL at a time, which may be a few too many.
    template <int UNROLL, class Step> DEVICE void walk(bool in_vectors, Step step) const
    {
        bool is_plain = __all_sync(WHOLE_WARP, in_vectors);
        int end = bottom + LAG, plain_end = !is_plain ? 0 : ROW_EDGE < 0 ? end : min(end, rows - ROW_EDGE - UNROLL + 1);
#pragma unroll 1
        for (int y = top - LAG; y < end; y += UNROLL) {
            if (is_plain && (ROW_EDGE < 0 || y > ROW_EDGE + LAG)) {
#pragma unroll 1
                for (; y < plain_end; y += UNROLL)
#pragma unroll
                    for (int k = 0; k < UNROLL; k++)
                        step(Plain<true>(), y + k);
                if (y >= end)
                    return;
            }
#pragma unroll
            for (int k = 0; k < UNROLL; k++)
                step(Plain<false>(), y + k);
        }
    }

    DEVICE int row(int y) const
    {
        return wrapped(y, rows);
    }

    DEVICE int column(int i) const
    {
        return wrapped(x + i, samples) / CHANNELS;
    }

    // Whether a cell lies in the first or last so many of an axis.
    DEVICE bool keeps_frame(int first, int last) const
    {
        return frame < first || frame >= frames - last;
    }

    template <bool PLAIN> DEVICE bool keeps_row(Plain<PLAIN>, int y, int first, int last) const
    {
        return !PLAIN && (y < first || y >= rows - last);
    }

    DEVICE bool keeps_column(int i, int first, int last) const
    {
        return x + i < first * CHANNELS || x + i >= samples - last * CHANNELS;
    }
};

template <class T> DEVICE bool is_aligned(const char *start, int pitch)
{
    return (reinterpret_cast<uint64_t>(start) | pitch) % alignof(Run<T>) == 0;
}

// Loads that are known to be of memory that no thread writes can be moved ahead of stores.
template <class Word, class T> DEVICE Run<T> load_words(const char *from)
{
    Word words[sizeof(Run<T>) / sizeof(Word)];
#pragma unroll
    for (unsigned i = 0; i < sizeof words / sizeof(Word); i++)
        words[i] = __ldg(reinterpret_cast<const Word *>(from) + i);
    Run<T> run;
    memcpy(&run, words, sizeof run);
    return run;
}

// Into the cache. The address need not be valid.
DEVICE void prefetch(const char *address)
{
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#endif
}

// The rows of an array, one after another. What lies outside the array's memory is never used, and reads as the nearest
// that lies inside.
template <class T, int COLUMN_STRIDE, int CHANNEL_STRIDE> struct Reader {
    static constexpr bool DENSE = COLUMN_STRIDE == CHANNELS && CHANNEL_STRIDE == (CHANNELS > 1);
    const StripArray &array;
    const Place &place;
    const char *start;
    int row, sample;
    bool in_vectors;
    Run<T> ahead;

    DEVICE Reader(const StripArray &array, const Place &place, int frame) : array(array), place(place)
    {
        frame = min(wrapped(frame - array.first[ALONG_FRAMES], place.frames), array.count[ALONG_FRAMES] - 1);
        row = wrapped(place.top - LAG - array.first[ALONG_ROWS], place.rows);
        sample = wrapped(place.x - array.first[ALONG_COLUMNS] * CHANNELS, place.samples);
        // A vector may take in a row's padding. A thread that needs nothing reads the first.
        int held = array.count[ALONG_COLUMNS] * CHANNELS;
        bool in_order = true, needs_any = false;
#pragma unroll
        for (int i = 0; i < RUN_SAMPLES; i++) {
            bool needed = wrapped(sample + i, place.samples) < held &&
                          (WRAPS_ACROSS || unsigned(place.x + i) < unsigned(place.samples));
            in_order &= !needed || sample + i < held;
            needs_any |= needed;
        }
        sample = needs_any ? sample : 0;
        start = array.data + frame * array.frame_stride + (DENSE ? sample * int64_t(sizeof(T)) : 0);
        in_vectors = !DENSE || (in_order && is_aligned<T>(start, array.pitch) &&
                                (sizeof(T) < 8 || sample + RUN_SAMPLES / 2 < held));
        if (LAG > 0)
            ahead = fetch(Plain<false>());
    }

    template <bool PLAIN> DEVICE Run<T> fetch(Plain<PLAIN>)
    {
        const char *from = start + int64_t(min(row, array.count[ALONG_ROWS] - 1)) * array.pitch;
        row = row + 1 == place.rows ? 0 : row + 1;
        if (DENSE && (PLAIN || in_vectors)) {
            if constexpr (sizeof(T) == 1)
                return load_words<unsigned, T>(from);
            else if constexpr (sizeof(T) == 2)
                return load_words<uint2, T>(from);
            else
                return load_words<uint4, T>(from);
        }
        Run<T> run;
#pragma unroll
        for (int i = 0; i < RUN_SAMPLES; i++) {
            int at = sample + i - (sample + i < place.samples ? 0 : place.samples);
            at = min(at, array.count[ALONG_COLUMNS] * CHANNELS - 1);
            at = DENSE ? at - sample : at / CHANNELS * COLUMN_STRIDE + at % CHANNELS * CHANNEL_STRIDE;
            run.at[i] = __ldg(reinterpret_cast<const T *>(from) + at);
        }
        return run;
    }

    // Windows leave room for few warps, too few to hide the memory's delay. So rows are asked for early.
    template <bool PLAIN> DEVICE Run<T> next(Plain<PLAIN> plain)
    {
        if (LAG == 0)
            return fetch(plain);
        if (DENSE)
            prefetch(start + int64_t(min(row + PREFETCHED_ROWS, array.count[ALONG_ROWS] - 1)) * array.pitch);
        Run<T> run = ahead;
        ahead = fetch(plain);
        return run;
    }
};

template <class T> struct Writer {
    const StripArray &array;
    const Place &place;
    char *start;
    bool whole, is_tail, in_vectors;

    DEVICE Writer(const StripArray &array, const Place &place) : array(array), place(place)
    {
        start = array.data + (place.frame - array.first[ALONG_FRAMES]) * array.frame_stride +
                (place.x - array.first[ALONG_COLUMNS] * CHANNELS) * int64_t(sizeof(T));
        whole = place.x >= place.left && place.x + RUN_SAMPLES <= place.right && is_aligned<T>(start, array.pitch);
        is_tail = TAIL > 0 && place.x >= place.left && place.x + TAIL == place.right;
        in_vectors = whole || is_tail || place.x >= place.right || place.x + RUN_SAMPLES <= place.left;
    }

    template <bool PLAIN> DEVICE void store(Plain<PLAIN>, int y, const Run<T> &run) const
    {
        char *to = start + int64_t(y - array.first[ALONG_ROWS]) * array.pitch;
        bool wanted = y >= place.top && y < place.bottom;
        if (wanted && whole)
            *reinterpret_cast<Run<T> *>(to) = run;
#pragma unroll
        for (int i = 0; i < RUN_SAMPLES; i++)
            if (i < TAIL && wanted && is_tail)
                reinterpret_cast<T *>(to)[i] = run.at[i];
        if (!PLAIN && wanted && !in_vectors)
#pragma unroll
            for (int i = 0; i < RUN_SAMPLES; i++)
                if (place.x + i >= place.left && place.x + i < place.right)
                    reinterpret_cast<T *>(to)[i] = run.at[i];
    }
};

// How far inside an edge the cell lies that stands for the one `distance` beyond it. The outermost is 0.
__device__ constexpr int depth_of_twin(Boundary boundary, int distance)
{
    return boundary == BOUNDARY_REFLECT ? distance - 1 : boundary == BOUNDARY_MIRROR ? distance : 0;
}

// The last DEPTH rows of a value, the newest first, with SIDE samples of the threads on either side. Those are fetched
// when a row has the age WIDENED. Cells up to UP rows and SIDE samples beyond the edges get the boundary's values;
// under `wrap` they have them already.
template <class Real, int DEPTH, int UP, int SIDE, int WIDENED, Boundary DOWN, Boundary ACROSS> struct Window {
    static constexpr int WIDTH = RUN_SAMPLES + 2 * SIDE;
    Real cells[DEPTH][WIDTH] = {};

    DEVICE Real at(int age, int i) const
    {
        return cells[age][SIDE + i];
    }

    DEVICE void copy_row(int to, int from)
    {
#pragma unroll
        for (int j = 0; j < WIDTH; j++)
            cells[to][j] = cells[from][j];
    }

    DEVICE void mend_rows(const Place &place, int y, Real fill)
    {
#pragma unroll
        for (int j = 0; j < WIDTH; j++)
            if (DOWN == BOUNDARY_CONSTANT && unsigned(y) >= unsigned(place.rows))
                cells[0][j] = fill;
#pragma unroll
        for (int distance = 1; distance <= UP && DOWN != BOUNDARY_CONSTANT; distance++) {
            int depth = depth_of_twin(DOWN, distance);
            if (y == depth)
                copy_row(depth + distance, 0);
            if (y == place.rows - 1 + distance)
                copy_row(0, depth + distance);
        }
    }

    // Which threads lie at an edge is known only now, but not how their cells then lie to it.
    DEVICE void mend_columns(Real *row, const Place &place, Real fill)
    {
        if (ACROSS == BOUNDARY_CONSTANT) {
#pragma unroll
            for (int j = -SIDE; j < RUN_SAMPLES + SIDE; j++)
                row[j] = unsigned(place.x + j) < unsigned(place.samples) ? row[j] : fill;
            return;
        }
#pragma unroll
        for (int x = 0; x < SIDE; x += RUN_SAMPLES)
#pragma unroll
            for (int beyond = 0; beyond < SIDE - x; beyond++) {
                int twin = (depth_of_twin(ACROSS, beyond / CHANNELS + 1) + 1) * CHANNELS - 1 - beyond % CHANNELS - x;
                if (twin < RUN_SAMPLES + SIDE && place.x == x)
                    row[-x - 1 - beyond] = row[twin];
            }
#pragma unroll
        for (int end = TAIL ? TAIL : RUN_SAMPLES; end < RUN_SAMPLES + SIDE; end += RUN_SAMPLES)
#pragma unroll
            for (int beyond = 0; beyond < SIDE && end + beyond < RUN_SAMPLES + SIDE; beyond++) {
                int twin = end - (depth_of_twin(ACROSS, beyond / CHANNELS + 1) + 1) * CHANNELS + beyond % CHANNELS;
                if (twin >= -SIDE && place.x + end == place.samples)
                    row[end + beyond] = row[twin];
            }
    }

    DEVICE void widen(const Place &place, Real fill)
    {
        Real *row = cells[WIDENED] + SIDE;
#pragma unroll
        for (int j = 0; j < SIDE; j++) {
            int threads = j / RUN_SAMPLES + 1;
            row[-1 - j] = __shfl_up_sync(WHOLE_WARP, row[RUN_SAMPLES - 1 - j % RUN_SAMPLES], threads);
            row[RUN_SAMPLES + j] = __shfl_down_sync(WHOLE_WARP, row[j % RUN_SAMPLES], threads);
        }
        if (SIDE > 0 && ACROSS != BOUNDARY_WRAP)
            mend_columns(row, place, fill);
    }

    template <bool PLAIN, class T>
    DEVICE void push(Plain<PLAIN>, const Place &place, int y, const Run<T> &run, Real fill)
    {
#pragma unroll
        for (int age = DEPTH - 1; age > 0; age--)
            copy_row(age, age - 1);
#pragma unroll
        for (int i = 0; i < RUN_SAMPLES; i++)
            cells[0][SIDE + i] = Real(run.at[i]);
        if (WIDENED == 0)
            widen(place, fill);
        if (!PLAIN && UP > 0 && DOWN != BOUNDARY_WRAP)
            mend_rows(place, y, fill);
        if (WIDENED > 0)
            widen(place, fill);
    }
};
