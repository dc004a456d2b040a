/* A formula. Its instructions must stay inside the kernels' slots and arrays, and read no slot before it is set. */
#include "fuzz.h"

#include "job/formula.h"

static void check_instructions(const Formula *formula)
{
    REQUIRE(formula->instruction_count >= 1 && formula->instruction_count <= MAX_INSTRUCTIONS);
    REQUIRE(formula->slot_count <= MAX_SLOTS && formula->name_count <= MAX_FORMULA_ARRAYS);
    uint32_t unread = 0;
    for (int i = 0; i < formula->instruction_count; i++) {
        const Instruction *instruction = &formula->instructions[i];
        for (int t = 0; t < operation_arity(instruction->operation); t++) {
            Term term = instruction->terms[t];
            REQUIRE(term.kind != TERM_ARRAY || (term.index >= 0 && term.index < formula->name_count));
            if (term.kind == TERM_SLOT) {
                REQUIRE(unread >> term.index & 1);
                unread ^= 1U << term.index;
            }
        }
        REQUIRE(instruction->slot >= 0 && instruction->slot < formula->slot_count);
        REQUIRE(!(unread >> instruction->slot & 1));
        unread |= 1U << instruction->slot;
    }
    REQUIRE(unread == 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Error error = {0};
    Arena arena = {.error = &error};
    Section section = section_of(data, size, &arena);
    Formula formula;
    require_verdict(formula_parse(&formula, &section, "key"), &error);
    if (error_ok(&error))
        check_instructions(&formula);
    arena_release(&arena);
    return 0;
}
