/* The tensor kernels' arithmetic in plain C, so that the guard and the routes are tested where there is no GPU. */
#include "faults.h"

#include "kernels/cards.h"

#include <stdio.h>
#include <stdlib.h>

#define EACH_ELEMENT(rect)                                                                                             \
    for (int64_t frame = 0; frame < (rect).frames; frame++)                                                            \
        for (int64_t y = 0; y < (rect).rows; y++)                                                                      \
            for (int64_t x = 0; x < (rect).columns; x++)

static void survey(Device *device, const Survey *work)
{
    (void)device;
    const View *view = &work->values;
    int64_t size = type_size(view->type);
    EACH_ELEMENT(view->rect)
    {
        uint64_t bits = 0;
        memcpy(&bits, view_row(view, frame, y) + x * size, size);
        int64_t line = (view->rect.frame + frame) * work->frame_lines +
                       (work->by_column ? view->rect.column + x : view->rect.row + y);
        if (work->sums)
            line_sums_add(&work->sums[line], bits, view->type,
                          work->lines[line].largest >> word_fraction_bits(view->type));
        else
            line_survey_add(&work->lines[line], bits, view->type);
    }
}

static void profile(Device *device, const Profiling *work)
{
    (void)device;
    uint32_t words[sizeof(WorstLine) / sizeof(uint32_t)], most[COUNT_OF(words)] = {0};
    for (int64_t index = 0; index < work->count; index++) {
        WorstLine worst = {0};
        LineKind kind = profile_line(work, index, &worst);
        work->factor->nan_lines += kind == LINE_NAN;
        work->factor->extreme_lines += kind == LINE_EXTREME;
        memcpy(words, &worst, sizeof words);
        for (int i = 0; i < COUNT_OF(words); i++)
            most[i] = (uint32_t)greatest(most[i], words[i]);
    }
    memcpy(&work->factor->worst, most, sizeof most);
}

static void check(Device *device, const SumCheck *work)
{
    (void)device;
    EACH_ELEMENT(work->sum.rect)
    {
        const LineProfile *row = work->rows + frame * work->row_frame_lines + y;
        const LineProfile *column = work->columns + frame * work->column_frame_lines + x;
        double sum = element_load(view_row(&work->sum, frame, y), work->sum.type, x);
        if (!sum_is_safe(sum, work->sum.type, row, column, work->allowance))
            sum_check_mark(work, &row->risk, &column->risk, y, x);
    }
}

static void pick(Device *device, const Picking *work)
{
    (void)device;
    EACH_ELEMENT(work->to.rect)
    {
        picking_point(work, frame, y, x);
    }
}

static void mend(Device *device, const Mending *work)
{
    (void)device;
    EACH_ELEMENT(work->scaling.sum.rect)
    {
        mending_point(work, frame, y, x);
    }
}

static double as_half(double value)
{
    int unit = value == 0 || !isfinite(value) ? 0 : (int)greatest(ilogb(value), -14) - 10;
    return ldexp(rint(ldexp(value, -unit)), unit);
}

/* The imitated order keeps each line's values together, scaled but not split. */
static float *packed_value(const Matrix *packed, int64_t line, int64_t k)
{
    char *row = packed->data + line / PACKED_LINES * packed->batch_stride + k / PACKED_DEPTH * packed->pitch;
    return (float *)row + line % PACKED_LINES * PACKED_DEPTH + k % PACKED_DEPTH;
}

static void pack(Device *device, const Packing *packing)
{
    (void)device;
    const View *values = &packing->values;
    Matrix packed = {packing->packed.data, packing->packed.pitch, packing->packed.frame_stride};
    for (int64_t y = 0; y < values->rect.rows; y++)
        for (int64_t x = 0; x < values->rect.columns; x++) {
            float value = ((const float *)view_row(values, 0, y))[x];
            *packed_value(&packed, packing->by_column ? x : y, packing->by_column ? y : x) =
                ldexpf(value, -packing->lines[packing->by_column ? x : y].shift);
        }
    if (getenv("FAULT_TRACE"))
        fprintf(stderr, "packed %lld values\n", (long long)rect_pixels(values->rect));
}

static double scaled_value(const Product *p, const Matrix *matrix, int64_t batch, int64_t line, int64_t k)
{
    if (p->packed)
        return *packed_value(matrix, line, k);
    double value = matrix_at(matrix, p->type, batch, line, k);
    if (p->method == PRODUCT_MODULAR)
        return (double)modular_whole(value, matrix_line(matrix, batch, line));
    return p->method == PRODUCT_SPLIT ? (float)ldexp(value, -matrix_line(matrix, batch, line)->shift) : value;
}

/* High and low halves of each value of each line. Unless the product is split, the value and zero. */
static double *split_lines(const Product *p, Matrix matrix, int64_t batch, int64_t lines)
{
    bool splits = p->method == PRODUCT_SPLIT;
    double *halves = malloc(2 * lines * p->k * sizeof *halves), *pair = halves;
    if (!halves)
        abort();
    for (int64_t line = 0; line < lines; line++)
        for (int64_t k = 0; k < product_depth(p, batch); k++, pair += 2) {
            double value = scaled_value(p, &matrix, batch, line, k);
            pair[0] = splits ? as_half(value) : value;
            pair[1] = splits ? as_half(value - pair[0]) : 0;
        }
    return halves;
}

static double add_terms(const Product *p, double sum, const double *a, const double *b, int64_t depth)
{
    double run = 0;
    for (int64_t k = 0; k < depth; k++, a += 2, b += 2) {
        if (p->method != PRODUCT_SPLIT) {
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

/* The residues can only tell a sum that is within the moduli's capacity. */
static ExactSum add_whole_terms(const Product *p, const double *a, const double *b, int64_t depth)
{
    ExactSum sum = 0;
    for (int64_t k = 0; k < depth; k++)
        sum += (ExactSum)(int64_t)a[2 * k] * (int64_t)b[2 * k];
    if (fabs((double)sum) > 1.01 * moduli_capacity(p->moduli))
        abort();
    return sum;
}

static void imitate_sum(const Product *p, int64_t batch, int64_t y, int64_t x, const double *a, const double *b)
{
    if (p->method == PRODUCT_MODULAR) {
        modular_store(p, batch, y, x, add_whole_terms(p, a, b, product_depth(p, batch)));
        return;
    }
    double sum = p->resume ? matrix_at(&p->sum, p->sum_type, batch, y, x) : 0;
    sum = add_terms(p, sum, a, b, product_depth(p, batch));
    if (p->method == PRODUCT_SPLIT && p->finish)
        sum = ldexp(sum, matrix_line(&p->a, batch, y)->shift + matrix_line(&p->b, batch, x)->shift);
    element_store(p->sum.data + batch * p->sum.batch_stride + y * p->sum.pitch, p->sum_type, x,
                  real_round(p->sum_type, sum) + 0.0);
}

void imitate_tensor_product(const Product *p)
{
    Matrix columns = p->b;
    columns.transposed = !columns.transposed;
    for (int64_t batch = 0; batch < p->batches; batch++) {
        int64_t depth = product_depth(p, batch);
        double *a = split_lines(p, p->a, batch, p->m), *b = split_lines(p, columns, batch, p->n);
        for (int64_t y = 0; y < p->m; y++)
            for (int64_t x = 0; x < p->n; x++)
                imitate_sum(p, batch, y, x, a + 2 * y * depth, b + 2 * x * depth);
        free(b);
        free(a);
    }
}

Capabilities imitate_tensor_cores(Backend *backend, const char *card)
{
    backend->survey = survey;
    backend->profile = profile;
    backend->pack = pack;
    backend->check = check;
    backend->pick = pick;
    backend->mend = mend;
    enum { HOPPER = 90 };
    int capability = strcmp(card, "1") == 0 ? HOPPER : (int)strtol(card, NULL, 10);
    return card_capabilities(capability, capability == HOPPER);
}
