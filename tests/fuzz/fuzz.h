/* What the libFuzzer targets share. Each checks what its parser promises, besides what the sanitizers see. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "job/section.h"

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "broken: %s\n", #condition), abort()))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A section whose one key, "key", has the input as its value. */
static inline Section section_of(const uint8_t *data, size_t size, Arena *arena)
{
    Entry *entry = arena_allocate(arena, sizeof *entry);
    REQUIRE(entry);
    *entry = (Entry){.key = "key", .value = arena_text(arena, (const char *)data, size), .origin = "job.ini:2"};
    return (Section){.name = "step", .origin = "job.ini:1", .entries = entry, .entry_count = 1, .arena = arena};
}

/* Bad text is a refusal that says where it stands, and nothing else sets an error. */
static inline void require_verdict(bool accepted, const Error *error)
{
    REQUIRE(accepted == error_ok(error));
    REQUIRE(accepted || (error->status == STATUS_REFUSED && strncmp(error->message, "job.ini", 7) == 0));
}

#endif
