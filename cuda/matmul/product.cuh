// What the product kernels share: which tile a block takes, and moving tiles in and out.
#pragma once

#include "async.cuh"

#pragma nv_diag_suppress declared_but_not_referenced // what only the code for later GPUs uses

// The three forms of `tiled`, which have the same bits. The first takes no transposed factor.
void product_tiled(Device *device, const Product &product);
void product_thin(Device *device, const Product &product);
void product_small(Device *device, const Product &product);
// The most rows or columns of a thin product.
constexpr int THIN_SIDE = 48;

void product_tensor(Device *device, const Product &product);
int64_t product_split_scratch(const Product &product);
void product_modular(Device *device, const Product &product);
int64_t product_modular_scratch(const Product &product);
void product_blas(Device *device, const Product &product);

__host__ __device__ inline bool matrix_is_aligned(const Matrix &matrix)
{
    return (uintptr_t(matrix.data) | uint64_t(matrix.pitch) | uint64_t(matrix.batch_stride)) % 16 == 0;
}

// Whether the rows of a left factor, or the columns of a right one, can be read 16 bytes at a time.
inline bool lines_are_vectors(Matrix factor, bool left, int64_t lines, int64_t element_size)
{
    if (factor.transposed == left && (lines > 1 || factor.pitch != element_size))
        return false;
    factor.pitch = lines > 1 ? factor.pitch : 0;
    return matrix_is_aligned(factor);
}

struct TilePlace {
    int64_t batch, top, left;
};

// The tiles of a batch of products. They are taken in bands of a few tile rows, so that blocks that run together share
// the cache.
struct TileOrder {
    int down, across, band;
    int64_t count;

    TileOrder(const Product &product, int rows, int columns, int band)
        : down(int(divide_up(product.m, rows))), across(int(divide_up(product.n, columns))), band(band),
          count(int64_t(down) * across * product.batches)
    {
    }

    __device__ TilePlace place(unsigned index, int rows, int columns) const
    {
        unsigned within = index % (down * across), first = within / (band * across) * band;
        unsigned height = min(band, down - int(first)), rest = within - first * across;
        return {index / (down * across), int64_t(first + rest % height) * rows, int64_t(rest / height) * columns};
    }
};

// Starts copying ROWS x COLUMNS elements to shared memory. What lies beyond `rows` and `columns` becomes zero.
template <class T, int ROWS, int COLUMNS, int PITCH, int THREADS, bool READ_ONCE = false>
__device__ inline void fetch_tile(T *tile, const char *from, int64_t pitch, int64_t rows, int64_t columns, bool aligned,
                                  int thread)
{
    constexpr int ACROSS = COLUMNS / VECTOR<T>, DOWN = THREADS / ACROSS;
    static_assert(THREADS % ACROSS == 0 && ROWS % DOWN == 0);
    int x = thread % ACROSS * VECTOR<T>, y = thread / ACROSS;
    if (aligned && rows >= ROWS && columns >= COLUMNS) {
        from += y * pitch + x * sizeof(T);
#pragma unroll
        for (int i = 0; i < ROWS; i += DOWN)
            if constexpr (READ_ONCE)
                async_copy_once(tile + (y + i) * PITCH + x, from + i * pitch);
            else
                async_copy<16>(tile + (y + i) * PITCH + x, from + i * pitch);
    } else if (aligned) {
        int bytes = clamp(columns - x, 0, VECTOR<T>) * sizeof(T);
#pragma unroll 1
        for (; y < ROWS; y += DOWN) {
            bool inside = y < rows && bytes > 0;
            async_copy<16>(tile + y * PITCH + x, inside ? from + y * pitch + x * sizeof(T) : from, inside ? bytes : 0);
        }
    } else {
#pragma unroll 1
        for (int i = thread; i < ROWS * COLUMNS; i += THREADS) {
            bool inside = i / COLUMNS < rows && i % COLUMNS < columns;
            async_copy<sizeof(T)>(tile + i / COLUMNS * PITCH + i % COLUMNS,
                                  inside ? from + i / COLUMNS * pitch + i % COLUMNS * sizeof(T) : from,
                                  inside ? sizeof(T) : 0);
        }
    }
}

// A thread's part of a product's sums, as runs of COUNT neighbours in a row.
template <class T, int COUNT> struct SumRuns {
    struct alignas(COUNT * sizeof(T)) Run {
        T at[COUNT];
    };

    char *corner;
    int64_t pitch;
    int rows, columns; // that lie inside the matrix
    bool aligned;

    __device__ SumRuns(const Product &p, int64_t batch, int64_t top, int64_t left)
        : corner(p.sum.data + batch * p.sum.batch_stride + top * p.sum.pitch + left * sizeof(T)), pitch(p.sum.pitch),
          rows(least(p.m - top, 1024)), columns(least(p.n - left, 1024)), aligned(matrix_is_aligned(p.sum))
    {
    }

    __device__ T *at(int y, int x) const
    {
        return reinterpret_cast<T *>(corner + y * pitch) + x;
    }

    __device__ Run load(int y, int x) const
    {
        Run run;
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            run.at[i] = y < rows && x + i < columns ? at(y, x)[i] : 0;
        return run;
    }

    __device__ void store(int y, int x, Run run) const
    {
#pragma unroll
        for (T &value : run.at)
            value += T(0);
        if (y < rows && aligned && x + COUNT <= columns) {
            *reinterpret_cast<Run *>(at(y, x)) = run;
        } else if (y < rows) {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                if (x + i < columns)
                    at(y, x)[i] = run.at[i];
        }
    }

    // Calls visit(store), with a `store` that skips the checks if this many rows and columns all lie inside.
    template <class Visit> __device__ void store_all(int most_rows, int most_columns, Visit visit) const
    {
        if (aligned && rows >= most_rows && columns >= most_columns)
            visit([&](int y, int x, Run run) {
#pragma unroll
                for (T &value : run.at)
                    value += T(0);
                *reinterpret_cast<Run *>(at(y, x)) = run;
            });
        else
            visit([&](int y, int x, Run run) { store(y, x, run); });
    }
};
