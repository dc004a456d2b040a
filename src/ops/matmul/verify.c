/*
 * verify for matmul, on the host, in float64 and in quadratic time.
 *
 * C x is compared with A (B x) for a random x. The worst-case rounding of a whole row would hide a wrong element, so
 * that only ranks the rows. The most suspect ones are then worked out in full, and each of their elements is held to
 * the method's own error bound. A right result can therefore never fail.
 */
#include "engine/broadcast.h"
#include "kernels/pattern.h"
#include "ops/matmul/matmul.h"
#include "ops/matmul/matvec.h"

#include <float.h>

#include <stdlib.h>

/* Rows with NaN or Inf cannot be ranked, so they have places of their own. */
enum { RANKED_SUSPECTS = 4, SUSPECTS = RANKED_SUSPECTS + 2 };

/* One frame's check. */
typedef struct Check {
    Task *task;
    const Matmul *matmul;
    int64_t frame;
    int64_t suspects[SUSPECTS];
    int suspect_count;
} Check;

static int64_t memory_needed(const Matmul *matmul)
{
    int64_t screening = 4 * matmul->n + 2 * matmul->k + 7 * matmul->m;
    return greatest(screening, SUSPECTS * (matmul->k + 3 * matmul->n) + 2 * matmul->n) * (int64_t)sizeof(double);
}

int64_t matmul_verify_bytes(const Task *task)
{
    const Matmul *matmul = task->state;
    return memory_needed(matmul) + greatest(matmul->k, matmul->n) * (int64_t)sizeof(double);
}

static double *take(double **memory, int64_t count)
{
    *memory += count;
    return *memory - count;
}

static HostMatrix matrix_of(const Check *check, const Band *band, bool transposed)
{
    return (HostMatrix){band, band->info.frames == 1 ? 0 : check->frame, transposed};
}

static HostMatrix factor(const Check *check, int input, bool turned)
{
    return matrix_of(check, check->task->inputs[input], check->matmul->transposed[input] != turned);
}

/* A vector is held as a column, and is a row of a result that has columns. */
static HostMatrix addend(const Check *check)
{
    const Band *c = check->task->inputs[INPUT_C];
    return matrix_of(check, c, c->info.layout == LAYOUT_VECTOR && layout_has_columns(check->task->result->info.layout));
}

/* Random signs and sizes, scaled so that every column of B counts alike. Columns of B or of a bias row with NaN or Inf
 * get 0. */
static void draw_x(const Check *check, double *x, double *memory)
{
    const Matmul *matmul = check->matmul;
    double *ones = take(&memory, matmul->k), *sums = take(&memory, 2 * matmul->n), *sizes = sums + matmul->n;
    for (int64_t k = 0; k < matmul->k; k++)
        ones[k] = 1;
    matvec(check->task, factor(check, INPUT_B, true), &(Vectors){.count = 1, .x = ones, .sums = sums, .sizes = sizes});
    bool has_bias = matmul->beta != 0 && host_matrix_rows(addend(check)) == 1 && host_matrix_columns(addend(check)) > 1;
    if (has_bias)
        host_matrix_row(check->task, addend(check), 0, sums);
    for (int64_t j = 0; j < matmul->n; j++) {
        uint64_t bits = random_bits(check->frame, j);
        x[j] = (bits & 1 ? 1 : -1) * (1 + random_fraction(bits)) / (sizes[j] > DBL_MIN ? sizes[j] : 1);
        x[j] = isfinite(sizes[j]) && (!has_bias || isfinite(sums[j])) ? x[j] : 0;
    }
}

/* Returns M x, followed by |M| |x|. */
static double *apply(const Check *check, HostMatrix matrix, const double *x, double **memory)
{
    int64_t rows = host_matrix_rows(matrix);
    double *sums = take(memory, 2 * rows);
    matvec(check->task, matrix, &(Vectors){.count = 1, .x = x, .sums = sums, .sizes = sums + rows, .skip_zeros = true});
    return sums;
}

static void subtract_addend(const Check *check, const double *x, double *residuals, double *memory)
{
    const Matmul *matmul = check->matmul;
    HostMatrix c = addend(check);
    double whole = 0;
    for (int64_t j = 0; j < matmul->n; j++)
        whole += x[j];
    const double *cx = apply(check, c, host_matrix_columns(c) == 1 ? &whole : x, &memory);
    for (int64_t i = 0; i < matmul->m; i++)
        residuals[i] -= matmul->beta * cx[host_matrix_rows(c) == 1 ? 0 : i];
}

/* Adds the rows with the highest scores, up to `most` in all. A negative score is passed over. */
static void add_suspects(Check *check, const double *scores, int most)
{
    int first = check->suspect_count;
    while (check->suspect_count < most) {
        int64_t worst = -1;
        for (int64_t i = 0; i < check->matmul->m; i++) {
            bool better = scores[i] >= 0 && (worst < 0 || scores[i] > scores[worst]);
            for (int s = first; s < check->suspect_count && better; s++)
                better = check->suspects[s] != i;
            worst = better ? i : worst;
        }
        if (worst < 0)
            return;
        check->suspects[check->suspect_count++] = worst;
    }
}

static void find_suspects(Check *check, double *memory)
{
    const Matmul *matmul = check->matmul;
    int64_t m = matmul->m;
    double *x = take(&memory, matmul->n);
    draw_x(check, x, memory);
    const double *bx = apply(check, factor(check, INPUT_B, false), x, &memory);
    const double *want = apply(check, factor(check, INPUT_A, false), bx, &memory);
    double *scores = apply(check, matrix_of(check, check->task->result, false), x, &memory);
    if (matmul->beta != 0)
        subtract_addend(check, x, scores, memory);
    for (int64_t i = 0; i < m; i++) {
        double scale = fabs(matmul->alpha) * want[m + i] + (isfinite(scores[m + i]) ? scores[m + i] : 0) + DBL_MIN;
        double score = fabs(scores[i] - matmul->alpha * want[i]) / scale;
        /* Among the other rows, those that should be finite come first, and chance settles the rest. */
        scores[m + i] = isfinite(score) ? -1 : isfinite(want[i]) + random_fraction(random_bits(check->frame, i));
        scores[i] = isfinite(score) ? score : -1;
    }
    check->suspect_count = 0;
    add_suspects(check, scores, RANKED_SUSPECTS);
    add_suspects(check, scores + m, SUSPECTS);
    /* A reduction need not round alike on all ranks. */
    team_broadcast(check->task->context->team, 0, check->suspects, sizeof check->suspects);
    team_broadcast(check->task->context->team, 0, &check->suspect_count, sizeof check->suspect_count);
}

/* The most that the method and this check can be off, as a share of the sum of magnitudes. */
static double relative_bound(const Check *check, int64_t row, int64_t column)
{
    const Matmul *matmul = check->matmul;
    bool repaired = matmul_is_repaired(matmul, INPUT_A, row) || matmul_is_repaired(matmul, INPUT_B, column);
    const Route *route = repaired ? &matmul->repair.route : matmul->taken;
    double k = (double)matmul->k, terms = route->segment ? fmin((double)route->segment, k) : k;
    /* Segments are added in float64, as are the ranks' shares of the check. */
    double additions = (double)check->task->ranks + (route->segment ? k / (double)route->segment : 0);
    return route_kernel(route)->bound(check->task->result->info.type, terms) +
           (additions + 2 + k * k * DBL_EPSILON) * DBL_EPSILON;
}

static bool is_right(const Check *check, double bound, double got, double sum, double size, double added)
{
    const Matmul *matmul = check->matmul;
    bool narrow = check->task->result->info.type == TYPE_FLOAT32;
    double want = matmul->alpha * sum + added, scaled = fabs(matmul->alpha) * size;
    if (!isfinite(got)) /* a partial sum may overflow although the whole does not */
        return isnan(want) || !((1 + bound) * fmax(size, scaled + fabs(added)) < (narrow ? FLT_MAX : DBL_MAX));
    double underflow = (fabs(matmul->alpha) * (double)matmul->k + 1) * (narrow ? 0x1p-149 : 0x1p-1073);
    double rounding = (narrow ? FLT_EPSILON : 2 * DBL_EPSILON) * (scaled + fabs(added));
    return isfinite(want) ? fabs(got - want) <= bound * scaled + rounding + underflow : !narrow && isinf(size);
}

static void examine_suspects(const Check *check, double *memory)
{
    Task *task = check->task;
    const Matmul *matmul = check->matmul;
    int64_t n = matmul->n;
    double *rows = take(&memory, SUSPECTS * matmul->k), *got = take(&memory, n), *c = take(&memory, n);
    Vectors exact = {.count = check->suspect_count,
                     .x = rows,
                     .sums = take(&memory, SUSPECTS * n),
                     .sizes = take(&memory, SUSPECTS * n),
                     .carries = take(&memory, SUSPECTS * n)};
    for (int s = 0; s < exact.count; s++)
        host_matrix_row(task, factor(check, INPUT_A, false), check->suspects[s], rows + s * matmul->k);
    matvec(task, factor(check, INPUT_B, true), &exact);

    for (int s = 0; s < exact.count; s++) {
        int64_t i = check->suspects[s];
        host_matrix_row(task, matrix_of(check, task->result, false), i, got);
        if (matmul->beta != 0)
            host_matrix_row(task, addend(check), host_matrix_rows(addend(check)) == 1 ? 0 : i, c);
        team_agree(task->context->team, task->context->error); /* what a failed rank sent means nothing */
        for (int64_t j = 0; j < n && error_ok(task->context->error); j++) {
            double added = matmul->beta == 0 ? 0 : matmul->beta * c[host_matrix_columns(addend(check)) == 1 ? 0 : j];
            if (!is_right(check, relative_bound(check, i, j), got[j], exact.sums[s * n + j], exact.sizes[s * n + j],
                          added))
                task_report_wrong(task, &task->result->info, (check->frame * matmul->m + i) * n + j, got[j],
                                  matmul->alpha * exact.sums[s * n + j] + added);
        }
    }
}

void matmul_verify(Task *task)
{
    Context *context = task->context;
    Check check = {.task = task, .matmul = task->state};
    if (rect_is_empty(array_rect(&task->result->info)))
        return;
    double *memory = host_allocate(memory_needed(check.matmul), context->error);
    for (; team_agree(context->team, context->error) && check.frame < check.matmul->frames; check.frame++) {
        find_suspects(&check, memory);
        examine_suspects(&check, memory);
    }
    free(memory);
}
