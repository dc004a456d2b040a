#include "engine/chain.h"

#include "engine/wrap.h"

enum { FIXED_ALIGNMENT = 256, NOWHERE = -1 };

static bool is_plain_copy(const Stage *stage)
{
    return !stage->op->compute && stage->op->locality == LOCALITY_AROUND;
}

/* The stage that makes the band, or NOWHERE. */
static int find_maker(const Chain *chain, const Band *band)
{
    for (int i = 0; i < chain->stage_count - 1; i++)
        if (chain->stages[i]->result == band)
            return i;
    return NOWHERE;
}

static void find_aligned(const Chain *chain, bool aligned[MAX_STAGES])
{
    for (int i = 0; i < MAX_STAGES; i++)
        aligned[i] = true;
    for (int i = chain->stage_count - 1; i >= 0; i--) {
        const Stage *stage = chain->stages[i];
        for (int k = 0; k < stage->input_count; k++) {
            int maker = find_maker(chain, stage->inputs[k]);
            if (maker != NOWHERE)
                aligned[maker] &= aligned[i] && stage->op->locality == LOCALITY_AROUND;
        }
    }
}

/* Stages that read one array at the same place share its rectangle. Returns NOWHERE if there are too many inputs. */
static int add_input(Chain *chain, Band *band, bool aligned)
{
    for (int i = 0; i < chain->input_count; i++)
        if (chain->values[i].band == band && chain->values[i].aligned && aligned)
            return i;
    if (chain->input_count == MAX_INPUTS)
        return NOWHERE;
    chain->values[chain->input_count] = (Value){band, aligned};
    return chain->input_count++;
}

/* Links are numbered from MAX_INPUTS on here, since the number of inputs is not known yet. */
static bool make_links(Chain *chain)
{
    bool aligned[MAX_STAGES];
    int value_of[MAX_STAGES];
    find_aligned(chain, aligned);
    chain->link_count = chain->input_count = 0;
    for (int i = 0; i < chain->stage_count; i++) {
        const Stage *stage = chain->stages[i];
        /* Behind a crop, the count of clipped values would leave some out. */
        if (stage->clips && !aligned[i])
            return false;
        Link link = {.stage = stage};
        for (int k = 0; k < stage->input_count; k++) {
            int maker = find_maker(chain, stage->inputs[k]);
            assert(maker < i);
            int value = maker != NOWHERE
                            ? value_of[maker]
                            : add_input(chain, stage->inputs[k], aligned[i] && stage->op->locality == LOCALITY_AROUND);
            if (value == NOWHERE)
                return false;
            link.inputs[k] = (uint8_t)value;
        }
        if (is_plain_copy(stage) && i < chain->stage_count - 1) {
            value_of[i] = link.inputs[0];
        } else {
            value_of[i] = MAX_INPUTS + chain->link_count;
            chain->values[value_of[i]] = (Value){stage->result, aligned[i]};
            chain->links[chain->link_count++] = link;
        }
    }
    return true;
}

static void close_gap_after_inputs(Chain *chain)
{
    memmove(chain->values + chain->input_count, chain->values + MAX_INPUTS, chain->link_count * sizeof(Value));
    for (Link *link = chain->links; link < chain->links + chain->link_count; link++)
        for (int k = 0; k < link->stage->input_count; k++)
            if (link->inputs[k] >= MAX_INPUTS)
                link->inputs[k] -= MAX_INPUTS - chain->input_count;
}

static void assign_slots(Chain *chain)
{
    int last_reader[MAX_VALUES] = {0}, busy_until[MAX_STAGES] = {0};
    for (int i = 0; i < chain->link_count; i++)
        for (int k = 0; k < chain->links[i].stage->input_count; k++)
            last_reader[chain->links[i].inputs[k]] = i;
    chain->slot_count = 0;
    for (int i = 0; i < chain->link_count - 1; i++) {
        int slot = 0;
        while (slot < chain->slot_count && busy_until[slot] >= i)
            slot++;
        chain->slot_count += slot == chain->slot_count;
        chain->links[i].slot = slot;
        busy_until[slot] = last_reader[chain->input_count + i];
    }
}

/* There is a counter for each link, and one more for what is not to be counted. */
static void lay_out_fixed(Chain *chain)
{
    bool clips = false;
    for (int i = 0; i < chain->link_count; i++)
        clips |= chain->links[i].stage->clips;
    chain->fixed_bytes = clips ? round_up((chain->link_count + 1) * (int64_t)sizeof(uint64_t), FIXED_ALIGNMENT) : 0;
    for (Link *link = chain->links; link < chain->links + chain->link_count; link++) {
        link->constants_at = chain->fixed_bytes;
        if (link->stage->op->constant_bytes)
            chain->fixed_bytes += round_up(link->stage->op->constant_bytes(link->stage), FIXED_ALIGNMENT);
    }
}

static bool link_stages(Chain *chain)
{
    if (!make_links(chain))
        return false;
    close_gap_after_inputs(chain);
    assign_slots(chain);
    lay_out_fixed(chain);
    return true;
}

void chain_start(Chain *chain, const Stage *stage)
{
    chain->stages[0] = stage;
    chain->stage_count = 1;
    link_stages(chain);
}

bool chain_prepend(Chain *chain, const Stage *stage)
{
    if (chain->stage_count == MAX_STAGES)
        return false;
    Chain longer = *chain;
    for (int i = 0; i < chain->stage_count; i++)
        longer.stages[i + 1] = chain->stages[i];
    longer.stages[0] = stage;
    longer.stage_count++;
    if (!link_stages(&longer))
        return false;
    *chain = longer;
    return true;
}

bool chain_only_copies(const Chain *chain)
{
    return chain->link_count == 1 && !chain->links[0].stage->op->compute;
}

void stage_reach(const Stage *stage, Rect output, Rect *inputs)
{
    for (int k = 0; k < stage->input_count; k++)
        inputs[k] = output;
    if (stage->op->reach)
        stage->op->reach(stage, output, inputs);
    for (int k = 0; k < stage->input_count; k++)
        if (stage->whole_inputs >> k & 1)
            inputs[k] = (Rect){0};
}

void chain_reach(const Chain *chain, Rect output, Rect held[MAX_VALUES])
{
    int result = chain_value_of(chain, chain_last(chain));
    memset(held, 0, result * sizeof *held);
    held[result] = output;
    for (int value = result; value >= chain->input_count; value--) {
        const Link *link = &chain->links[value - chain->input_count];
        Rect whole = chain_whole(chain, value), reached[MAX_INPUTS];
        for (int piece = 0, count = wrap_count(held[value], whole); piece < count; piece++) {
            stage_reach(link->stage, wrap_real(wrap_piece(held[value], whole, piece), whole), reached);
            for (int k = 0; k < link->stage->input_count; k++) {
                int input = link->inputs[k];
                held[input] = wrap_cover(held[input], reached[k], chain_whole(chain, input));
            }
        }
    }
}
