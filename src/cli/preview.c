#include "cli/preview.h"

#include "plan/buffers.h"
#include "plan/fuse.h"

#include <inttypes.h>

StepPreview preview_step(const Plan *plan, int step, const Machine *machine)
{
    const PlannedStep *planned = &plan->steps[step];
    StepPreview preview = {.task = plan->tasks[plan->tasks[planned->own_task]->runs_in]};
    const Band *band = planned->result ? planned->result : task_main_band(preview.task);
    preview.split =
        band->store == STORE_CHAIN ? plan->tasks[plan->tasks[planned->made_task]->runs_in]->result->split : band->split;
    preview.store = machine->budget.unified && band->store == STORE_DEVICE ? STORE_HOST : band->store;
    double received = 0;
    for (int i = planned->first_task; i < planned->end_task; i++) {
        int runs_in = plan->tasks[i]->runs_in, steps[MAX_STAGES];
        const Task *task = plan->tasks[runs_in];
        bool counted = false;
        for (int earlier = planned->first_task; earlier < i && task->chain && task->chain->stage_count > 1; earlier++)
            counted |= plan->tasks[earlier]->runs_in == runs_in;
        if (task->needless || counted)
            continue;
        received += (double)task->cost.received_bytes * (double)task->runs / task_steps(task, steps);
        for (int store = 0; store < STORE_COUNT; store++)
            preview.peaks[store] = greatest(preview.peaks[store], task->peak[store]);
    }
    preview.received_bytes = llround(fmin(received, 0x1p62));
    return preview;
}

static void print_bands(const PlannedStep *step, Split split, const Log *log)
{
    const char *unit = split.axis == AXIS_FRAMES ? "frames" : "rows";
    int64_t length = split.axis == AXIS_FRAMES ? step->info.frames : step->info.rows;
    int64_t each = length / split.ranks, longer = length % split.ranks;
    if (longer == 0)
        log_result(log, "  bands      %d of %" PRId64 " %s", split.ranks, each, unit);
    else
        log_result(log, "  bands      %" PRId64 " of %" PRId64 " %s, %" PRId64 " of %" PRId64, longer, each + 1, unit,
                   split.ranks - longer, each);
}

const char *preview_chain_names(const Plan *plan, const Task *task)
{
    int steps[MAX_STAGES], count = task_shown_steps(plan, task, steps);
    if (count <= 1 || steps[0] < plan->resumed_step)
        return NULL;
    const char *names = "";
    for (int i = 0; i < count; i++)
        names = arena_format(plan->arena, "%s%s[%s]", names, i ? " " : "", plan->steps[steps[i]].section->name);
    return names;
}

/* Each chain that the step has a part in. */
static void print_chains(const Plan *plan, const PlannedStep *step, const Log *log)
{
    for (int i = step->first_task, shown = -1; i < step->end_task; i++) {
        int runs_in = plan->tasks[i]->runs_in;
        const char *names = runs_in == shown ? NULL : preview_chain_names(plan, plan->tasks[runs_in]);
        if (names) {
            log_result(log, "  chain      %s", names);
            shown = runs_in;
        }
    }
}

static void print_launches(const Task *task, const Machine *machine, const Log *log)
{
    Device *device = task->context->device;
    Label launches = machine->budget.unified || task->uses_blas ? (Label){""} : sweep_rehearse(&task->sweep, device);
    char *last = strrchr(launches.text, ',');
    bool cut_off = last && strlen(launches.text) == sizeof launches.text - 1;
    if (cut_off)
        *last = '\0';
    const char *tiles = task->sweep.tile_count == 1 ? "tile" : "tiles";
    if (*launches.text)
        log_result(log, "  launches   %" PRId64 " %s a pass; blocks x threads:%s%s", task->sweep.tile_count, tiles,
                   launches.text, cut_off ? " and more" : "");
    else if (machine->budget.unified)
        log_result(log, "  launches   %" PRId64 " %s a pass, on %d CPU threads", task->sweep.tile_count, tiles,
                   device->threads);
    else
        log_result(log, "  launches   %" PRId64 " %s a pass, by %s", task->sweep.tile_count, tiles,
                   task->uses_blas ? "cuBLAS" : "copies");
}

/* Rounded up, since it is an upper bound. */
static Label at_most(int64_t bytes)
{
    Label label = {""};
    text_append(label.text, sizeof label.text, "%.1f MiB", ceil(10.0 * (double)bytes / MIB) / 10);
    return bytes < MIB ? text_bytes(bytes) : label;
}

static void print_peaks(const char *title, const int64_t peaks[STORE_COUNT], const Log *log)
{
    log_result(log, "%s device %s, host %s, scratch %s", title, at_most(peaks[STORE_DEVICE]).text,
               at_most(peaks[STORE_HOST]).text, at_most(peaks[STORE_SCRATCH]).text);
}

static void print_step(const Plan *plan, int index, const Machine *machine, const Log *log)
{
    static const char *const STORES[] = {
        [STORE_DEVICE] = "on the GPU",         [STORE_HOST] = "in host memory",
        [STORE_SCRATCH] = "in a scratch file", [STORE_INPUT] = "in its input file",
        [STORE_OUTPUT] = "in its output file", [STORE_CHAIN] = "not stored: its chain uses it tile by tile",
    };
    const PlannedStep *step = &plan->steps[index];
    const Outcome *outcome = &step->outcome;
    StepPreview preview = preview_step(plan, index, machine);
    log_result(log, "\n[%s] %s: %s, %s", step->section->name, step->op->syntax.name,
               array_shape_label(&step->info).text, type_name(step->info.type));
    print_chains(plan, step, log);
    print_bands(step, preview.split, log);
    if (outcome->method)
        log_result(log, "  method     %s%s%s%s%s", outcome->method, outcome->kernel ? ", " : "",
                   outcome->kernel ? outcome->kernel : "", outcome->reason ? ": " : "",
                   outcome->reason ? outcome->reason : "");
    if (step->input)
        log_result(log, "  result     in its files, which each step that names it reads");
    else if (preview.task->step == index)
        print_launches(preview.task, machine, log);
    if (step->result)
        log_result(log, "  result     %s", STORES[preview.store]);
    log_result(log, "  exchanged  %s received by a rank", text_bytes(preview.received_bytes).text);
    print_peaks("  peak      ", preview.peaks, log);
}

static void print_loop(const Plan *plan, const Loop *loop, const Log *log)
{
    const PlannedStep *step = &plan->steps[loop->step];
    const Passes *passes = &loop->passes;
    log_result(log, "\n[repeat %s] %s%" PRId64 " round%s", step->section->name, loop->until ? "at most " : "",
               loop->times, loop->times == 1 ? "" : "s");
    if (passes->most_rounds > 0)
        log_result(log, "  passes     compiled, of up to %d round%s", passes->most_rounds,
                   passes->most_rounds == 1 ? "" : "s");
    else
        log_result(log, "  passes     none: each round runs the steps");
    if (passes->most_rounds > 0 && passes->depth > 0)
        log_result(log, "  halos      up to %" PRId64 " rows deep", passes->depth);
    print_peaks("  peak      ", plan->tasks[step->own_task]->peak, log);
}

void preview_print(const Plan *plan, const Machine *machine, const Log *log)
{
    log_result(log, "Plan for %d rank%s, each with %s and %d threads", plan->ranks, plan->ranks == 1 ? "" : "s",
               machine->device.info.name, machine->device.threads);
    log_result(log, "Budget of a rank: device %s, host %s", text_bytes(machine->budget.device).text,
               text_bytes(machine->budget.host).text);
    Budget transports = buffers_of_transports(plan);
    if (plan->ranks > 1)
        log_result(log, "Transports of a rank: device %s%s, host %s", text_bytes(transports.device).text,
                   plan->pieces.nccl ? " for NCCL" : "", text_bytes(transports.host).text);
    for (int i = 0; i < plan->step_count; i++) {
        const PlannedStep *step = &plan->steps[i];
        if (step->loop && step->loop->first_step == i)
            print_loop(plan, step->loop, log);
        if (plan_loop_at(plan, i))
            log_result(log, "\n[end %s]", step->section->name);
        if (!step->hidden)
            print_step(plan, i, machine, log);
    }
    print_peaks("\nPeak of a rank:", plan->peak, log);
}
