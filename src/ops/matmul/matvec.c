#include "ops/matmul/matvec.h"

#include "engine/gather.h"

#include <stdlib.h>

enum { RUN = 256 };

/* Adds the terms of one stored row's columns [first, end), counted from the piece's start. */
static void add_run(HostMatrix matrix, const Vectors *vectors, const View *piece, int64_t row, int64_t first,
                    int64_t end)
{
    double values[RUN];
    int64_t count = end - first, y = piece->rect.row + row, left = piece->rect.column + first;
    for (int64_t i = 0; i < count; i++)
        values[i] = element_load(view_row(piece, 0, row), piece->type, first + i);
    for (int64_t v = 0; v < vectors->count; v++) {
        const double *x = vectors->x + v * host_matrix_columns(matrix);
        double *sums = vectors->sums + v * host_matrix_rows(matrix);
        double *sizes = vectors->sizes + v * host_matrix_rows(matrix);
        if (vectors->carries) {
            double *carries = vectors->carries + v * host_matrix_rows(matrix);
            for (int64_t i = 0; i < count; i++) {
                int64_t to = matrix.transposed ? left + i : y;
                double term = values[i] * x[matrix.transposed ? y : left + i], sum = sums[to] + term;
                double taken = sum - sums[to];
                carries[to] += (sums[to] - (sum - taken)) + (term - taken);
                sums[to] = sum;
                sizes[to] += fabs(term);
            }
            continue;
        }
        if (matrix.transposed) {
            double factor = x[y];
            for (int64_t i = 0; i < count && !(vectors->skip_zeros && factor == 0); i++) {
                sums[left + i] += values[i] * factor;
                sizes[left + i] += fabs(values[i] * factor);
            }
            continue;
        }
        double sum = 0, size = 0;
#pragma omp simd reduction(+ : sum, size)
        for (int64_t i = 0; i < count; i++) {
            double term = vectors->skip_zeros && x[left + i] == 0 ? 0 : values[i] * x[left + i];
            sum += term;
            size += fabs(term);
        }
        sums[y] += sum;
        sizes[y] += size;
    }
}

/* Threads share out whichever axis the result runs along. */
static void add_piece(HostMatrix matrix, const Vectors *vectors, const View *piece, int threads)
{
    int64_t runs = divide_up(piece->rect.columns, RUN), rows = piece->rect.rows;
#pragma omp parallel for num_threads(threads) if (runs * rows > 64)
    for (int64_t outer = 0; outer < (matrix.transposed ? runs : rows); outer++)
        for (int64_t inner = 0; inner < (matrix.transposed ? rows : runs); inner++) {
            int64_t first = (matrix.transposed ? outer : inner) * RUN;
            add_run(matrix, vectors, piece, matrix.transposed ? inner : outer, first,
                    least(first + RUN, piece->rect.columns));
        }
}

void matvec(const Task *task, HostMatrix matrix, const Vectors *vectors)
{
    Context *context = task->context;
    const ArrayInfo *info = &matrix.band->info;
    int64_t length = vectors->count * host_matrix_rows(matrix);
    memset(vectors->sums, 0, length * sizeof(double));
    memset(vectors->sizes, 0, length * sizeof(double));
    if (vectors->carries)
        memset(vectors->carries, 0, length * sizeof(double));
    Rect owned = band_owned(matrix.band, context->team->rank);
    owned.frame = matrix.frame;
    owned.frames = 1;
    Grid grid = ring_grid(&context->ring, owned, type_size(info->type));
    for (int64_t i = 0; i < grid_count(grid, owned); i++) {
        Slot slot = ring_take(&context->ring, info->type, 1, grid_piece(grid, owned, i));
        band_fill_slot(matrix.band, context, &slot);
        if (error_ok(context->error))
            add_piece(matrix, vectors, &slot.view, context->device->threads);
    }
    for (int64_t i = 0; i < length && vectors->carries; i++)
        vectors->sums[i] += isfinite(vectors->carries[i]) ? vectors->carries[i] : 0;
    team_add(context->team, vectors->sums, length);
    team_add(context->team, vectors->sizes, length);
}

void host_matrix_row(const Task *task, HostMatrix matrix, int64_t row, double *values)
{
    Rect rect = {
        .frame = matrix.frame, .row = row, .column = 0, .frames = 1, .rows = 1, .columns = host_matrix_columns(matrix)};
    Type type = matrix.band->info.type;
    View line = view_dense(host_allocate(rect.columns * type_size(type), task->context->error), type, 1,
                           matrix.transposed ? rect_transposed(rect) : rect);
    band_share(matrix.band, task->context, line.rect, &line);
    for (int64_t i = 0; i < rect.columns && error_ok(task->context->error); i++)
        values[i] = element_load(line.data, type, i);
    free(line.data);
}
