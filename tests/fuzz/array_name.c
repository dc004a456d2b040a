/* "file.h5:/dataset". Outputs are compared by name, so a dataset must have just one spelling. */
#include "fuzz.h"

#include "core/text.h"
#include "formats/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error error = {0};
    Arena arena = {.error = &error};
    const char *text = arena_text(&arena, (const char *)data, size);
    ArrayName name = array_name_parse(text, &arena);
    size_t length = strlen(name.path);
    REQUIRE(strncmp(text, name.path, length) == 0 && (text[length] == ':' || (!text[length] && !name.dataset)));
    if (name.dataset) {
        const char *closed = arena_format(&arena, "%s/", name.dataset);
        REQUIRE(closed[0] == '/' && !strstr(closed, "//") && !strstr(closed, "/./"));
    }
    const Format *format = format_by_ending(name.path, length);
    if (name.dataset && format && format->has_names) {
        ArrayName again = array_name_parse(array_name_text(name, &arena), &arena);
        REQUIRE(strcmp(again.path, name.path) == 0 && again.dataset && strcmp(again.dataset, name.dataset) == 0);
    }
    REQUIRE(error_ok(&error));
    arena_release(&arena);
    return 0;
}
