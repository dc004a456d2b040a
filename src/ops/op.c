#include "ops/op.h"

enum { MAX_BLOCK_THREADS = 1024 };

Operand *recipe_add_operand(Recipe *recipe, const char *key, const char *name, ReadOptions options)
{
    if (recipe->operand_count == MAX_INPUTS)
        section_refuse(recipe->section, key, "[%s] reads more than %d arrays", recipe->section->name, MAX_INPUTS);
    Band *band = error_ok(recipe->arena->error) ? recipe->find(recipe, key, name, options) : NULL;
    if (!band)
        return NULL;
    Operand *operand = &recipe->operands[recipe->operand_count++];
    *operand = (Operand){band, &band->info, band->info.type};
    return operand;
}

Operand *recipe_operand(Recipe *recipe, const char *key)
{
    return recipe_add_operand(recipe, key, section_text(recipe->section, key), (ReadOptions){0});
}

void *recipe_act(Recipe *recipe, const Action *action, size_t state_bytes)
{
    recipe->task.action = action;
    recipe->task.state = arena_allocate(recipe->arena, state_bytes);
    return recipe->task.state;
}

Type recipe_work_type(Recipe *recipe, Type natural)
{
    if (!recipe->has_dtype || !type_is_float(recipe->dtype))
        return natural;
    recipe->corrected |= natural == TYPE_INT32 && recipe->dtype == TYPE_FLOAT32;
    return recipe->dtype == TYPE_FLOAT64 ? TYPE_FLOAT64 : type_as_float(natural);
}

bool recipe_yield(Recipe *recipe, const ArrayInfo *info, Type type)
{
    recipe->has_result = true;
    recipe->result = *info;
    recipe->result.type = type;
    if (array_is_too_large(info))
        section_refuse(recipe->section, NULL, "[%s] would be %s, and an array holds at most 2^48 elements",
                       recipe->section->name, array_shape_label(info).text);
    return error_ok(recipe->arena->error);
}

void recipe_warn_unused(const Recipe *recipe, const char *key, const char *when)
{
    if (section_entry(recipe->section, key) && error_ok(recipe->arena->error))
        log_warning(recipe->log, "%s: %s in [%s] has no effect; it applies %s", section_origin(recipe->section, key),
                    key, recipe->section->name, when);
}

ThreadBlock recipe_block(const Recipe *recipe, bool naive)
{
    int sides[2];
    section_integer_pair(recipe->section, "block", 1, 1 << 20, sides);
    if ((int64_t)sides[0] * sides[1] > MAX_BLOCK_THREADS)
        section_refuse(recipe->section, "block", "block = %dx%d in [%s] is %lld threads, and a GPU allows at most %d",
                       sides[0], sides[1], recipe->section->name, (long long)sides[0] * sides[1], MAX_BLOCK_THREADS);
    if (!naive)
        recipe_warn_unused(recipe, "block", "to method = naive");
    return (ThreadBlock){sides[0], sides[1]};
}

double recipe_tolerance(const Recipe *recipe, const char *key)
{
    const Section *section = recipe->section;
    double value = section_number(section, key);
    if (!(value >= 0 && isfinite(value)))
        section_refuse(section, key, "%s in [%s] must be finite and not negative", key, section->name);
    return value;
}
