/*
 * The tiled product for one float type. Included once for each, with REAL and NAME defined.
 *
 * A thread packs a block of B that fits its second cache, and runs down A a few rows at a time. Each small tile of
 * sums is loaded, extended by DEPTH terms in registers and stored, so it stays one chain in the order of k.
 */
#define Vector NAME(Vector)
#define LANES (VECTOR_BYTES / (int64_t)sizeof(REAL))
#define TILE_COLUMNS (TILE_VECTORS * LANES)

/* `a` is TILE_ROWS rows, DEPTH apart; `b` is `depth` packed rows of TILE_COLUMNS. */
static void NAME(multiply_tile)(int64_t depth, const REAL *a, const REAL *b, REAL *c, int64_t stride, bool resume)
{
    Vector sums[TILE_ROWS][TILE_VECTORS];
#pragma GCC unroll 32
    for (int i = 0; i < TILE_ROWS * TILE_VECTORS; i++) {
        const Vector *stored = (const Vector *)(c + i / TILE_VECTORS * stride) + i % TILE_VECTORS;
        sums[i / TILE_VECTORS][i % TILE_VECTORS] = resume ? *stored : (Vector){0};
        __builtin_prefetch(stored + TILE_VECTORS, 1);
    }
#pragma GCC unroll 2
    for (int64_t k = 0; k < depth; k++) {
        const Vector *row = (const Vector *)(b + k * TILE_COLUMNS);
#pragma GCC unroll 8
        for (int64_t i = 0; i < TILE_ROWS; i++)
#pragma GCC unroll 4
            for (int j = 0; j < TILE_VECTORS; j++)
                sums[i][j] = NAME(multiply_add)(a[i * DEPTH + k], row[j], sums[i][j]);
    }
#pragma GCC unroll 32
    for (int i = 0; i < TILE_ROWS * TILE_VECTORS; i++)
        ((Vector *)(c + i / TILE_VECTORS * stride))[i % TILE_VECTORS] =
            sums[i / TILE_VECTORS][i % TILE_VECTORS] + (REAL)0;
}

/* Copies a block of a matrix to rows that are `stride` apart. */
INLINE void NAME(pack)(REAL *restrict out, int64_t stride, const Matrix *matrix, int64_t batch, int64_t top,
                       int64_t left, int64_t rows, int64_t columns)
{
    const REAL *restrict in = (const REAL *)(matrix->data + batch * matrix->batch_stride);
    int64_t pitch = matrix->pitch / (int64_t)sizeof(REAL);
    if (matrix->transposed)
        for (int64_t x = 0; x < columns; x++)
            for (int64_t y = 0; y < rows; y++)
                out[y * stride + x] = in[(left + x) * pitch + top + y];
    else
        for (int64_t y = 0; y < rows; y++)
            for (int64_t x = 0; x < columns; x++)
                out[y * stride + x] = in[(top + y) * pitch + left + x];
}

/* A tile that overhangs the matrix goes through a whole one. */
static void NAME(multiply_edge)(int64_t depth, const REAL *a, const REAL *b, REAL *c, int64_t stride, bool resume,
                                int64_t rows, int64_t columns)
{
    REAL tile[(TILE_ROWS + 1) * TILE_COLUMNS] = {0}; /* with room for the prefetch */
    for (int64_t y = 0; resume && y < rows; y++)
        memcpy(tile + y * TILE_COLUMNS, c + y * stride, columns * sizeof(REAL));
    NAME(multiply_tile)(depth, a, b, tile, TILE_COLUMNS, true);
    for (int64_t y = 0; y < rows; y++)
        memcpy(c + y * stride, tile + y * TILE_COLUMNS, columns * sizeof(REAL));
}

static void NAME(multiply_block)(const Product *p, Rect block, char *memory)
{
    REAL *a = (REAL *)memory, *b = a + (int64_t)TILE_ROWS * DEPTH,
         *sum = (REAL *)(p->sum.data + block.frame * p->sum.batch_stride);
    int64_t stride = p->sum.pitch / (int64_t)sizeof(REAL), total_depth = product_depth(p, block.frame),
            bottom = block.row + block.rows;
    for (int64_t k = 0; k == 0 || k < total_depth; k += DEPTH) {
        int64_t depth = least(DEPTH, total_depth - k);
        for (int64_t x = 0; x < block.columns; x += TILE_COLUMNS) {
            int64_t columns = least(TILE_COLUMNS, block.columns - x);
            if (columns == TILE_COLUMNS) {
                NAME(pack)(b + x * depth, TILE_COLUMNS, &p->b, block.frame, k, block.column + x, depth, TILE_COLUMNS);
            } else {
                memset(b + x * depth, 0, depth * TILE_COLUMNS * sizeof(REAL));
                NAME(pack)(b + x * depth, TILE_COLUMNS, &p->b, block.frame, k, block.column + x, depth, columns);
            }
        }
        for (int64_t y = block.row; y < bottom; y += TILE_ROWS) {
            int64_t rows = least(TILE_ROWS, bottom - y);
            if (rows < TILE_ROWS)
                memset(a, 0, sizeof(REAL) * TILE_ROWS * DEPTH);
            NAME(pack)(a, DEPTH, &p->a, block.frame, y, k, rows, depth);
            for (int64_t x = 0; x < block.columns; x += TILE_COLUMNS) {
                REAL *c = sum + y * stride + block.column + x;
                int64_t columns = least(TILE_COLUMNS, block.columns - x);
                if (rows == TILE_ROWS && columns == TILE_COLUMNS)
                    NAME(multiply_tile)(depth, a, b + x * depth, c, stride, p->resume || k > 0);
                else
                    NAME(multiply_edge)(depth, a, b + x * depth, c, stride, p->resume || k > 0, rows, columns);
            }
        }
    }
}

#undef Vector
#undef LANES
#undef TILE_COLUMNS
#undef REAL
#undef NAME
