/* copy: reading an array, and giving a part of it a shape. */
#include "ops/op.h"
#include "ops/shape/excerpt.h"

enum { THE_REST = -1 };

/* Returns how many there are, or 0 after refusing them. */
static int read_lengths(const Section *section, int64_t lengths[MAX_AXES])
{
    const char *text = section_text(section, "shape"), *cursor = text;
    int count = 0, open = 0;
    for (bool more = true; more;) {
        if (count == MAX_AXES)
            return section_refuse(section, "shape", "[%s] would have more than four axes before its rows",
                                  section->name);
        int64_t length = 0;
        bool good = excerpt_scan_index(&cursor, &length) && length >= THE_REST;
        open += length == THE_REST;
        more = *cursor == ',' || *cursor == 'x';
        if (!good || open > 1 || (!more && *cursor))
            return section_refuse(section, "shape",
                                  "shape in [%s] must be lengths such as 36, -1, with one -1 at most, not '%.80s'",
                                  section->name, text);
        cursor += more;
        lengths[count++] = length;
    }
    return count;
}

static bool settle_lengths(const Section *section, const Axes *axes, int64_t *lengths, int count)
{
    double elements = 1, given = 1;
    for (int i = 0; i < axes->count; i++)
        elements *= (double)axes->list[i].length;
    int64_t *rest = NULL;
    for (int i = 0; i < count; i++) {
        if (lengths[i] == THE_REST)
            rest = &lengths[i];
        else
            given *= (double)lengths[i];
    }
    if (rest ? given == 0 || fmod(elements, given) != 0 : given != elements)
        return section_refuse(section, "shape", "shape = %.80s in [%s] does not fit the %.0f elements that it is given",
                              section_text(section, "shape"), section->name, elements);
    if (rest)
        *rest = (int64_t)(elements / given);
    return true;
}

/* A dimension is the same as before if it is as long, and those before it have as many places together. */
static Dimension find_kept(const Axes *before, double outer, int64_t length, int *next)
{
    double passed = 1;
    for (int i = 0; i < before->count; passed *= (double)before->list[i++].length)
        if (i >= *next && passed == outer && before->list[i].length == length) {
            *next = i + 1;
            return before->list[i];
        }
    return dimension_new(NULL, length);
}

static bool reshape(const Section *section, Excerpt *excerpt)
{
    const Axes before = excerpt->axes;
    Axes *axes = &excerpt->axes;
    int64_t lengths[MAX_AXES] = {0};
    int count = read_lengths(section, lengths), next = 0;
    if (count == 0 || !settle_lengths(section, &before, lengths, count))
        return false;
    double outer = 1;
    for (int i = 0; i < count; outer *= (double)lengths[i++])
        axes->list[i] = find_kept(&before, outer, lengths[i], &next);
    axes->count = count;
    bool same_channels = before.has_channels && lengths[count - 1] == before.list[before.count - 1].length;
    axes->has_channels =
        section_entry(section, "layout") ? section_is(section, "layout", "image") : same_channels && count >= 3;
    excerpt->alpha &= same_channels;
    return true;
}

/* Without a new shape, the key can only have told the reader. */
static bool check_layout(const StepBuilder *builder, const Operand *input)
{
    const Section *section = builder->section;
    Axes axes = array_axes(input->info);
    bool differs = section_entry(section, "layout") && section_is(section, "layout", "image") != axes.has_channels;
    if (axes.count < 3 || (axes.count == 4 && differs))
        builder_warn_unused(builder, "layout", "to an input of three dimensions or of more than four, and to shape");
    else if (differs)
        return section_refuse(section, "layout",
                              "layout in [%s] settles how a file or a new shape is read, and this input is already %s",
                              section->name, axes.has_channels ? "an image" : "a stack");
    return true;
}

static bool describe(const StepBuilder *builder, const char *key, const Excerpt *excerpt, ArrayInfo *info)
{
    info->alpha = excerpt->alpha && excerpt->axes.has_channels;
    if (excerpt->turns)
        builder_drop_orientation(builder, info);
    return builder_give_axes(builder, key, info, &excerpt->axes);
}

/* `info` is the part's, and becomes the result's. */
static bool give_shape(const StepBuilder *builder, Operand *input, Excerpt *excerpt, ArrayInfo *info)
{
    const ArrayInfo part = *info;
    if (!reshape(builder->section, excerpt) || !describe(builder, "shape", excerpt, info))
        return false;
    if (info->rows == part.rows && info->columns == part.columns && info->channels == part.channels)
        return true;
    builder_drop_orientation(builder, info);
    if (part.frames == input->info->frames)
        return true;
    /* A tile that lay in two of the chosen frames would reach all those between them. */
    Rearrangement choosing = excerpt->rearrangement;
    Axes axes = array_axes(&part);
    excerpt->rearrangement = rearrangement_of(&axes);
    return builder_rearrange_operand(builder, input, &choosing, &part);
}

static bool prepare(StepBuilder *builder)
{
    const Section *section = builder->section;
    ReadOptions options = {.raw = section_flag(section, "raw")};
    bool reshapes = section_entry(section, "shape") != NULL;
    if (section_entry(section, "layout") && !reshapes)
        options.layout = section_is(section, "layout", "image") ? LAYOUT_IMAGE : LAYOUT_STACK;
    Operand *input = builder_add_operand(builder, "input", section_text(section, "input"), options);
    if (!input || (!reshapes && !check_layout(builder, input)))
        return false;
    if (!input->band->source || input->band->source->is_joined)
        builder_warn_unused(builder, "raw", "to an input in a file");

    Excerpt excerpt;
    ArrayInfo info = *input->info;
    return excerpt_read(&excerpt, section, &info) && describe(builder, NULL, &excerpt, &info) &&
           (!reshapes || give_shape(builder, input, &excerpt, &info)) &&
           builder_rearrange(builder, &excerpt.rearrangement, &info);
}

static const Key KEYS[] = {
    KEY_INPUT,
    {"frames", "A:B:STEP", NULL, "a range as in Python, or one index to take that frame out of the stack", false},
    {"rows", "A:B:STEP", NULL, "a range as in Python", false},
    {"columns", "A:B:STEP", NULL, "a range as in Python", false},
    {"channels", "A:B:STEP", NULL, "a range as in Python, or one index to take that channel as grey", false},
    {"select", "NAME=A:B, ...", NULL, "ranges or indices by name, or without names from the first dimension on", false},
    {"shape", "N, ...", NULL, "new lengths, as in NumPy's reshape; one may be -1", false},
    {"layout", "image stack", NULL, "whether the last dimension of the file, or of shape, is channels", false},
    {"raw", FORM_FLAG, "no", "read values as stored: not unpacked, not transposed", false},
    {0},
};

const Op OP_COPY = {
    .syntax = {"copy", KEYS, NULL},
    .summary = "an array or a part of it, in another file, type or shape",
    .example = "[ramp]\nop = generate\nrows = 64\ncolumns = 256\npattern = column\n\n"
               "[top]\nop = copy\ninput = ramp\nrows = 0:32\ndtype = uint8\noutput = top.png\n",
    .prepare = prepare,
};
