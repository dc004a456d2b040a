/* The closing table. */
#include "cli/report.h"

#include "cli/preview.h"

static void print_items(const ItemTable *table, const Log *log)
{
    const int64_t *counts = table->counts;
    log_result(log, "%lld item%s: %lld done, %lld skipped, %lld failed, %lld left", (long long)table->count,
               table->count == 1 ? "" : "s", (long long)counts[ITEM_DONE] + counts[ITEM_UNCONVERGED],
               (long long)counts[ITEM_SKIPPED], (long long)counts[ITEM_FAILED], (long long)counts[ITEM_LEFT]);
}

static void print_findings(const Plan *plan, int index, const Log *log)
{
    const PlannedStep *step = &plan->steps[index];
    const Outcome *outcome = &step->outcome;
    const Loop *loop = plan_loop_at(plan, index);
    const char *name = step->section->name;
    if (loop)
        log_result(log, "[%s] %s %lld round%s in %.4f s%s", name,
                   outcome->has_until && !outcome->unconverged ? "converged after" : "ran",
                   (long long)outcome->iterations, outcome->iterations == 1 ? "" : "s",
                   outcome->spent.seconds[PHASE_TOTAL],
                   loop->apart || loop->step - loop->first_step == 1 ? "" : ", which its steps share evenly");
    if (outcome->has_change && !outcome->unconverged)
        log_result(log, "[%s] converged after %lld iterations, with a last change of %g", name,
                   (long long)outcome->iterations, outcome->last_change);
    if (outcome->has_value)
        log_result(log, "[%s] = %.*g", name, step->info.type == TYPE_FLOAT32 ? 9 : 17,
                   isnan(outcome->value) ? NAN : outcome->value);
}

/* The files of a step's frames come last to first. */
static void print_outputs(const OutputFile *file, const Log *log)
{
    for (int later = 0; file; file = file->next) {
        if (file->pending.leader || !file->has_begun) {
            later += file->has_begun;
            continue;
        }
        for (const Output *output = file->outputs; output; output = output->next)
            if (later > 0)
                log_result(log, "wrote %s and %d more", output->label, later);
            else
                log_result(log, "wrote %s", output->label);
        later = 0;
    }
}

static void print_steps(const Report *report, const Log *log)
{
    const Plan *plan = report->plan;
    int width = (int)strlen("step");
    for (int i = 0; i < plan->step_count; i++)
        width = (int)greatest(width, (int64_t)strlen(plan->steps[i].section->name));
    log_result(log, "%-*s  %-9s %-6s %-20s %-7s %8s %8s %8s %8s %8s  %s", width, "step", "op", "method", "shape",
               "dtype", "read", "exchange", "compute", "write", "total", "rate");
    for (int i = 0; i < plan->step_count; i++) {
        const PlannedStep *step = &plan->steps[i];
        if (step->hidden)
            continue;
        const double *seconds = step->outcome.spent.seconds;
        const Task *task = plan->tasks[step->own_task];
        Work work = task_work(task);
        work.amount *= step->outcome.has_change ? task_share_done(task) : 1;
        work.amount *= task->varies && task->is_carried ? (double)plan->steps[task->loop->step].outcome.iterations : 1;
        Label rate = step->input ? (Label){"-"} : text_rate(work.amount / seconds[PHASE_TOTAL], work.unit);
        log_result(log, "%-*s  %-9s %-6s %-20s %-7s %8.4f %8.4f %8.4f %8.4f %8.4f  %s", width, step->section->name,
                   step->op->syntax.name, step->outcome.method ? step->outcome.method : "-",
                   array_shape_label(&step->info).text, type_name(step->info.type), seconds[PHASE_READ],
                   seconds[PHASE_EXCHANGE], seconds[PHASE_COMPUTE], seconds[PHASE_WRITE], seconds[PHASE_TOTAL],
                   step->outcome.resumed ? "resumed" : rate.text);
    }
    for (int i = 0; i < plan->task_count; i++) {
        const char *names = preview_chain_names(plan, plan->tasks[i]);
        if (names && (!plan->tasks[i]->loop || plan->tasks[i]->loop->apart))
            log_result(log, "%s ran as a chain, and share its times evenly", names);
    }
    double compiling = 0;
    for (int i = 0; i < plan->step_count; i++) {
        print_findings(plan, i, log);
        compiling += plan->steps[i].hidden ? 0 : plan->steps[i].outcome.spent.seconds[PHASE_COMPILE];
    }
    if (compiling > 0)
        log_result(log, "compiling and loading kernels took %.3f s of those times", compiling);
    print_outputs(plan->outputs.files, log);
}

void report_print(const Report *report, const Log *log)
{
    if (report->items)
        print_items(report->items, log);
    else
        print_steps(report, log);
    const Device *device = &report->machine->device;
    bool travels = report->ranks > 1 && strcmp(report->transport.text, "none") != 0;
    log_result(log, "done in %.2f s: %d rank%s, %d thread%s each, %s%s%s", report->seconds, report->ranks,
               report->ranks == 1 ? "" : "s", device->threads, device->threads == 1 ? "" : "s", device->info.name,
               travels ? ", transport " : "", travels ? report->transport.text : "");
}
