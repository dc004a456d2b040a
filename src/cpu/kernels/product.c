#include "cpu/kernels/vectors.h"

enum { TILE_VECTORS = VECTOR_BYTES == 64 ? 4 : 2, BLOCK_ROW_BYTES = 512 * TILE_VECTORS };
enum { TILE_ROWS = 6, DEPTH = 256, SHORTEST_BLOCK = 8 * TILE_ROWS };

#define REAL float
#define NAME(name) name##_float
#include "cpu/kernels/product_tiles.h"

#define REAL double
#define NAME(name) name##_double
#include "cpu/kernels/product_tiles.h"

static void multiply_naive(const Device *device, const Product *p)
{
#pragma omp parallel for collapse(2) num_threads(device->threads)
    for (int64_t batch = 0; batch < p->batches; batch++)
        for (int64_t row = 0; row < p->m; row++)
            for (int64_t column = 0; column < p->n; column++)
                product_point(p, batch, row, column);
}

/* Tall blocks pack B less often; enough of them keep every thread busy to the end. */
static Grid choose_blocks(Rect all, int64_t size, int threads)
{
    Grid grid = {1, all.rows, BLOCK_ROW_BYTES / size};
    while (grid.rows >= 2 * (int64_t)SHORTEST_BLOCK && grid_count(grid, all) % threads != 0 &&
           grid_count(grid, all) < 4 * (int64_t)threads)
        grid.rows = round_up(divide_up(grid.rows, 2), TILE_ROWS);
    return grid;
}

void KERNEL(product)(Device *device, const Product *product)
{
    if (product->method == PRODUCT_NAIVE) {
        multiply_naive(device, product);
        return;
    }
    int64_t stride = 0;
    char *memory = cpu_thread_memory(device, DEPTH * (int64_t)(TILE_ROWS * sizeof(double) + BLOCK_ROW_BYTES), &stride);
    if (!memory)
        return;
    Rect all = {.frames = product->batches, .rows = product->m, .columns = product->n};
    Grid grid = choose_blocks(all, type_size(product->type), device->threads);
    int64_t count = grid_count(grid, all);
#pragma omp parallel for num_threads(device->threads) if (count > 1) schedule(dynamic)
    for (int64_t i = 0; i < count; i++)
        (product->type == TYPE_FLOAT32 ? multiply_block_float : multiply_block_double)(
            product, grid_piece(grid, all, i), memory + omp_get_thread_num() * stride);
}
