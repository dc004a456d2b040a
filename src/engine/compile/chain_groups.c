#include "engine/compile/chain_groups.h"

#include "engine/wrap.h"

#include <stdlib.h>

static bool reads(const Link *link, int value)
{
    return memchr(link->inputs, value, link->stage->input_count) != NULL;
}

/* No later link may need a value from within, and the result may not take the slot of an input. */
static bool is_closed(const Chain *chain, const Link *first, const Link *last)
{
    for (const Link *maker = chain->links; maker < last; maker++)
        for (const Link *reader = first; reader <= chain_last(chain); reader++)
            if (reads(reader, chain_value_of(chain, maker)) &&
                (maker >= first ? reader > last
                                : reader <= last && last < chain_last(chain) && maker->slot == last->slot))
                return false;
    return true;
}

static void build(Program *program, const Chain *chain, const Link *first, const Link *last)
{
    const ArrayInfo *info = &last->stage->result->info;
    int result = chain_value_of(chain, last);
    program_start(program, info);
    for (const Link *link = first; link <= last; link++) {
        int keys[MAX_INPUTS];
        for (int k = 0; k < link->stage->input_count; k++)
            keys[k] = link->inputs[k];
        program_add(program, link->stage, keys, chain_value_of(chain, link), 0);
    }
    program_store(program, program_find(program, result, info), result, info);
}

/* The last link of the longest group that starts at `first`, whose program it leaves, or NULL. */
static const Link *find_last(Program *program, const Chain *chain, const Link *first, double runs,
                             const Context *context)
{
    const Link *last = first;
    while (last < chain_last(chain) && last->stage->op->formula && last[1].stage->op->formula)
        last++;
    for (int links = (int)(last - first) + 1; links > (first->stage->op->interprets ? 0 : 1); links--) {
        last = first + links - 1;
        if (!is_closed(chain, first, last))
            continue;
        build(program, chain, first, last);
        if (compiled_plan(&(Compiled){0}, program, runs, false, context))
            return last;
    }
    return NULL;
}

Group *groups_make(const Chain *chain, double runs, Context *context)
{
    Group *groups = NULL;
    Program program;
    for (int i = 0; i < chain->link_count && context->compiling != COMPILE_NEVER; i++) {
        const Link *first = &chain->links[i], *last = find_last(&program, chain, first, runs, context);
        Group group = {0};
        if (!last || !compiled_make(&group.compiled, &program, runs, context))
            continue;
        group.links = (int)(last - first) + 1;
        groups = groups ? groups : host_allocate(chain->link_count * (int64_t)sizeof *groups, context->error);
        if (groups)
            groups[i] = group;
        for (const Link *link = first; link <= last; link++)
            *link->stage->kernel = KERNEL_COMPILED;
        i += group.links - 1;
    }
    return groups;
}

void group_run(const Group *group, const ChainTile *tile, const Link *first)
{
    const Compiled *compiled = &group->compiled;
    View views[MAX_STRIP_ARRAYS];
    int64_t iteration = 0;
    for (int i = 0; i < compiled->input_count; i++)
        views[i] = tile->values[compiled->arrays[i].key];
    for (const Link *link = first; link < first + group->links; link++)
        iteration = link->stage->iteration ? *link->stage->iteration : iteration;
    const View *held = &tile->values[compiled->arrays[compiled->input_count].key];
    Rect whole = array_rect(&compiled->shape);
    for (int i = 0, count = wrap_count(held->rect, whole); i < count; i++) {
        View *output = &views[compiled->input_count];
        *output = view_part(held, wrap_piece(held->rect, whole, i));
        output->rect = wrap_real(output->rect, whole);
        compiled_run(compiled, tile->device, views, output->rect, iteration);
    }
}
