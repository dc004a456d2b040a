#include "plan/outputs.h"

#include "formats/coherence.h"
#include "formats/png/write.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>
#include <utime.h>

static OutputFile *find_file(Outputs *outputs, const char *path, Format format)
{
    Error *error = outputs->arena->error;
    PendingFile pending;
    if (!pending_check(&pending, path, outputs->arena))
        return NULL;
    OutputFile **link = &outputs->files;
    for (; *link; link = &(*link)->next) {
        const PendingFile *other = &(*link)->pending;
        if (strcmp(other->target, pending.target) == 0 && (*link)->format == format)
            return *link;
        if (strcmp(other->target, pending.target) == 0 ||
            (other->replaces && pending.replaces && file_same(&other->before, &pending.before)))
            error_set(error, STATUS_REFUSED, "the outputs %s and %s are one file under two names", other->label, path);
        if (path_lies_below(other->target, pending.target) || path_lies_below(pending.target, other->target))
            error_set(error, STATUS_REFUSED, "one of the outputs %s and %s would be the other's folder", other->label,
                      path);
    }
    OutputFile *file = error_ok(error) ? arena_allocate(outputs->arena, sizeof *file) : NULL;
    if (file) {
        *file = (OutputFile){.format = format, .pending = pending, .fd = -1};
        *link = file;
    }
    return file;
}

static Output *add_output(Outputs *outputs, const Entry *entry, const char *text, const char *step)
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
    *output = (Output){.file = file,
                       .label = array_name_text(name, arena),
                       .step = step,
                       .entry = entry,
                       .dataset.name = name.dataset};
    Output **link = &file->outputs;
    for (; *link; link = &(*link)->next) {
        const char *other = (*link)->dataset.name;
        if (!name.dataset || !other || strcmp(other, name.dataset) == 0)
            error_set(arena->error, STATUS_REFUSED, "[%s] writes %s, which [%s] writes too", step, output->label,
                      (*link)->step);
        else if (path_lies_below(other, name.dataset) || path_lies_below(name.dataset, other))
            error_set(arena->error, STATUS_REFUSED, "one of the outputs %s and %s would be the other's group",
                      (*link)->label, output->label);
    }
    *link = output;
    file->output_count++;
    return error_ok(arena->error) ? output : NULL;
}

Output *outputs_add(Outputs *outputs, const Entry *entry, int item, const char *step)
{
    if (!error_ok(outputs->arena->error))
        return NULL;
    Output *output = add_output(outputs, entry, entry->items[item], step);
    entry_blame_file(entry, outputs->arena->error);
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
    *output = (Output){.file = file, .label = file->pending.label, .dataset = {dataset, *info}, .next = file->outputs};
    file->output_count++;
    return file->outputs = output;
}

static bool is_replaced(const SourcePart *part, const Output *output, const StoredId *replaced)
{
    bool same_object = memcmp(&part->object, &replaced->object, sizeof part->object) == 0;
    return file_same(&part->file->seen, &replaced->file) && (same_object || !output->dataset.name);
}

/* "" if the output would replace the input itself, words for what else of it, or NULL. */
static const char *harm_to(const SourceFiles *input, const Output *output, const StoredId *replaced)
{
    if (is_replaced(&input->own, output, replaced))
        return "";
    for (const SourcePart *part = input->parts; part < input->parts + input->part_count; part++)
        if (is_replaced(part, output, replaced))
            return part->is_link ? "a link on the way to " : "a source of ";
    const SourceFile *file = source_files_find(input, &output->file->pending.before);
    return file && (file->raw || !output->dataset.name) ? "a file of " : NULL;
}

static bool check_output(const Output *output, Source *const *sources, int source_count, Arena *arena)
{
    const PendingFile *pending = &output->file->pending;
    StoredId replaced = {.file = pending->before};
    if (!pending->replaces || pending->before.st_size == 0)
        return true;
    if (output->dataset.name && !hdf5_check_place(pending->label, output->dataset.name, &replaced, arena))
        return false;
    for (int i = 0; i < source_count; i++) {
        const char *harm = harm_to(&sources[i]->files, output, &replaced);
        if (harm)
            return error_set(arena->error, STATUS_REFUSED,
                             "the output %s would replace %sthe input %s; give it another name", output->label, harm,
                             sources[i]->label);
    }
    return true;
}

bool outputs_check(const Outputs *outputs, Source *const *sources, int source_count)
{
    for (const OutputFile *file = outputs->files; file; file = file->next)
        for (const Output *output = file->outputs; output; output = output->next)
            if (!check_output(output, sources, source_count, outputs->arena)) {
                entry_blame_file(output->entry, outputs->arena->error);
                return false;
            }
    return true;
}

static void lay_out(const OutputFile *file, const Record *record, Arena *arena)
{
    DatasetPlan **datasets = arena_allocate(arena, file->output_count * sizeof(DatasetPlan *));
    int count = 0;
    for (Output *output = file->outputs; datasets && output; output = output->next)
        datasets[count++] = &output->dataset;
    const PendingFile *pending = &file->pending;
    /* Running a job again need not copy the results that it is about to replace. */
    bool keeps = pending->replaces && !record->state;
    if (datasets && (!keeps || pending_take_over(pending, !hdf5_holds_only(pending->target, datasets, count))))
        hdf5_lay_out(file->pending.path, file->pending.label, datasets, count, record, arena->error);
}

/* A PNG's region starts after its head. */
static void write_png_head(const OutputFile *file, const Record *record, Arena *arena)
{
    DatasetPlan *image = &file->outputs->dataset;
    image->offset = png_make_head(NULL, &image->info, record);
    unsigned char *head = arena_allocate(arena, image->offset);
    if (!head)
        return;
    int fd = open(file->pending.path, O_WRONLY | O_CLOEXEC);
    int code = fd < 0 ? errno : file_write(fd, head, png_make_head(head, &image->info, record), 0);
    if (fd >= 0 && close(fd) != 0 && code == 0)
        code = errno;
    if (code != 0)
        error_set_system(arena->error, code, "cannot write %s", file->pending.label);
}

static Record record_of(const OutputFile *file, const Outputs *outputs, Arena *arena)
{
    Record record = outputs->record;
    if (outputs->describe)
        record.job = outputs->describe(outputs->plan, file, arena);
    return record;
}

/* All but the values. */
static void write_headers(const OutputFile *file, const Outputs *outputs)
{
    Arena brief = {.error = outputs->arena->error};
    Record record = record_of(file, outputs, &brief);
    if (error_ok(brief.error))
        (file->format == FORMAT_HDF5 ? lay_out : write_png_head)(file, &record, &brief);
    arena_release(&brief);
}

static void open_region(Output *output, const Team *team, bool one_node, Error *error)
{
    int fd = output->file->fd;
    int64_t *offset = &output->dataset.offset;
    team_broadcast(team, 0, offset, sizeof *offset);
    output->region =
        (Region){.fd = fd, .offset = *offset, .rect = array_rect(&output->dataset.info), .name = output->label};
    int code = team->rank == 0 && output->dataset.name && output->dataset.level == 0
                   ? file_reserve(fd, *offset, array_bytes(&output->dataset.info))
                   : 0;
    if (code != 0 && code != ENOTSUP)
        error_set_system(error, code, "cannot reserve %s for %s", text_bytes(array_bytes(&output->dataset.info)).text,
                         output->label);
    output->region.maps = team_reduce_one(team, REDUCE_MIN, code == 0 && one_node && file_can_map(fd));
    output->region.flushes = true;
}

static bool begin_file(OutputFile *file, const Outputs *outputs, const Team *team, bool one_node)
{
    Error *error = outputs->arena->error;
    char path[PATH_MAX] = "";
    if (team->rank == 0 && pending_begin(&file->pending)) {
        text_append(path, sizeof path, "%s", file->pending.path);
        write_headers(file, outputs);
    }
    if (!team_agree(team, error))
        return false;
    team_broadcast(team, 0, path, sizeof path);
    file->hidden_path = arena_format(outputs->arena, "%s", path);
    file->fd = team->size > 1 ? coherence_open_shared(path) : open(path, O_RDWR | O_CLOEXEC);
    if (file->fd < 0)
        error_set_system(error, errno, "rank %d cannot reach the folder of %s, and all ranks must", team->rank,
                         file->pending.label);
    for (Output *output = file->outputs; output; output = output->next)
        open_region(output, team, one_node, error);
    return team_agree(team, error);
}

bool outputs_begin(Outputs *outputs, const Team *team, bool one_node)
{
    for (OutputFile *file = outputs->files; file; file = file->next)
        if (!begin_file(file, outputs, team, one_node))
            return false;
    return true;
}

bool outputs_lay_out_again(const Outputs *outputs, Output *output, const Team *team, bool one_node)
{
    Error *error = outputs->arena->error;
    Arena brief = {.error = error};
    if (team->rank == 0 && error_ok(error)) {
        const PendingFile *pending = &output->file->pending;
        Record record = record_of(output->file, outputs, &brief);
        coherence_drop_pages(pending->path); /* the library's writes are widened where there are no locks */
        hdf5_lay_out(pending->path, pending->label, &(DatasetPlan *){&output->dataset}, 1, &record, error);
    }
    arena_release(&brief);
    if (!team_agree(team, error))
        return false;
    open_region(output, team, one_node, error);
    return team_agree(team, error);
}

bool outputs_publish(Outputs *outputs, const Team *team)
{
    Error *error = outputs->arena->error;
    for (OutputFile *file = outputs->files; file; file = file->next) {
        int code = file_close_durably(file->fd);
        file->fd = -1;
        if (code != 0)
            error_set_system(error, code, "cannot write %s", file->pending.label);
        if (team->size > 1)
            coherence_drop_pages(file->hidden_path);
        if (team->rank == 0)
            pending_is_current(&file->pending);
    }
    if (!team_agree(team, error))
        return false;
    for (OutputFile *file = outputs->files; file && team->rank == 0 && error_ok(error); file = file->next) {
        if (file->modified)
            utime(file->pending.path, &(struct utimbuf){file->modified, file->modified});
        pending_publish(&file->pending);
    }
    return team_agree(team, error);
}

void outputs_end(Outputs *outputs)
{
    for (OutputFile *file = outputs->files; file; file = file->next) {
        if (file->fd >= 0)
            close(file->fd);
        file->fd = -1;
        pending_end(&file->pending);
    }
    /* A folder that was made for one file may have held the others until now. */
    for (OutputFile *file = outputs->files; file; file = file->next)
        pending_remove_folders(&file->pending);
}
