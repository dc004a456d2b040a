#include "plan/saves.h"

#include "engine/save.h"
#include "formats/png/write.h"
#include "plan/snapshots.h"
#include "plan/tasks.h"

static bool add_png(Plan *plan, Band *band, Output *output)
{
    const Section *section = plan_current_step(plan)->section;
    const ArrayInfo *info = &band->info;
    bool fits = info->type == TYPE_UINT8 || info->type == TYPE_UINT16;
    if (!fits && !info->picture)
        return section_refuse(
            section, "output",
            "%s cannot hold [%s], which is %s; set dtype = uint8 or uint16, or draw it with op = render", output->label,
            section->name, type_name(info->type));
    if (info->frames != 1)
        return section_refuse(section, "output",
                              "%s cannot hold [%s], a stack of %lld; take one frame with op = copy, or write HDF5",
                              output->label, section->name, (long long)info->frames);
    if (info->rows < 1 || info->columns < 1 || info->rows > INT32_MAX ||
        info->columns * info->channels > PNG_LONGEST_ROW_BYTES / 2)
        return section_refuse(section, "output", "%s cannot hold [%s], which is %s; write HDF5", output->label,
                              section->name, array_shape_label(info).text);
    output->dataset.info.type = fits ? info->type : info->picture->type;
    Task task = {.inputs = {plan_add_conversion(plan, band, output->dataset.info.type)}, .input_count = 1};
    int level = section_entry(section, "compress") ? output->dataset.level : PNG_FAST_LEVEL;
    return task_save_png(&task, &output->region, level, plan->arena) && plan_add_task(plan, &task);
}

static void add_dataset(Plan *plan, Band *band, Output *output)
{
    /* HDF5 has no chunks for a single number or an empty array. */
    if (band->info.layout == LAYOUT_SCALAR || array_bytes(&band->info) == 0)
        output->dataset.level = 0;
    if (output->dataset.level > 0) {
        Task task = {.inputs = {band}, .input_count = 1};
        output->dataset.chunk = hdf5_choose_chunk(&band->info);
        if (task_save_chunks(&task, &output->dataset, plan->arena))
            plan_add_task(plan, &task);
        return;
    }
    Band *file = plan_add_move(plan, band, plan_add_array(plan, &band->info, STORE_OUTPUT));
    if (!file)
        return;
    file->file = &output->region;
    plan_offer_file(plan, band, file);
    plan_current_step(plan)->file = file;
}

bool saves_add(Plan *plan, PlannedStep *step)
{
    const Entry *entry = section_entry(step->section, "output");
    int level = (int)section_integer(step->section, "compress", 0, 9);
    for (int i = 0; entry && i < entry->item_count; i++) {
        Output *output = outputs_add(&plan->outputs, entry, i, step->section->name);
        if (!output)
            return false;
        output->step_index = plan->step_count;
        output->dataset.info = step->info;
        output->dataset.level = level;
        output->dataset.label = output->label;
        if (plan->open_loop)
            snapshots_add(plan, step->result, output);
        else if (output->file->format == FORMAT_PNG)
            add_png(plan, step->result, output);
        else
            add_dataset(plan, step->result, output);
        step->used = true;
        step->written = !plan->open_loop;
    }
    return error_ok(plan->arena->error);
}
