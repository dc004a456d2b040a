#include "run/outputs.h"

#include "io/coherence.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>
#include <utime.h>

/* Whether `inner` lies below `outer`, as a file in a folder or a dataset in a group. */
static bool lies_below(const char *inner, const char *outer)
{
    return strncmp(inner, outer, strlen(outer)) == 0 && inner[strlen(outer)] == '/';
}

static OutputFile *find_file(Outputs *outputs, const char *path, Format format)
{
    Error *error = outputs->arena->error;
    Draft draft;
    if (!draft_check(&draft, path, outputs->arena))
        return NULL;
    OutputFile **link = &outputs->files;
    for (; *link; link = &(*link)->next) {
        const Draft *other = &(*link)->draft;
        if (strcmp(other->target, draft.target) == 0 && (*link)->format == format)
            return *link;
        if (strcmp(other->target, draft.target) == 0 ||
            (other->replaces && draft.replaces && file_same(&other->before, &draft.before)))
            error_set(error, STATUS_REFUSED, "the outputs %s and %s are one file under two names", other->label, path);
        if (lies_below(other->target, draft.target) || lies_below(draft.target, other->target))
            error_set(error, STATUS_REFUSED, "one of the outputs %s and %s would be the other's folder", other->label,
                      path);
    }
    OutputFile *file = error_ok(error) ? arena_allocate(outputs->arena, sizeof *file) : NULL;
    if (file) {
        *file = (OutputFile){.format = format, .draft = draft, .fd = -1};
        *link = file;
    }
    return file;
}

static Output *add_output(Outputs *outputs, const char *text, const char *step, const char *origin)
{
    Arena *arena = outputs->arena;
    ArrayName name = array_name_parse(text, arena);
    Format format = format_by_ending(name.path);
    if (format == FORMAT_UNKNOWN) {
        error_set(arena->error, STATUS_REFUSED,
                  "the output '%s' must be file.png, file.h5, file.hdf5 or file.h5:/dataset", text);
        return NULL;
    }
    if (format == FORMAT_HDF5 && !name.dataset)
        name.dataset = arena_format(arena, "/%s", step);
    OutputFile *file = find_file(outputs, name.path, format);
    Output *output = file ? arena_allocate(arena, sizeof *output) : NULL;
    if (!output)
        return NULL;
    *output = (Output){file, array_name_text(name, arena), origin, step, .dataset.name = name.dataset};
    Output **link = &file->outputs;
    for (; *link; link = &(*link)->next) {
        const char *other = (*link)->dataset.name;
        if (!name.dataset || !other || strcmp(other, name.dataset) == 0)
            error_set(arena->error, STATUS_REFUSED, "[%s] writes %s, which [%s] writes too", step, output->label,
                      (*link)->step);
        else if (lies_below(other, name.dataset) || lies_below(name.dataset, other))
            error_set(arena->error, STATUS_REFUSED, "one of the outputs %s and %s would be the other's group",
                      (*link)->label, output->label);
    }
    *link = output;
    file->output_count++;
    return error_ok(arena->error) ? output : NULL;
}

Output *outputs_add(Outputs *outputs, const char *text, const char *step, const char *origin)
{
    if (!error_ok(outputs->arena->error))
        return NULL;
    Output *output = add_output(outputs, text, step, origin);
    error_prefix(outputs->arena->error, origin);
    return output;
}

OutputFile *outputs_add_file(Outputs *outputs, const char *path)
{
    return find_file(outputs, path, FORMAT_HDF5);
}

Output *outputs_add_dataset(Outputs *outputs, OutputFile *file, const char *dataset, const ArrayInfo *info)
{
    Output *output = arena_allocate(outputs->arena, sizeof *output);
    if (!output)
        return NULL;
    *output = (Output){file, file->draft.label, .dataset = {dataset, *info}, .next = file->outputs};
    file->output_count++;
    return file->outputs = output;
}

static bool check_output(const Output *output, Source *const *sources, int source_count, Arena *arena)
{
    const Draft *draft = &output->file->draft;
    StoredId replaced = {.file = draft->before};
    if (!draft->replaces || draft->before.st_size == 0)
        return true;
    if (output->dataset.name && !hdf5_check_place(draft->label, output->dataset.name, &replaced, arena))
        return false;
    for (int i = 0; i < source_count; i++)
        for (int part = -1; part < sources[i]->part_count; part++) {
            const StoredId *id = part < 0 ? &sources[i]->id : &sources[i]->parts[part];
            bool same_object = !output->dataset.name || memcmp(id->object, replaced.object, sizeof id->object) == 0;
            if (same_object && file_same(&id->file, &replaced.file))
                return error_set(arena->error, STATUS_REFUSED,
                                 "the output %s would replace %sthe input %s; give it another name", output->label,
                                 part < 0 ? "" : "a source of ", sources[i]->label);
        }
    return true;
}

bool outputs_check(const Outputs *outputs, Source *const *sources, int source_count)
{
    for (const OutputFile *file = outputs->files; file; file = file->next)
        for (const Output *output = file->outputs; output; output = output->next)
            if (!check_output(output, sources, source_count, outputs->arena)) {
                error_prefix(outputs->arena->error, output->origin);
                return false;
            }
    return true;
}

static void lay_out(OutputFile *file, const Record *record, Arena *arena)
{
    DatasetPlan **datasets = arena_allocate(arena, file->output_count * sizeof(DatasetPlan *));
    int count = 0;
    for (Output *output = file->outputs; datasets && output; output = output->next)
        datasets[count++] = &output->dataset;
    const Draft *draft = &file->draft;
    /* Running a job again need not copy the results that it is about to replace. */
    bool keeps = draft->replaces && !record->state;
    if (datasets && (!keeps || draft_take_over(draft, !hdf5_holds_only(draft->target, datasets, count))))
        hdf5_lay_out(file->draft.path, file->draft.label, datasets, count, record, arena->error);
}

static bool begin_file(OutputFile *file, const Record *record, const Team *team, bool one_node, Arena *arena)
{
    Error *error = arena->error;
    char path[PATH_MAX] = "";
    if (team->rank == 0 && draft_begin(&file->draft)) {
        text_append(path, sizeof path, "%s", file->draft.path);
        if (file->format == FORMAT_HDF5)
            lay_out(file, record, arena);
    }
    if (!team_agree(team, error))
        return false;
    team_broadcast(team, 0, path, sizeof path);
    file->fd = team->size > 1 ? coherence_open_shared(path) : open(path, O_RDWR | O_CLOEXEC);
    if (file->fd < 0)
        error_set_system(error, errno, "rank %d cannot reach the folder of %s, and all ranks must", team->rank,
                         file->draft.label);
    for (Output *output = file->outputs; output; output = output->next) {
        int64_t *offset = &output->dataset.offset;
        team_broadcast(team, 0, offset, sizeof *offset);
        output->region = (Region){file->fd, *offset, array_rect(&output->dataset.info), output->label};
        int code = team->rank == 0 && output->dataset.name && output->dataset.level == 0
                       ? file_reserve(file->fd, *offset, array_bytes(&output->dataset.info))
                       : 0;
        if (code != 0 && code != ENOTSUP)
            error_set_system(error, code, "cannot reserve %s for %s",
                             text_bytes(array_bytes(&output->dataset.info)).text, output->label);
        output->region.maps = team_reduce_one(team, REDUCE_MIN, code == 0 && one_node && file_can_map(file->fd));
        output->region.flushes = true;
    }
    return team_agree(team, error);
}

bool outputs_begin(Outputs *outputs, const Team *team, bool one_node)
{
    for (OutputFile *file = outputs->files; file; file = file->next)
        if (!begin_file(file, &outputs->record, team, one_node, outputs->arena))
            return false;
    return true;
}

bool outputs_publish(Outputs *outputs, const Team *team)
{
    Error *error = outputs->arena->error;
    for (OutputFile *file = outputs->files; file; file = file->next) {
        int code = file_close_durably(file->fd);
        file->fd = -1;
        if (code != 0)
            error_set_system(error, code, "cannot write %s", file->draft.label);
        if (team->rank == 0)
            draft_is_current(&file->draft);
    }
    if (!team_agree(team, error))
        return false;
    for (OutputFile *file = outputs->files; file && team->rank == 0 && error_ok(error); file = file->next) {
        if (file->modified)
            utime(file->draft.path, &(struct utimbuf){file->modified, file->modified});
        draft_publish(&file->draft);
    }
    return team_agree(team, error);
}

void outputs_end(Outputs *outputs)
{
    for (OutputFile *file = outputs->files; file; file = file->next) {
        if (file->fd >= 0)
            close(file->fd);
        file->fd = -1;
        draft_end(&file->draft);
    }
    /* A folder that was made for one file may have held the others until now. */
    for (OutputFile *file = outputs->files; file; file = file->next)
        draft_remove_folders(&file->draft);
}
