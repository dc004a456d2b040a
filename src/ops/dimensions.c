#include "ops/dimensions.h"

static void refuse_word(const Section *section, const char *key, const Axes *axes, const char *word)
{
    Guess guess = {.word = word};
    char has[320] = "";
    bool is_axis = false;
    for (int axis = AXIS_FRAMES; axis <= AXIS_CHANNELS; axis++) {
        is_axis |= text_same(word, axis_word(axis));
        if (dimensions_of(axes, axis).count == 0)
            continue;
        guess_consider(&guess, axis_word(axis));
        text_append(has, sizeof has, "%s%s", *has ? ", " : "", axis_word(axis));
    }
    Label names[MAX_AXES];
    bool lists = *axes_label(axes).text || axes_frame_count(axes) > 1;
    for (int i = 0; i < axes->count && lists; i++) {
        names[i] = axes_name(axes, i);
        guess_consider(&guess, names[i].text);
        text_append(has, sizeof has, "%s%s", i ? ", " : ", or by name ", names[i].text);
    }
    section_refuse(section, key, "%s in [%s] names '%.80s', but its input has %s%s", key, section->name, word,
                   *has ? has : "no axes", is_axis ? "" : guess_hint(&guess).text);
}

Dimensions dimensions_find(const Section *section, const char *key, const Axes *axes, const char *word)
{
    for (int axis = AXIS_FRAMES; axis <= AXIS_CHANNELS; axis++)
        if (text_same(word, axis_word(axis)) && dimensions_of(axes, axis).count > 0)
            return dimensions_of(axes, axis);
    int index = axes_find(axes, word);
    if (index < 0)
        refuse_word(section, key, axes, word);
    return (Dimensions){index, index >= 0};
}
