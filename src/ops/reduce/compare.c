#include "engine/differ.h"
#include "ops/align.h"

#include <inttypes.h>

typedef struct Compare {
    double rtol, atol;
    Strips strips;
} Compare;

static void locate(const void *op, int rank, Tile *tile)
{
    const Compare *compare = ((const Task *)op)->state;
    tile->inputs[0] = tile->inputs[1] = tile->output = strips_at(&compare->strips, rank, tile->index);
}

static void compute(void *op, const Tile *tile, const View *inputs, const View *output)
{
    (void)tile, (void)output;
    const Task *task = op;
    const Compare *compare = task->state;
    Comparison comparison = {.a = inputs[0],
                             .b = inputs[1],
                             .rtol = compare->rtol,
                             .atol = compare->atol,
                             .rows = compare->strips.whole.rows,
                             .columns = compare->strips.whole.columns,
                             .slots = (Difference *)task->scratch.data};
    DEVICE_CALL(task->context->device, compare, &comparison);
}

static void fit(Task *task, int64_t limit)
{
    Compare *compare = task->state;
    compare->strips = task_strips(task, limit);
    task->scratch_bytes = DIFFER_BYTES;
    task_reserve(task, task_sweep(task, strips_count(&compare->strips), locate, compute), 1);
}

static void begin(Task *task)
{
    differ_clear(task, task->scratch.data);
    task_start_sweep(task);
}

static int digits(const Band *band)
{
    return band->info.type == TYPE_FLOAT32 ? 9 : 17;
}

static void end(Task *task)
{
    Context *context = task->context;
    const ArrayInfo *info = &task->inputs[0]->info;
    int64_t elements = array_bytes(info) / type_size(info->type);
    Difference worst = differ_collect(task, task->scratch.data);
    if (!team_agree(context->team, context->error))
        return;
    if (worst.count == 0 && !task->loop)
        log_result(context->log, "[%s] all %" PRId64 " elements match", task->section->name, elements);
    else if (worst.count > 0)
        error_set(context->error, STATUS_DIFFERENT,
                  "%" PRId64 " of %" PRId64 " elements differ; the worst is at %s, where a = %.*g and b = %.*g",
                  worst.count, elements, array_index_label(info, worst.index).text, digits(task->inputs[0]), worst.a,
                  digits(task->inputs[1]), worst.b);
}

static bool prepare(StepBuilder *builder)
{
    static const Action ACTION = {.fit = fit, .begin = begin, .end = end};
    const Section *section = builder->section;
    Operand *a = builder_operand(builder, "a"), *b = builder_operand(builder, "b");
    Compare *compare = builder_set_action(builder, &ACTION, sizeof *compare);
    if (!a || !b || !compare)
        return false;
    if (!array_same_extent(a->info, b->info))
        return section_refuse(section, "b", "[%s] cannot compare a (%s, %s) with b (%s, %s): the shapes differ",
                              section->name, array_shape_label(a->info).text, layout_name(a->info->layout),
                              array_shape_label(b->info).text, layout_name(b->info->layout));
    if (!align_operand_to(builder, "b", b, a->info))
        return false;
    align_check_coordinates(builder, a->info, b->info);
    compare->rtol = builder_tolerance(builder, "rtol");
    compare->atol = builder_tolerance(builder, "atol");
    builder->task.streams = true;
    return error_ok(builder->arena->error);
}

static const Key KEYS[] = {
    {"a", "ARRAY", NULL, "the array to check", true},
    {"b", "ARRAY", NULL, "the array to check it against", true},
    {"rtol", "X", "0", "the difference allowed, relative to b", false},
    {"atol", "X", "0", "the difference allowed on top of that", false},
    {0},
};

const Op OP_COMPARE = {
    .syntax = {"compare", KEYS, NULL},
    .summary = "fail the job unless two arrays agree",
    .example = "[exact]\nop = generate\nrows = 50\ncolumns = 50\ndtype = float64\n\n"
               "[rounded]\nop = copy\ninput = exact\ndtype = float32\n\n"
               "[check]\nop = compare\na = rounded\nb = exact\nrtol = 1e-7\n",
    .prepare = prepare,
};
