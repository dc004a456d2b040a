#include "cli/report_json.h"

#include "cli/preview.h"
#include "config.h"
#include "plan/buffers.h"
#include "plan/fuse.h"

static json_t *printable(const char *text, Arena *arena)
{
    char *copy = arena_format(arena, "%s", text);
    text_make_printable(copy);
    return json_string(copy);
}

static json_t *finite_or_null(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *names_of(const Plan *plan, const int *steps, int count)
{
    json_t *names = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(names, json_string(plan->steps[steps[i]].section->name));
    return names;
}

/* What a step's plan and its report have in common. */
static json_t *describe_step(const Plan *plan, int index, Arena *arena)
{
    const PlannedStep *step = &plan->steps[index];
    const Outcome *outcome = &step->outcome;
    Axes axes = array_axes(&step->info);
    json_t *shape = json_array(), *outputs = json_array();
    for (int i = 0; i < axes.count; i++)
        json_array_append_new(shape, json_integer(axes.list[i].length));
    const Entry *entry = section_entry(step->section, "output");
    for (int i = 0; entry && i < entry->item_count; i++)
        json_array_append_new(outputs, printable(entry->items[i], arena));
    int *others = NULL, other_count = index < plan->resumed_step ? 0 : plan_fused_with(plan, index, &others, arena);
    return json_pack("{ss ss ss ss* so ss ss so ss* so}", "name", step->section->name, "op", step->op->syntax.name,
                     "method", outcome->method ? outcome->method : "auto", "reason", outcome->reason, "shape", shape,
                     "dtype", type_name(step->info.type), "layout", layout_name(step->info.layout), "outputs", outputs,
                     "kernel", outcome->kernel, "fused_with", names_of(plan, others, other_count));
}

static json_t *describe_peaks(const int64_t peaks[STORE_COUNT])
{
    return json_pack("{sI sI sI}", "device", (json_int_t)peaks[STORE_DEVICE], "host", (json_int_t)peaks[STORE_HOST],
                     "scratch", (json_int_t)peaks[STORE_SCRATCH]);
}

static json_t *describe_planned_step(const Report *report, int index, Arena *arena)
{
    static const char *const STORES[] = {
        [STORE_DEVICE] = "device", [STORE_HOST] = "host",     [STORE_SCRATCH] = "scratch",
        [STORE_INPUT] = "input",   [STORE_OUTPUT] = "output", [STORE_CHAIN] = "chain",
    };
    StepPreview preview = preview_step(report->plan, index, report->machine);
    json_t *object = describe_step(report->plan, index, arena);
    json_object_set_new(object, "split", json_string(preview.split.axis == AXIS_FRAMES ? "frames" : "rows"));
    json_object_set_new(object, "tiles", json_integer(preview.task->sweep.tile_count));
    if (report->plan->steps[index].result)
        json_object_set_new(object, "store", json_string(STORES[preview.store]));
    json_object_set_new(object, "received_bytes", json_integer(preview.received_bytes));
    json_object_set_new(object, "peak_bytes", describe_peaks(preview.peaks));
    return object;
}

static json_t *describe_finished_step(const Plan *plan, int index, Arena *arena)
{
    const Outcome *outcome = &plan->steps[index].outcome;
    const double *seconds = outcome->spent.seconds;
    json_t *object = describe_step(plan, index, arena);
    json_object_set_new(object, "clipped", json_integer(outcome->clipped));
    json_object_set_new(object, "received_bytes", json_integer(llround(outcome->spent.received_bytes)));
    json_object_set_new(object, "seconds",
                        json_pack("{sf sf sf sf sf sf}", "read", seconds[PHASE_READ], "exchange",
                                  seconds[PHASE_EXCHANGE], "compute", seconds[PHASE_COMPUTE], "write",
                                  seconds[PHASE_WRITE], "compile", seconds[PHASE_COMPILE], "total",
                                  seconds[PHASE_TOTAL]));
    if (outcome->verified)
        json_object_set_new(object, "verified", json_true());
    if (outcome->resumed)
        json_object_set_new(object, "resumed", json_true());
    if (outcome->iterations > 0)
        json_object_set_new(object, "iterations", json_integer(outcome->iterations));
    if (outcome->has_change) {
        json_object_set_new(object, "converged", json_boolean(!outcome->unconverged));
        json_object_set_new(object, "last_change", finite_or_null(outcome->last_change));
    }
    if (outcome->has_value)
        json_object_set_new(object, "value", finite_or_null(outcome->value));
    return object;
}

static json_t *describe_loop(const Report *report, const Loop *loop)
{
    const PlannedStep *step = &report->plan->steps[loop->step];
    const Outcome *outcome = &step->outcome;
    json_t *steps = json_array();
    for (int i = loop->first_step; i < loop->step; i++)
        json_array_append_new(steps, json_string(report->plan->steps[i].section->name));
    json_t *object = json_pack("{ss so}", "name", step->section->name, "steps", steps);
    if (!report->items)
        json_object_set_new(object, "iterations", json_integer(report->of_plan ? loop->times : outcome->iterations));
    if (report->of_plan) {
        json_object_set_new(object, "rounds_in_pass", json_integer(loop->passes.most_rounds));
        return object;
    }
    json_object_set_new(object, "converged", outcome->has_until ? json_boolean(!outcome->unconverged) : json_null());
    json_object_set_new(object, "seconds", json_real(outcome->spent.seconds[PHASE_TOTAL]));
    return object;
}

static const char *status_word(Status status)
{
    switch (status) {
    case STATUS_OK:
        return "ok";
    case STATUS_REFUSED:
        return "refused";
    case STATUS_DIFFERENT:
        return "different";
    case STATUS_UNCONVERGED:
        return "unconverged";
    case STATUS_STOPPED:
        return "stopped";
    case STATUS_FAILED:
        break;
    }
    return "failed";
}

static const char *item_word(const ItemRecord *record)
{
    if (record->state == ITEM_SKIPPED)
        return "skipped";
    if (record->state == ITEM_LEFT)
        return "stopped";
    return status_word(record->status == STATUS_REFUSED ? STATUS_FAILED : record->status);
}

static json_t *describe_items(const ItemTable *table, Arena *arena)
{
    json_t *items = json_array();
    for (int64_t i = 0; i < table->count; i++) {
        const ItemRecord *record = &table->entries[i];
        json_array_append_new(items, json_pack("{so ss sf so*}", "file", printable(table->files[i], arena), "status",
                                               item_word(record), "seconds", record->seconds, "error",
                                               record->message ? printable(record->message, arena) : NULL));
    }
    return items;
}

static json_t *describe_plan(const Report *report)
{
    const Plan *plan = report->plan;
    assert(report->machine);
    Budget budget = report->machine->budget, transports = buffers_of_transports(plan);
    json_t *chains = json_array();
    for (int i = 0; i < plan->task_count; i++) {
        int steps[MAX_STAGES], count = task_shown_steps(plan, plan->tasks[i], steps);
        if (count > 1 && steps[0] >= plan->resumed_step)
            json_array_append_new(chains, names_of(plan, steps, count));
    }
    return json_pack("{so s{sI sI} so s{sI sI}}", "chains", chains, "budget_bytes", "device", (json_int_t)budget.device,
                     "host", (json_int_t)budget.host, "peak_bytes", describe_peaks(plan->peak), "transport_bytes",
                     "device", (json_int_t)transports.device, "host", (json_int_t)transports.host);
}

json_t *report_describe(const Report *report, Arena *arena)
{
    const Machine *machine = report->machine;
    json_t *root =
        json_pack("{ss ss si si ss? sf}", "version", PACKAGE_VERSION, "status", status_word(report->error->status),
                  "exit_status", (int)report->error->status, "ranks", report->ranks, "backend",
                  machine ? machine->device.backend->name : NULL, "seconds", report->seconds);
    if (!error_ok(report->error))
        json_object_set_new(root, "error", printable(report->error->message, arena));
    if (machine) {
        json_object_set_new(root, "device", printable(machine->device.info.name, arena));
        json_object_set_new(root, "threads", json_integer(machine->device.threads));
    }
    if (*report->transport.text)
        json_object_set_new(root, "transport", json_string(report->transport.text));
    if (report->of_plan)
        json_object_set_new(root, "plan", describe_plan(report));
    const Plan *plan = report->plan;
    json_t *steps = json_array(), *loops = json_array();
    for (int i = 0; i < plan->step_count; i++) {
        if (!report->of_plan && !plan->steps[i].finished)
            continue;
        if (plan_loop_at(plan, i))
            json_array_append_new(loops, describe_loop(report, plan_loop_at(plan, i)));
        if (!plan->steps[i].hidden)
            json_array_append_new(steps, report->of_plan ? describe_planned_step(report, i, arena)
                                                         : describe_finished_step(plan, i, arena));
    }
    json_object_set_new(root, "steps", steps);
    json_object_set_new(root, "loops", loops);
    if (report->items)
        json_object_set_new(root, "items", describe_items(report->items, arena));
    return root;
}
