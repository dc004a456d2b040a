/* The tensor kernels' arithmetic in plain C, so that the guard and the routes are tested where there is no GPU. */
#include "faults.h"

#include <stdio.h>
#include <stdlib.h>

void imitate_survey(Device *device, const Survey *survey)
{
    (void)device;
    const Rect *rect = &survey->values.rect;
    for (int64_t y = 0; y < rect->rows; y++)
        for (int64_t x = 0; x < rect->columns; x++) {
            uint32_t bits;
            memcpy(&bits, view_row(&survey->values, 0, y) + x * sizeof bits, sizeof bits);
            line_survey_add(&survey->lines[survey->by_column ? rect->column + x : rect->row + y], bits);
        }
}

static double as_half(double value)
{
    int unit = value == 0 ? 0 : (int)greatest(ilogb(value), -14) - 10;
    return ldexp(rint(ldexp(value, -unit)), unit);
}

/* The imitated order keeps each line's values together, scaled but not split. */
static float *packed_value(const Matrix *packed, int64_t line, int64_t k)
{
    char *row = packed->data + line / PACKED_LINES * packed->batch_stride + k / PACKED_DEPTH * packed->pitch;
    return (float *)row + line % PACKED_LINES * PACKED_DEPTH + k % PACKED_DEPTH;
}

void imitate_pack(Device *device, const Packing *packing)
{
    (void)device;
    const View *values = &packing->values;
    Matrix packed = {packing->packed.data, packing->packed.pitch, packing->packed.frame_stride};
    for (int64_t y = 0; y < values->rect.rows; y++)
        for (int64_t x = 0; x < values->rect.columns; x++) {
            int64_t line = (packing->by_column ? values->rect.column + x : values->rect.row + y);
            float value = ((const float *)view_row(values, 0, y))[x];
            *packed_value(&packed, packing->by_column ? x : y, packing->by_column ? y : x) =
                ldexpf(value, -line_survey_shift(&packing->lines[line]));
        }
    if (getenv("FAULT_TRACE"))
        fprintf(stderr, "packed %lld values\n", (long long)rect_pixels(values->rect));
}

static double scaled_value(const Product *p, const Matrix *matrix, int64_t batch, int64_t line, int64_t k,
                           const LineSurvey *surveys)
{
    if (p->packed)
        return *packed_value(matrix, line, k);
    double value = matrix_at(matrix, p->type, batch, line, k);
    return surveys ? (float)ldexp(value, -line_survey_shift(&surveys[line])) : value;
}

/* High and low halves of each value of each line. Without surveys, the value and zero. */
static double *split_lines(const Product *p, Matrix matrix, int64_t batch, int64_t lines, const LineSurvey *surveys)
{
    double *halves = malloc(2 * lines * p->k * sizeof *halves), *pair = halves;
    if (!halves)
        abort();
    for (int64_t line = 0; line < lines; line++)
        for (int64_t k = 0; k < product_depth(p, batch); k++, pair += 2) {
            double value = scaled_value(p, &matrix, batch, line, k, surveys);
            pair[0] = surveys ? as_half(value) : value;
            pair[1] = surveys ? as_half(value - pair[0]) : 0;
        }
    return halves;
}

static double add_terms(const Product *p, double sum, const double *a, const double *b, int64_t depth)
{
    double run = 0;
    for (int64_t k = 0; k < depth; k++, a += 2, b += 2) {
        if (p->method == PRODUCT_TENSOR) {
            sum = fma(a[0], b[0], sum);
            continue;
        }
        run += a[0] * b[0] + a[0] * b[1] + a[1] * b[0];
        if ((k + 1) % SPLIT_RUN == 0 || k + 1 == depth) {
            sum = (float)(sum + run);
            run = 0;
        }
    }
    return sum;
}

void imitate_tensor_product(const Product *p)
{
    Matrix columns = p->b;
    columns.transposed = !columns.transposed;
    for (int64_t batch = 0; batch < p->batches; batch++) {
        int64_t depth = product_depth(p, batch);
        double *a = split_lines(p, p->a, batch, p->m, p->a_lines),
               *b = split_lines(p, columns, batch, p->n, p->b_lines);
        for (int64_t y = 0; y < p->m; y++)
            for (int64_t x = 0; x < p->n; x++) {
                double sum = p->resume ? matrix_at(&p->sum, p->sum_type, batch, y, x) : 0;
                sum = add_terms(p, sum, a + 2 * y * depth, b + 2 * x * depth, depth);
                if (p->finish && p->a_lines && p->b_lines)
                    sum = ldexp(sum, line_survey_shift(&p->a_lines[y]) + line_survey_shift(&p->b_lines[x]));
                element_store(p->sum.data + batch * p->sum.batch_stride + y * p->sum.pitch, p->sum_type, x,
                              real_round(p->sum_type, sum) + 0.0);
            }
        free(b);
        free(a);
    }
}
