#include "cli/preview.h"

#include <inttypes.h>

static void print_bands(const Plan *plan, const PlannedStep *step, const Log *log)
{
    Rect tallest = band_rect(array_rect(&step->info), 0, plan->ranks);
    int64_t taller = step->info.rows % plan->ranks;
    if (taller == 0)
        log_result(log, "  bands      %d of %" PRId64 " rows", plan->ranks, tallest.rows);
    else
        log_result(log, "  bands      %" PRId64 " of %" PRId64 " rows, %" PRId64 " of %" PRId64, taller, tallest.rows,
                   plan->ranks - taller, tallest.rows - 1);
}

static void print_launches(const Task *task, const Machine *machine, const Log *log)
{
    Device *device = task->context->device;
    Label launches = {""};
    if (!machine->budget.unified && !task->uses_blas) {
        device->rehearsal = &launches;
        sweep_rehearse(&task->sweep);
        device->rehearsal = NULL;
    }
    const char *tiles = task->sweep.tile_count == 1 ? "tile" : "tiles";
    if (*launches.text)
        log_result(log, "  launches   %" PRId64 " %s a pass; blocks x threads:%s", task->sweep.tile_count, tiles,
                   launches.text);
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

static void print_step(const Plan *plan, const PlannedStep *step, const Machine *machine, const Log *log)
{
    static const char *const STORES[] = {
        [STORE_DEVICE] = "on the GPU",         [STORE_HOST] = "in host memory",
        [STORE_SCRATCH] = "in a scratch file", [STORE_INPUT] = "in its input file",
        [STORE_OUTPUT] = "in its output file",
    };
    const Outcome *outcome = &step->outcome;
    log_result(log, "\n[%s] %s: %s, %s", step->section->name, step->op->syntax.name,
               array_shape_label(&step->info).text, type_name(step->info.type));
    print_bands(plan, step, log);
    if (outcome->method)
        log_result(log, "  method     %s%s%s%s%s", outcome->method, outcome->kernel ? ", " : "",
                   outcome->kernel ? outcome->kernel : "", outcome->reason ? ": " : "",
                   outcome->reason ? outcome->reason : "");
    print_launches(plan->tasks[step->own_task], machine, log);
    if (step->result)
        log_result(
            log, "  result     %s",
            STORES[machine->budget.unified && step->result->store == STORE_DEVICE ? STORE_HOST : step->result->store]);
    int64_t received = 0, peaks[STORE_COUNT] = {0};
    for (int i = step->first_task; i < step->end_task; i++) {
        const Task *task = plan->tasks[i];
        received += task->needless ? 0 : task->cost.received_bytes;
        for (int store = 0; store < STORE_COUNT && !task->needless; store++)
            peaks[store] = greatest(peaks[store], task->peak[store]);
    }
    log_result(log, "  exchanged  %s received by a rank", text_bytes(received).text);
    print_peaks("  peak      ", peaks, log);
}

void preview_print(const Plan *plan, const Machine *machine, const Log *log)
{
    log_result(log, "Plan for %d rank%s, each with %s and %d threads", plan->ranks, plan->ranks == 1 ? "" : "s",
               machine->device.info.name, machine->device.threads);
    log_result(log, "Budget of a rank: device %s, host %s", text_bytes(machine->budget.device).text,
               text_bytes(machine->budget.host).text);
    for (int i = 0; i < plan->step_count; i++)
        print_step(plan, &plan->steps[i], machine, log);
    print_peaks("\nPeak of a rank:", plan->peak, log);
}
