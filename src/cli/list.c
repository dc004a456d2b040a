#include "cli/list.h"

#include "formats/source.h"

enum { WIDEST_NAME = 60 };

/* A dataset that cannot be read gets its reason in place of a shape. */
static void print_array(const Source *source, const Error *error, int width, const Log *log)
{
    char line[4096] = "";
    text_append(line, sizeof line, "%-*.1000s  ", width,
                source->name.dataset ? source->name.dataset : source->name.path);
    const ArrayInfo *info = &source->info;
    Axes axes = array_axes(info);
    Label names = axes_label(&axes);
    if (error_ok(error))
        text_append(line, sizeof line, "%-20s %-7s %s%s%s%s%s%s%s", array_shape_label(info).text,
                    type_name(source->type_is_open ? source->integers.type : info->type), layout_name(info->layout),
                    info->alpha ? " with alpha" : "",
                    *names.text ? arena_format(source->arena, " (%s)", names.text) : "", *source->note ? "; " : "",
                    source->note, *source->warning ? "; warning: " : "", source->warning);
    else
        text_append(line, sizeof line, "not readable: %s", error->message);
    if (error_ok(error) && source->type_is_open)
        text_append(line, sizeof line, "; read as %s if any cell is missing", type_name(info->type));
    text_make_one_line(line);
    log_result(log, "%s", line);
}

bool list_print(const char *name, const Log *log, Arena *arena)
{
    Source named = {.name = array_name_parse(name, arena), .arena = arena};
    const char **datasets = NULL;
    int count = named.name.dataset ? 0 : source_list_names(named.name.path, &datasets, arena), width = 0;
    if (count == 0 && source_probe(&named, arena->error))
        print_array(&named, arena->error, 0, log);
    for (int i = 0; i < count; i++)
        width = (int)clamp((int64_t)strlen(datasets[i]), width, WIDEST_NAME);
    for (int i = 0; i < count; i++) {
        Error error = {0};
        Arena own = {.error = &error};
        Source source = {.name = {named.name.path, datasets[i]}, .arena = &own};
        source_probe(&source, &error);
        print_array(&source, &error, width, log);
        arena_release(&own);
    }
    error_as_refusal(arena->error);
    return error_ok(arena->error);
}
