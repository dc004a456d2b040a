#include "run/checkpoint/checkpoint.h"

#include "run/stamp.h"

#include <errno.h>
#include <unistd.h>

#define PARTIAL_DATASET "/midway"
#define CHECKSUMS_DATASET "/checksums"
#define LONGEST_PAUSE_SECONDS 4.0
#define SHORTEST_PAUSE_SECONDS 1e-6

/* A job whose time runs out this often within one chain may never get through it. */
enum { MOST_STALLS = 2 };

static const char *result_dataset(const PlannedStep *step, Arena *arena)
{
    return arena_format(arena, "/results/%s", step->section->name);
}

/* Outputs appear only when the job ends, so a result that has been written is still needed. */
static bool is_needed(const Plan *plan, int step, Position position)
{
    return plan->steps[step].result && (plan->steps[step].written || plan->steps[step].last_reader >= position.step);
}

static bool check_place(const char *path, const Plan *plan, PendingFile *pending)
{
    if (!pending_check(pending, path, plan->arena))
        return false;
    for (const OutputFile *file = plan->outputs.files; file; file = file->next)
        if (strcmp(file->pending.target, pending->target) == 0)
            return error_set(plan->arena->error, STATUS_REFUSED, "the output %s is where the checkpoint goes", path);
    for (int i = 0; i < plan->source_count && pending->replaces; i++)
        if (source_files_find(&plan->sources[i]->files, &pending->before))
            return error_set(plan->arena->error, STATUS_REFUSED, "the input %s is where the checkpoint goes", path);
    return true;
}

/* On rank 0: the file's state, if it is there. Says what is wrong with it for this job, if anything is. */
static char *load_state(const char *path, Plan *plan, const char **objection)
{
    PendingFile pending;
    plan->source_stamps = arena_allocate(plan->arena, plan->source_count * sizeof *plan->source_stamps);
    if (!plan->source_stamps || !check_place(path, plan, &pending))
        return NULL;
    for (int i = 0; i < plan->source_count; i++)
        plan->source_stamps[i] = stamp_of_source(plan->sources[i]);
    char *state = pending.replaces ? record_read_state(path, plan->arena) : NULL;
    *objection = state ? state_objection(plan, state, &pending.before) : NULL;
    return state;
}

/* On rank 0: the state to go on from, or NULL. */
static char *find_state(Checkpoint *checkpoint, bool resume, bool of_item, Plan *plan, const Log *log)
{
    const char *path = checkpoint->path, *objection = NULL;
    char *state = load_state(path, plan, &objection);
    if (!state)
        return NULL;
    const PlannedStep *corrected = state_find_corrected(plan, state);
    checkpoint->ours = !objection;
    checkpoint->stale = objection && of_item;
    if (!resume)
        log_warning(log, "starting from the beginning, since resume is not set; the next checkpoint replaces %s", path);
    else if (checkpoint->stale) /* as a finished item would run again */
        log_warning(log, "starting from the beginning, since the checkpoint %s %s", path, objection);
    else if (objection)
        error_set(plan->arena->error, STATUS_REFUSED, "the checkpoint %s %s; remove it to start again", path,
                  objection);
    else if (corrected)
        log_warning(log, "starting from the beginning, since the release that made %s computed [%s] differently", path,
                    corrected->section->name);
    else
        return state;
    return NULL;
}

static void refuse_damage(const Checkpoint *checkpoint, Error *error)
{
    error_set(error, STATUS_REFUSED, "the checkpoint %s is damaged; remove it to start again", checkpoint->path);
}

static bool holds(const Source *source, const ArrayInfo *wanted)
{
    return source->info.type == wanted->type && array_same_extent(&source->info, wanted);
}

/* Without `wanted`, any shape will do. */
static bool probe(Source *source, const char *path, const char *dataset, const ArrayInfo *wanted, Arena *arena)
{
    Error error = {0};
    *source = (Source){.name = {path, dataset}, .arena = arena};
    return source_probe(source, &error) && (!wanted || holds(source, wanted)) && source->chunk_bytes == 0 &&
           !source->has_gaps;
}

/* A row of eight bytes for each step's result, and one for the part-done array. */
static ArrayInfo checksums_info(const Plan *plan)
{
    return (ArrayInfo){.type = TYPE_UINT8,
                       .layout = LAYOUT_MATRIX,
                       .frames = 1,
                       .rows = plan->step_count + 1,
                       .columns = sizeof(uint64_t),
                       .channels = 1};
}

static bool read_checksums(const Checkpoint *checkpoint, const Plan *plan)
{
    Source source;
    Error error = {0};
    ArrayInfo info = checksums_info(plan);
    View all = view_dense(checkpoint->checksums, info.type, 1, array_rect(&info));
    bool good = probe(&source, checkpoint->path, CHECKSUMS_DATASET, &info, plan->arena) &&
                source_open(&source, &error) && source_read(&source, &all, 1, &error);
    source_close(&source);
    return good;
}

static bool read_state(Checkpoint *checkpoint, Plan *plan, const char *state)
{
    Arena *arena = plan->arena;
    Position *start = &checkpoint->start;
    if (!state_read(plan, state, start, checkpoint->outcomes) || !read_checksums(checkpoint, plan))
        return false;
    for (int i = 0; i < start->step; i++)
        if (is_needed(plan, i, *start) && !probe(&checkpoint->sources[i], checkpoint->path,
                                                 result_dataset(&plan->steps[i], arena), &plan->steps[i].info, arena))
            return false;
    checkpoint->saved = *start;
    plan->resumed_step = start->step;
    plan->steps_apart = start->stalls >= MOST_STALLS;
    if (start->partial.done == 0)
        return true;
    Task *task = plan->tasks[plan->steps[start->step].own_task];
    task->resumed = start->partial;
    /* The task says what shape its state has once it is placed. */
    return task->spare && probe(&checkpoint->sources[plan->step_count], checkpoint->path, PARTIAL_DATASET, NULL, arena);
}

bool checkpoint_open(Checkpoint *checkpoint, const char *path, const Settings *settings, bool of_item, Plan *plan,
                     Context *context)
{
    Arena *arena = plan->arena;
    *checkpoint = (Checkpoint){.path = path,
                               .interval = settings->checkpoint_seconds,
                               .outcomes = arena_allocate(arena, plan->step_count * sizeof(Outcome)),
                               .sources = arena_allocate(arena, (plan->step_count + 1) * sizeof(Source)),
                               .checksums = arena_allocate(arena, (plan->step_count + 1) * sizeof(uint64_t))};
    context->pause_seconds = fmax(SHORTEST_PAUSE_SECONDS, fmin(checkpoint->interval / 2, LONGEST_PAUSE_SECONDS));
    assert(plan->has_checkpoints);
    char *state = context->team->rank == 0 && error_ok(arena->error)
                      ? find_state(checkpoint, settings->resume, of_item, plan, context->log)
                      : NULL;
    size_t length = state ? strlen(state) : 0;
    state = team_share(context->team, state, &length, arena);
    team_broadcast(context->team, 0, &checkpoint->ours, sizeof checkpoint->ours);
    if (state && length > 0 && !read_state(checkpoint, plan, state))
        refuse_damage(checkpoint, arena->error);
    error_as_refusal(arena->error);
    return team_agree(context->team, arena->error);
}

bool checkpoint_begin(Checkpoint *checkpoint, const Plan *plan, bool shared, Context *context)
{
    PendingFile pending = {0};
    if (context->team->rank == 0 && pending_check(&pending, checkpoint->path, plan->arena))
        pending_begin(&pending);
    pending_end(&pending);
    if (!shared)
        pending_remove_folders(&pending);
    error_as_refusal(context->error);
    if (!team_agree(context->team, context->error))
        return false;
    Position start = checkpoint->start;
    if (start.step > 0 || start.partial.done > 0)
        log_note(context->log, "going on from %s, with %d of %d steps done%s", checkpoint->path, start.step,
                 plan->step_count, start.partial.done > 0 ? " and part of the next" : "");
    if (plan->steps_apart && plan->fuses)
        log_note(context->log, "running the steps one by one so that each can be saved, since the job has ended "
                               "more than once before a chain of them was through");
    checkpoint->due = clock_now() + checkpoint->interval;
    return true;
}

bool checkpoint_holds(const Checkpoint *checkpoint, int step)
{
    return checkpoint->sources[step].reader != NULL;
}

static void restore(const Checkpoint *checkpoint, int index, const Band *to, Context *context)
{
    Band from = {.info = to->info, .split = to->split, .store = STORE_INPUT, .source = &checkpoint->sources[index]};
    band_open(&from, context);
    uint64_t checksum = team_add_bits(context->team, band_copy(to, &from, context));
    band_close(&from, context);
    if (team_agree(context->team, context->error) && checksum != checkpoint->checksums[index])
        refuse_damage(checkpoint, context->error);
}

void checkpoint_restore_result(const Checkpoint *checkpoint, const Plan *plan, int step, Context *context)
{
    restore(checkpoint, step, plan->steps[step].result, context);
}

void checkpoint_restore_partial(const Checkpoint *checkpoint, const Plan *plan, Task *task)
{
    const Band *band = task->action->resume(task);
    task->outcome->resumed = true;
    if (band && holds(&checkpoint->sources[plan->step_count], &band->info))
        restore(checkpoint, plan->step_count, band, task->context);
    else
        refuse_damage(checkpoint, task->context->error);
}

bool position_is_past(Position position, Position other)
{
    /* A task that has changed its scheme has no use for what the other one did. */
    int64_t done = position.partial.scheme == other.partial.scheme ? other.partial.done : 0;
    return position.step > other.step || (position.step == other.step && position.partial.done > done);
}

bool checkpoint_is_behind(const Checkpoint *checkpoint, Position position)
{
    return position_is_past(position, checkpoint->saved) || position.stalls > checkpoint->saved.stalls;
}

typedef struct Saved {
    int index; /* of its checksum */
    const Band *band;
    const Output *output;
} Saved;

/* Adds a dataset for each array. Returns how many there are. */
static int list_arrays(const Plan *plan, Position position, Outputs *outputs, Saved *saved, Context *context)
{
    int count = 0;
    for (int i = 0; i <= position.step; i++) {
        const PlannedStep *step = &plan->steps[i];
        if (i < position.step ? !is_needed(plan, i, position) : position.partial.done == 0)
            continue;
        const Band *band = i == position.step ? position.partial.band : step->result;
        if (i < position.step && !band->open) {
            assert(step->file);
            band_open(step->file, context);
            band = step->file;
        }
        const char *name = i == position.step ? PARTIAL_DATASET : result_dataset(step, outputs->arena);
        saved[count++] = (Saved){i < position.step ? i : plan->step_count, band,
                                 outputs_add_dataset(outputs, outputs->files, name, &band->info)};
    }
    return count;
}

static bool write_file(const Plan *plan, Position position, Outputs *outputs, Context *context)
{
    const Team *team = context->team;
    ArrayInfo info = checksums_info(plan);
    uint64_t *checksums = arena_allocate(outputs->arena, array_bytes(&info));
    Saved *saved = arena_allocate(outputs->arena, (position.step + 1) * sizeof *saved);
    const Output *table =
        outputs->files ? outputs_add_dataset(outputs, outputs->files, CHECKSUMS_DATASET, &info) : NULL;
    int count = table && saved && checksums ? list_arrays(plan, position, outputs, saved, context) : 0;
    if (!team_agree(team, context->error) || !outputs_begin(outputs, team, context->one_node))
        return false;
    for (int i = 0; i < count; i++) {
        const Band *from = saved[i].band;
        Band to = {.info = from->info, .split = from->split, .store = STORE_OUTPUT, .region = saved[i].output->region};
        checksums[saved[i].index] = team_add_bits(team, band_copy(&to, from, context));
    }
    View all = view_dense(checksums, info.type, 1, array_rect(&info));
    if (team->rank == 0 && table && error_ok(context->error))
        region_write(&table->region, &all, 1, context->error);
    return team_agree(team, context->error) && outputs_publish(outputs, team);
}

bool checkpoint_save(Checkpoint *checkpoint, const Plan *plan, Position position, Context *context)
{
    Arena arena = {.error = context->error};
    Outputs outputs = {.record.job = plan->outputs.record.job, .arena = &arena};
    if (outputs_add_file(&outputs, checkpoint->path) && context->team->rank == 0)
        outputs.record.state = state_write(plan, position, checkpoint->outcomes, &arena);
    if (write_file(plan, position, &outputs, context)) {
        checkpoint->saved = position;
        checkpoint->ours = true;
    }
    outputs_end(&outputs);
    arena_release(&arena);
    checkpoint->due = clock_now() + checkpoint->interval;
    if (context->error->status == STATUS_REFUSED)
        context->error->status = STATUS_FAILED;
    return error_ok(context->error);
}

void checkpoint_remove(const Checkpoint *checkpoint, const Context *context)
{
    if ((checkpoint->ours || checkpoint->stale) && context->team->rank == 0 && unlink(checkpoint->path) != 0 &&
        errno != ENOENT)
        log_warning(context->log, "cannot remove %s: %s", checkpoint->path, strerror(errno));
}

void checkpoint_discard(const char *path, const Context *context)
{
    Error ignored = {0};
    Arena brief = {.error = &ignored};
    if (context->team->rank == 0 && access(path, F_OK) == 0 && record_read_state(path, &brief))
        checkpoint_remove(&(Checkpoint){.path = path, .stale = true}, context);
    arena_release(&brief);
}
