#include "plan/outputs.h"

#include "formats/coherence.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <utime.h>

static bool check_apart(const PendingFile *a, const PendingFile *b, Error *error)
{
    if (strcmp(a->target, b->target) == 0 || (a->replaces && b->replaces && file_same(&a->before, &b->before)))
        error_set(error, STATUS_REFUSED, "the outputs %s and %s are one file%s", a->label, b->label,
                  strcmp(a->label, b->label) == 0 ? "" : " under two names");
    if (path_lies_below(a->target, b->target) || path_lies_below(b->target, a->target))
        error_set(error, STATUS_REFUSED, "one of the outputs %s and %s would be the other's folder", a->label,
                  b->label);
    return error_ok(error);
}

/* Frames are too many to be compared with each other here. */
static OutputFile *find_file(Outputs *outputs, const char *path, const Format *format, bool is_frame)
{
    PendingFile pending;
    if (!pending_check(&pending, path, outputs->arena))
        return NULL;
    OutputFile **link = &outputs->files;
    for (; *link && !(*link)->is_frame; link = &(*link)->next) {
        if (strcmp((*link)->pending.target, pending.target) == 0 && (*link)->format == format && !is_frame)
            return *link;
        if (!check_apart(&(*link)->pending, &pending, outputs->arena->error))
            return NULL;
    }
    OutputFile *file = arena_allocate(outputs->arena, sizeof *file);
    if (file) {
        *file = (OutputFile){.format = format, .is_frame = is_frame, .pending = pending, .fd = -1, .next = *link};
        *link = file;
    }
    return file;
}

static const Format *choose_format(ArrayName name, const char *text, Error *error)
{
    const Format *format = format_of_output(name.path);
    if (!format)
        error_set(error, STATUS_REFUSED, "the output '%s' must end in %s", text, format_list_endings().text);
    else if (!format->writer)
        format_refuse_unbuilt(format, name.path, error);
    else if (name.dataset && !format->writer->check_place)
        error_set(error, STATUS_REFUSED, "the output '%s' is written as a file of one array, so leave out ':%s'", text,
                  name.dataset);
    return error_ok(error) ? format : NULL;
}

static Output *add_output(Outputs *outputs, const Entry *entry, const char *text, const char *step, bool is_frame)
{
    Arena *arena = outputs->arena;
    ArrayName name = array_name_parse(text, arena);
    const Format *format = choose_format(name, text, arena->error);
    if (format && format->writer->check_place && !name.dataset)
        name.dataset = arena_format(arena, "/%s", step);
    OutputFile *file = format ? find_file(outputs, name.path, format, is_frame) : NULL;
    Output *output = file ? arena_allocate(arena, sizeof *output) : NULL;
    if (!output)
        return NULL;
    *output = (Output){
        .file = file, .label = array_name_text(name, arena), .step = step, .entry = entry, .array.name = name.dataset};
    Output **link = &file->outputs;
    for (; *link; link = &(*link)->next) {
        const char *other = (*link)->array.name;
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
    Output *output = add_output(outputs, entry, entry->items[item], step, false);
    entry_blame_file(entry, outputs->arena->error);
    return output;
}

Output *outputs_add_frame(Outputs *outputs, const Entry *entry, int item, const char *step, int64_t frame,
                          int64_t count, const Output *first)
{
    Arena *arena = outputs->arena;
    const char *text = entry->items[item], *dataset = first ? NULL : array_name_parse(text, arena).dataset;
    if (dataset && strstr(dataset, FRAME_VARIABLE))
        error_set(arena->error, STATUS_REFUSED, "%s names a file, so put it before the colon of '%s'", FRAME_VARIABLE,
                  text);
    int digits = 1;
    for (int64_t last = count - 1; last >= 10; last /= 10)
        digits++;
    for (const char *at; (at = strstr(text, FRAME_VARIABLE));)
        text = arena_format(arena, "%.*s%0*lld%s", (int)(at - text), text, digits, (long long)frame,
                            at + strlen(FRAME_VARIABLE));
    Output *output = error_ok(arena->error) ? add_output(outputs, entry, text, step, true) : NULL;
    entry_blame_file(entry, arena->error);
    if (output && first)
        output->file->pending.leader = &first->file->pending;
    return output;
}

OutputFile *outputs_add_file(Outputs *outputs, const char *path)
{
    return find_file(outputs, path, format_of_output(".h5"), false);
}

Output *outputs_add_dataset(Outputs *outputs, OutputFile *file, const char *dataset, const ArrayInfo *info)
{
    Output *output = arena_allocate(outputs->arena, sizeof *output);
    if (!output)
        return NULL;
    *output = (Output){.file = file, .label = file->pending.label, .array = {dataset, *info}, .next = file->outputs};
    file->output_count++;
    return file->outputs = output;
}

static bool is_replaced(const SourcePart *part, const Output *output, const StoredId *replaced)
{
    bool same_object = memcmp(&part->object, &replaced->object, sizeof part->object) == 0;
    return file_same(&part->file->seen, &replaced->file) && (same_object || !output->array.name);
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
    return file && (file->raw || !output->array.name) ? "a file of " : NULL;
}

static bool check_output(const Output *output, Source *const *sources, int source_count, Arena *arena)
{
    const PendingFile *pending = &output->file->pending;
    StoredId replaced = {.file = pending->before};
    if (!pending->replaces || pending->before.st_size == 0)
        return true;
    if (output->array.name &&
        !output->file->format->writer->check_place(pending->label, output->array.name, &replaced, arena))
        return false;
    for (int i = 0; i < source_count; i++) {
        const char *harm = harm_to(&sources[i]->files, output, &replaced);
        if (harm && sources[i]->is_joined)
            return error_set(arena->error, STATUS_REFUSED,
                             "the output %s would replace an input among %s; give it another name", output->label,
                             sources[i]->label);
        if (harm)
            return error_set(arena->error, STATUS_REFUSED,
                             "the output %s would replace %sthe input %s; give it another name", output->label, harm,
                             sources[i]->label);
    }
    return true;
}

static int compare_targets(const void *a, const void *b)
{
    return strcmp((*(const PendingFile *const *)a)->target, (*(const PendingFile *const *)b)->target);
}

static bool check_frames_apart(const Outputs *outputs)
{
    Arena brief = {.error = outputs->arena->error};
    const PendingFile **sorted = NULL;
    int count = 0;
    for (const OutputFile *file = outputs->files; file; file = file->next) {
        if (!(sorted = arena_grow(&brief, (void *)sorted, count, sizeof(PendingFile *))))
            break;
        sorted[count++] = &file->pending;
    }
    if (sorted)
        qsort((void *)sorted, count, sizeof(PendingFile *), compare_targets);
    for (int i = 1; sorted && i < count; i++)
        check_apart(sorted[i - 1], sorted[i], brief.error);
    arena_release(&brief);
    return error_ok(brief.error);
}

bool outputs_check(const Outputs *outputs, Source *const *sources, int source_count)
{
    for (const OutputFile *file = outputs->files; file; file = file->next)
        for (const Output *output = file->outputs; output; output = output->next)
            if (!check_output(output, sources, source_count, outputs->arena)) {
                entry_blame_file(output->entry, outputs->arena->error);
                return false;
            }
    return check_frames_apart(outputs);
}

static Record record_of(const OutputFile *file, const Outputs *outputs, Arena *arena)
{
    Record record = outputs->record;
    if (outputs->describe)
        record.job = outputs->describe(outputs->plan, file, arena);
    return record;
}

/* All but the values, of one output or else of all. */
static void lay_out(const OutputFile *file, const Outputs *outputs, Output *only)
{
    Arena brief = {.error = outputs->arena->error};
    const PendingFile *pending = &file->pending;
    const Writer *writer = file->format->writer;
    Record record = record_of(file, outputs, &brief);
    StoredArray **arrays = arena_allocate(&brief, file->output_count * sizeof(StoredArray *));
    int count = 0;
    for (Output *output = file->outputs; arrays && output; output = output->next)
        if (!only || output == only) {
            output->array.path = pending->path;
            output->array.label = pending->label;
            arrays[count++] = &output->array;
        }
    /* Running a job again need not copy the results that it is about to replace. */
    if (error_ok(brief.error) && !only && writer->holds_only && pending->replaces && !record.state)
        pending_take_over(pending, !writer->holds_only(pending->target, arrays, count));
    if (error_ok(brief.error) && count > 0)
        writer->lay_out(arrays, count, &record, &brief);
    arena_release(&brief);
}

static void open_region(Output *output, const Team *team, bool one_node, Error *error)
{
    int fd = output->file->fd;
    int64_t *offset = &output->array.offset;
    team_broadcast(team, 0, offset, sizeof *offset);
    output->region = (Region){.fd = fd,
                              .offset = *offset,
                              .rect = array_rect(&output->array.info),
                              .name = output->label,
                              .coding = output->array.coding};
    int code = team->rank == 0 && stored_is_plain(&output->array)
                   ? file_reserve(fd, *offset, array_bytes(&output->array.info))
                   : 0;
    if (code != 0 && code != ENOTSUP)
        error_set_system(error, code, "cannot reserve %s for %s", text_bytes(array_bytes(&output->array.info)).text,
                         output->label);
    output->region.maps = team_reduce_one(team, REDUCE_MIN, code == 0 && one_node && file_can_map(fd));
    output->region.flushes = true;
}

bool outputs_begin_file(const Outputs *outputs, OutputFile *file, const Team *team, bool one_node)
{
    Error *error = outputs->arena->error;
    char path[PATH_MAX] = "";
    if (team->rank == 0 && pending_begin(&file->pending)) {
        text_append(path, sizeof path, "%s", file->pending.path);
        lay_out(file, outputs, NULL);
    }
    if (!team_agree(team, error))
        return false;
    team_broadcast(team, 0, path, sizeof path);
    file->has_begun = true;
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
        if (!file->pending.leader && !outputs_begin_file(outputs, file, team, one_node))
            return false;
    return true;
}

bool outputs_lay_out_again(const Outputs *outputs, Output *output, const Team *team, bool one_node)
{
    Error *error = outputs->arena->error;
    if (team->rank == 0 && error_ok(error)) {
        coherence_drop_pages(output->file->pending.path); /* these writes are widened where there are no locks */
        lay_out(output->file, outputs, output);
    }
    if (!team_agree(team, error))
        return false;
    open_region(output, team, one_node, error);
    return team_agree(team, error);
}

void outputs_close_file(OutputFile *file, const Team *team, Error *error)
{
    if (file->fd < 0)
        return;
    int code = file_close_durably(file->fd);
    file->fd = -1;
    if (code != 0)
        error_set_system(error, code, "cannot write %s", file->pending.label);
    if (team->size > 1)
        coherence_drop_pages(file->hidden_path);
}

bool outputs_publish(Outputs *outputs, const Team *team)
{
    Error *error = outputs->arena->error;
    for (OutputFile *file = outputs->files; file; file = file->next) {
        file->has_begun = output_file_is_written(file);
        outputs_close_file(file, team, error);
        if (team->rank == 0 && file->has_begun)
            pending_is_current(&file->pending);
    }
    if (!team_agree(team, error))
        return false;
    for (OutputFile *file = outputs->files; file && team->rank == 0 && error_ok(error); file = file->next) {
        if (file->modified && file->has_begun)
            utime(file->pending.path, &(struct utimbuf){file->modified, file->modified});
        if (file->has_begun)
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
