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
        const double *seconds = step->outcome.spent.seconds;
        const Task *task = plan->tasks[step->own_task];
        Work work = task_work(task);
        work.amount *= step->outcome.has_change ? task_share_done(task) : 1;
        log_result(log, "%-*s  %-9s %-6s %-20s %-7s %8.4f %8.4f %8.4f %8.4f %8.4f  %s", width, step->section->name,
                   step->op->syntax.name, step->outcome.method ? step->outcome.method : "-",
                   array_shape_label(&step->info).text, type_name(step->info.type), seconds[PHASE_READ],
                   seconds[PHASE_EXCHANGE], seconds[PHASE_COMPUTE], seconds[PHASE_WRITE], seconds[PHASE_TOTAL],
                   step->outcome.resumed ? "resumed" : text_rate(work.amount / seconds[PHASE_TOTAL], work.unit).text);
    }
    for (int i = 0; i < plan->task_count; i++) {
        const char *names = preview_chain_names(plan, plan->tasks[i]);
        if (names)
            log_result(log, "%s ran as a chain, and share its times evenly", names);
    }
    for (const PlannedStep *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (step->outcome.has_change && !step->outcome.unconverged)
            log_result(log, "[%s] converged after %lld iterations, with a last change of %g", step->section->name,
                       (long long)step->outcome.iterations, step->outcome.last_change);
    for (const OutputFile *file = plan->outputs.files; file; file = file->next)
        for (const Output *output = file->outputs; output; output = output->next)
            log_result(log, "wrote %s", output->label);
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
