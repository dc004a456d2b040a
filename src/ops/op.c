#include "ops/op.h"

enum { MAX_BLOCK_THREADS = 1024 };

StepBuilder builder_inner(const StepBuilder *builder)
{
    return (StepBuilder){.section = builder->section,
                         .arena = builder->arena,
                         .log = builder->log,
                         .find = builder->find,
                         .find_joined = builder->find_joined,
                         .has_step = builder->has_step,
                         .add_inner = builder->add_inner,
                         .planner = builder->planner,
                         .statistics = builder->statistics,
                         .iteration = builder->iteration,
                         .task.outcome = builder->task.outcome};
}

Operand *builder_add_band(StepBuilder *builder, Band *band)
{
    if (!band)
        return NULL;
    assert(builder->operand_count < MAX_INPUTS);
    Operand *operand = &builder->operands[builder->operand_count++];
    *operand = (Operand){band, &band->info, band->info.type};
    return operand;
}

Operand *builder_add_operand(StepBuilder *builder, const char *key, const char *name, ReadOptions options)
{
    if (builder->operand_count == MAX_INPUTS)
        section_refuse(builder->section, key, "[%s] reads more than %d arrays", builder->section->name, MAX_INPUTS);
    return error_ok(builder->arena->error) ? builder_add_band(builder, builder->find(builder, key, name, options))
                                           : NULL;
}

Operand *builder_operand(StepBuilder *builder, const char *key)
{
    return builder_add_operand(builder, key, section_text(builder->section, key), (ReadOptions){0});
}

void *builder_set_tile_op(StepBuilder *builder, const TileOp *op, size_t state_bytes)
{
    builder->task.stage = (Stage){.op = op, .state = arena_allocate(builder->arena, state_bytes)};
    builder->task.streams = op->locality != LOCALITY_ELSEWHERE;
    return builder->task.stage.state;
}

void *builder_set_action(StepBuilder *builder, const Action *action, size_t state_bytes)
{
    builder->task.action = action;
    builder->task.state_bytes = state_bytes;
    builder->task.state = arena_allocate(builder->arena, state_bytes);
    return builder->task.state;
}

Type builder_work_type(StepBuilder *builder, Type natural)
{
    if (!builder->has_dtype || !type_is_float(builder->dtype))
        return natural;
    builder->corrected |= natural == TYPE_INT32 && builder->dtype == TYPE_FLOAT32;
    return builder->dtype == TYPE_FLOAT64 ? TYPE_FLOAT64 : type_as_float(natural);
}

bool builder_set_result(StepBuilder *builder, const ArrayInfo *info, Type type)
{
    builder->has_result = true;
    builder->result = *info;
    builder->result.type = type;
    if (array_is_too_large(info))
        section_refuse(builder->section, NULL, "[%s] would be %s, and an array holds at most 2^48 elements",
                       builder->section->name, array_shape_label(info).text);
    return error_ok(builder->arena->error);
}

bool builder_give_axes(const StepBuilder *builder, const char *key, ArrayInfo *info, const Axes *axes)
{
    const char *objection = axes_objection(axes);
    if (objection)
        return section_refuse(builder->section, key, "[%s] would have %s", builder->section->name, objection);
    array_set_axes(info, axes, builder->arena);
    return error_ok(builder->arena->error);
}

bool builder_rearrange(StepBuilder *builder, const Rearrangement *rearrangement, const ArrayInfo *result)
{
    const Operand *input = &builder->operands[0];
    builder->task.stage = rearrangement_stage(rearrangement, input->info, result, builder->arena);
    builder->task.streams = rearrangement_streams(rearrangement, input->band);
    return builder_set_result(builder, result, input->type);
}

bool builder_rearrange_operand(const StepBuilder *builder, Operand *operand, const Rearrangement *rearrangement,
                               const ArrayInfo *result)
{
    StepBuilder inner = builder_inner(builder);
    builder_add_band(&inner, operand->band);
    Band *band = builder_rearrange(&inner, rearrangement, result) ? inner.add_inner(&inner) : NULL;
    if (band)
        *operand = (Operand){band, &band->info, operand->type};
    return band != NULL;
}

void builder_drop_orientation(const StepBuilder *builder, ArrayInfo *info)
{
    PictureOrigin *copy =
        info->picture && info->picture->orientation ? arena_allocate(builder->arena, sizeof *copy) : NULL;
    if (!copy)
        return;
    *copy = *info->picture;
    copy->orientation = 0;
    info->picture = copy;
}

void builder_warn_unused(const StepBuilder *builder, const char *key, const char *when)
{
    if (section_entry(builder->section, key) && error_ok(builder->arena->error))
        log_warning(builder->log, "%s: %s in [%s] has no effect; it applies %s", section_origin(builder->section, key),
                    key, builder->section->name, when);
}

int builder_boundaries(const StepBuilder *builder, Boundary boundaries[DIRECTIONS])
{
    static const char *const NAMES[] = {
        [BOUNDARY_REFLECT] = "reflect", [BOUNDARY_MIRROR] = "mirror",     [BOUNDARY_NEAREST] = "nearest",
        [BOUNDARY_WRAP] = "wrap",       [BOUNDARY_CONSTANT] = "constant", [BOUNDARY_KEEP] = "keep",
    };
    const char *words[DIRECTIONS];
    int count = section_words(builder->section, "boundary", words, DIRECTIONS);
    for (int i = 0; i < DIRECTIONS; i++)
        boundaries[i] = CHOICE(NAMES, words[greatest(i - (DIRECTIONS - count), 0)]);
    return count;
}

ThreadBlock builder_block(const StepBuilder *builder, bool naive)
{
    int sides[2];
    section_integer_pair(builder->section, "block", 1, 1 << 20, sides);
    if ((int64_t)sides[0] * sides[1] > MAX_BLOCK_THREADS)
        section_refuse(builder->section, "block", "block = %dx%d in [%s] is %lld threads, and a GPU allows at most %d",
                       sides[0], sides[1], builder->section->name, (long long)sides[0] * sides[1], MAX_BLOCK_THREADS);
    if (!naive)
        builder_warn_unused(builder, "block", "to method = naive");
    return (ThreadBlock){sides[0], sides[1]};
}

double builder_tolerance(const StepBuilder *builder, const char *key)
{
    const Section *section = builder->section;
    double value = section_number(section, key);
    if (!(value >= 0 && isfinite(value)))
        section_refuse(section, key, "%s in [%s] must be finite and not negative", key, section->name);
    return value;
}
