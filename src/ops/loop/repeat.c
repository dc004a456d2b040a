#include "ops/loop/repeat.h"

#include "ops/eval/eval.h"
#include "ops/loop/loop.h"

static bool prepare(StepBuilder *builder)
{
    const Section *section = builder->section;
    Loop *loop = builder->task.state;
    builder->task.action = &LOOP_ACTION;
    builder->task.doing = "repeating";
    builder->task.work = (Work){(double)loop->times, "round"};
    loop->check_every = section_integer(section, "check_every", 1, MAX_ELEMENTS);
    if (!section_entry(section, "until")) {
        builder_warn_unused(builder, "check_every", "to until, which is not given");
        return error_ok(builder->arena->error);
    }
    StepBuilder inner = builder_inner(builder);
    if (!eval_prepare(&inner, "until"))
        return false;
    if (!array_is_single(&inner.result))
        return section_refuse(section, "until",
                              "until in [%s] is %s, and must be one number; max(...) of it holds if any does, and "
                              "min(...) if all do",
                              section->name, array_shape_label(&inner.result).text);
    loop->until = inner.add_inner(&inner);
    return loop->until != NULL;
}

static const Key KEYS[] = {
    {"times", "N", NULL, "how many rounds to run, or with until the most", true},
    {"carry", "NAME <- STEP, ...", NULL, "after each round, these earlier steps' names take these values, all at once",
     false},
    {"until", "TEXT", NULL, "a formula of one number; the loop ends after a round in which it holds", false},
    {"check_every", "N", "1", "how many rounds lie between checks of until", false},
    {0},
};

const Op OP_REPEAT = {
    .syntax = {"repeat", KEYS, NULL},
    .summary = "run the steps between [repeat NAME] and [end NAME] again and again",
    .example = "[u]\nop = generate\nrows = 200\ncolumns = 300\n\n[repeat time]\ntimes = 100\ncarry = u <- next\n\n"
               "[next]\nformula = (u[-1, 0] + u[1, 0] + u[0, -1] + u[0, 1]) / 4\noutput = smooth.h5\nevery = 20\n\n"
               "[end time]\n",
    .prepare = prepare,
};
