/* matmul: its keys and shapes. */
#include "ops/matmul/matmul.h"

#include "engine/broadcast.h"
#include "ops/align.h"

#include <inttypes.h>

/* A factor as it takes part, after any transpose. */
typedef struct Factor {
    Operand *operand;
    bool vector, transposed;
    int64_t rows, columns;
} Factor;

static Factor read_factor(StepBuilder *builder, const char *key, const char *transpose_key, bool left)
{
    Factor factor = {.operand = builder_operand(builder, key)};
    if (!factor.operand)
        return factor;
    const ArrayInfo *info = factor.operand->info;
    if (info->channels > 1 || info->layout == LAYOUT_SCALAR)
        section_refuse(builder->section, key,
                       "%s in [%s] is %s (%s), and matmul takes vectors, matrices and stacks of matrices%s", key,
                       builder->section->name, info->channels > 1 ? "an image with channels" : "a single number",
                       array_shape_label(info).text,
                       info->layout == LAYOUT_IMAGE ? "; if it is a stack, copy it with layout = stack" : "");
    factor.vector = info->layout == LAYOUT_VECTOR;
    factor.transposed = section_flag(builder->section, transpose_key);
    if (factor.vector)
        factor.transposed = left; /* as in NumPy: a row on the left, a column on the right */
    factor.rows = factor.transposed ? info->columns : info->rows;
    factor.columns = factor.transposed ? info->rows : info->columns;
    return factor;
}

static bool refuse_shapes(const Section *section, const Factor *a, const Factor *b)
{
    const char *a_fix = a->transposed ? "transpose_a = no" : "transpose_a = yes";
    const char *b_fix = b->transposed ? "transpose_b = no" : "transpose_b = yes";
    const char *hint = "";
    if (!b->vector && a->columns == b->columns)
        hint = !a->vector && a->rows == b->rows
                   ? arena_format(section->arena, "; it would fit with %s, or with %s", a_fix, b_fix)
                   : arena_format(section->arena, "; it would fit with %s", b_fix);
    else if (!a->vector && a->rows == b->rows)
        hint = arena_format(section->arena, "; it would fit with %s", a_fix);
    else if (!a->vector && !b->vector && a->rows == b->columns)
        hint = arena_format(section->arena, "; it would fit with a and b swapped, or with %s and %s", a_fix, b_fix);
    return section_refuse(
        section, "b", "[%s] cannot multiply a (%s%s) by b (%s%s): %" PRId64 " columns against %" PRId64 " rows%s",
        section->name, array_shape_label(a->operand->info).text, a->transposed && !a->vector ? ", transposed" : "",
        array_shape_label(b->operand->info).text, b->transposed ? ", transposed" : "", a->columns, b->rows, hint);
}

static bool shape_result(const Section *section, const Factor *a, const Factor *b, ArrayInfo *result)
{
    const ArrayInfo *left = a->operand->info, *right = b->operand->info;
    bool stack = layout_has_frames(left->layout) || layout_has_frames(right->layout);
    if (a->columns != b->rows)
        return refuse_shapes(section, a, b);
    if (left->frames != right->frames && left->frames != 1 && right->frames != 1)
        return section_refuse(section, "b", "[%s] cannot multiply a (%s) by b (%s): the stacks differ in length",
                              section->name, array_shape_label(left).text, array_shape_label(right).text);
    *result = (ArrayInfo){.layout = layout_with(stack, false),
                          .frames = left->frames == 1 ? right->frames : left->frames,
                          .rows = a->rows,
                          .columns = b->columns,
                          .channels = 1,
                          .picture = left->picture ? left->picture : right->picture};
    if (!stack && (a->vector || b->vector)) {
        result->layout = a->vector && b->vector ? LAYOUT_SCALAR : LAYOUT_VECTOR;
        result->rows *= result->columns;
        result->columns = 1;
    }
    return true;
}

static Dimension outer_dimension(const Factor *factor, bool left)
{
    Axes axes = array_axes(factor->operand->info);
    return factor->vector ? (Dimension){.length = 1}
                          : axes.list[axes_frame_count(&axes) + (left == factor->transposed)];
}

static void name_result(const StepBuilder *builder, const Factor *a, const Factor *b, ArrayInfo *result)
{
    Axes axes = align_frame_axes(builder, result);
    const Dimension outer[] = {outer_dimension(a, true), outer_dimension(b, false)};
    for (int i = 0; i < COUNT_OF(outer); i++) {
        if ((i ? b : a)->vector && !layout_has_columns(result->layout))
            continue;
        /* No array has a dimension twice, as a.T @ a would. */
        bool twice = axes_place_of(&axes, outer[i].id) >= 0 || (outer[i].name && axes_find(&axes, outer[i].name) >= 0);
        axes_insert(&axes, axes.count, twice ? (Dimension){.length = outer[i].length} : outer[i]);
    }
    align_adopt(builder, &axes);
    if (!axes_objection(&axes))
        array_set_axes(result, &axes, builder->arena);
}

static bool read_addend(StepBuilder *builder, Matmul *matmul, const ArrayInfo *result)
{
    const Section *section = builder->section;
    if (!section_entry(section, "c")) {
        section_number(section, "beta");
        builder_warn_unused(builder, "beta", "to c, which is not given");
        return true;
    }
    if (builder->unstacks)
        return section_refuse(section, "c",
                              "[%s] multiplies a stack and a vector, which takes no c; add it in a later step",
                              section->name);
    matmul->beta = section_number(section, "beta");
    Operand *c = builder_operand(builder, "c");
    if (!c || !align_operand_to(builder, "c", c, result))
        return false;
    if (!broadcast_fits(c->info, result))
        return section_refuse(section, "c", "c in [%s] is %s, which does not broadcast to the product's %s",
                              section->name, array_shape_label(c->info).text, array_shape_label(result).text);
    align_check_coordinates(builder, result, c->info);
    return true;
}

static const char *const METHODS[] = {
    [MATMUL_AUTO] = "auto",   [MATMUL_TILED] = "tiled", [MATMUL_TENSOR] = "tensor",
    [MATMUL_NAIVE] = "naive", [MATMUL_BLAS] = "blas",
};

static bool prepare(StepBuilder *builder)
{
    const Section *section = builder->section;
    Factor a = read_factor(builder, "a", "transpose_a", true), b = read_factor(builder, "b", "transpose_b", false);
    Matmul *matmul = builder_set_action(builder, &MATMUL_ACTION, sizeof *matmul);
    ArrayInfo result = {0};
    if (!a.operand || !b.operand || !error_ok(builder->arena->error) ||
        !align_operands(builder, "b", (const char *[]){"a", "b"}) || !shape_result(section, &a, &b, &result))
        return false;
    align_check_coordinates(builder, a.operand->info, b.operand->info);
    name_result(builder, &a, &b, &result);
    bool narrow = a.operand->type == TYPE_FLOAT32 && b.operand->type == TYPE_FLOAT32;
    Type type = a.operand->type = b.operand->type = builder_work_type(builder, narrow ? TYPE_FLOAT32 : TYPE_FLOAT64);
    *matmul = (Matmul){.frames = result.frames,
                       .m = result.rows,
                       .n = result.columns,
                       .k = a.columns,
                       .transposed = {a.transposed, b.transposed}};
    if (a.vector && result.layout == LAYOUT_VECTOR) {
        /* The result is held as a column, and x B as a column is B' x. */
        Operand vector = *a.operand;
        *a.operand = *b.operand;
        *b.operand = vector;
        matmul->transposed[INPUT_A] = !b.transposed;
        matmul->transposed[INPUT_B] = false;
    }
    builder->unstacks = layout_has_frames(result.layout) && (a.vector || b.vector);
    builder->unstacked = a.vector ? AXIS_ROWS : AXIS_COLUMNS;
    matmul->alpha = section_number(section, "alpha");
    matmul->asked = CHOICE(METHODS, section_word(section, "method"));
    builder->task.work =
        (Work){2 * (double)matmul->frames * (double)matmul->m * (double)matmul->n * (double)matmul->k, "FLOP"};
    builder->task.uses_blas = matmul->asked == MATMUL_BLAS;
    builder->wants_spare = builder->wide_spare = true;
    matmul->block = builder_block(builder, matmul->asked == MATMUL_NAIVE);
    return read_addend(builder, matmul, &result) && builder_set_result(builder, &result, type);
}

static const Key KEYS[] = {
    {"a", "ARRAY", NULL, "the left factor", true},
    {"b", "ARRAY", NULL, "the right factor", true},
    {"transpose_a", FORM_FLAG, "no", "use the transpose of a", false},
    {"transpose_b", FORM_FLAG, "no", "use the transpose of b", false},
    {"alpha", "X", "1", "multiplies the product", false},
    {"c", "ARRAY", NULL, "is added to the product, broadcast as in NumPy", false},
    {"beta", "X", "1", "multiplies c", false},
    {"method", "auto tiled tensor naive blas", "auto", "the kernel", false},
    KEY_BLOCK,
    {0},
};

const Op OP_MATMUL = {
    .syntax = {"matmul", KEYS, NULL},
    .summary = "alpha * a @ b + beta * c",
    .example =
        "[table]\nop = generate\nrows = 1000\ncolumns = 20\npattern = normal\n\n"
        "[covariance]\nop = matmul\na = table\nb = table\ntranspose_a = yes\nalpha = 1/999\noutput = covariance.h5\n",
    .prepare = prepare,
};
