#include "run/checkpoint/checkpoint.h"

#include "formats/hdf5/record.h"
#include "run/stamp.h"

#include <errno.h>
#include <unistd.h>

#define PARTIAL_DATASET "/midway"
#define CHECKSUMS_DATASET "/checksums"
#define LONGEST_PAUSE_SECONDS 4.0
#define SHORTEST_PAUSE_SECONDS 1e-6

/* A job whose time runs out this often within one chain may never get through it. */
enum { MOST_STALLS = 2 };

/* The arrays that it may hold are numbered: each step's result, the part-done array, and each output's snapshots. */
static int count_arrays(const Plan *plan)
{
    return plan->step_count + 1 + plan->snapshots_count;
}

static int index_of(const Plan *plan, const Snapshots *snapshots)
{
    return plan->step_count + 1 + snapshots->number;
}

static const char *snapshots_dataset(const Snapshots *snapshots, Arena *arena)
{
    return arena_format(arena, "/snapshots/%d", snapshots->number);
}

/* The rounds that a loop has behind it at this position. */
static int64_t rounds_at(const Loop *loop, Position position, const Outcome *outcomes)
{
    if (position.step > loop->step)
        return outcomes[loop->step].iterations;
    return position.step == loop->first_step ? position.partial.done : 0;
}

static const char *result_dataset(const PlannedStep *step, Arena *arena)
{
    return arena_format(arena, "/results/%s", step->stored_name);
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

/* A row of eight bytes for each of them. */
static ArrayInfo checksums_info(const Plan *plan)
{
    return (ArrayInfo){.type = TYPE_UINT8,
                       .layout = LAYOUT_MATRIX,
                       .frames = 1,
                       .rows = count_arrays(plan),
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

static bool probe_snapshots(const Checkpoint *checkpoint, const Plan *plan, const Loop *loop)
{
    int64_t rounds = rounds_at(loop, checkpoint->start, checkpoint->outcomes);
    if (rounds < 0 || rounds > loop->times || (checkpoint->start.step <= loop->step && rounds == loop->times) ||
        (checkpoint->start.step > loop->first_step && checkpoint->start.step <= loop->step))
        return false;
    for (const Snapshots *snapshots = loop->snapshots; snapshots; snapshots = snapshots->next) {
        ArrayInfo info = snapshots_info(snapshots, rounds);
        if (info.frames > 0 && !probe(&checkpoint->sources[index_of(plan, snapshots)], checkpoint->path,
                                      snapshots_dataset(snapshots, plan->arena), &info, plan->arena))
            return false;
    }
    return true;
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
    for (int i = 0; i < plan->step_count; i++)
        if (plan_loop_at(plan, i) && !probe_snapshots(checkpoint, plan, plan_loop_at(plan, i)))
            return false;
    checkpoint->saved = *start;
    plan->resumed_step = start->step;
    plan->steps_apart = start->stalls >= MOST_STALLS;
    const Loop *loop = plan->steps[start->step].loop;
    if (start->partial.done == 0 || (loop && loop->first_step == start->step))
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
                               .sources = arena_allocate(arena, count_arrays(plan) * sizeof(Source)),
                               .checksums = arena_allocate(arena, count_arrays(plan) * sizeof(uint64_t))};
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

static void tell_start(const Checkpoint *checkpoint, const Plan *plan, const Log *log)
{
    Position start = checkpoint->start;
    const Loop *loop = plan->steps[start.step].loop;
    int done = 0, all = 0;
    for (int i = 0; i < plan->step_count; i++) {
        all += !plan->steps[i].hidden;
        done += !plan->steps[i].hidden && i < start.step;
    }
    const char *part = start.partial.done > 0 ? " and part of the next" : "";
    if (start.partial.done > 0 && loop)
        part = arena_format(plan->arena, " and %lld rounds of [%s]", (long long)start.partial.done,
                            plan->steps[loop->step].section->name);
    log_note(log, "going on from %s, with %d of %d steps done%s", checkpoint->path, done, all, part);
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
        tell_start(checkpoint, plan, context->log);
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

void checkpoint_restore_loop(const Checkpoint *checkpoint, const Plan *plan, Task *task)
{
    Loop *loop = task_as_loop(task);
    loop->done = rounds_at(loop, checkpoint->start, checkpoint->outcomes);
    if (loop->done == 0)
        return;
    for (int i = loop->first_step; i < loop->step && checkpoint->start.step == loop->first_step; i++)
        plan->steps[i].outcome = checkpoint->outcomes[i];
    for (Snapshots *snapshots = loop->snapshots; snapshots; snapshots = snapshots->next) {
        Band band = snapshots_band(snapshots, loop->done, task->context);
        if (band.info.frames > 0)
            restore(checkpoint, index_of(plan, snapshots), &band, task->context);
    }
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
    Band band;
    const Output *output;
} Saved;

/* Adds a dataset for each array. Returns how many there are. */
static int list_arrays(const Checkpoint *checkpoint, const Plan *plan, Position position, Outputs *outputs,
                       Saved *saved, Context *context)
{
    int count = 0;
    for (int i = 0; i <= position.step; i++) {
        const PlannedStep *step = &plan->steps[i];
        if (i < position.step ? !is_needed(plan, i, position) : position.partial.done == 0 || !position.partial.band)
            continue;
        const Band *band = i == position.step ? position.partial.band : step->result;
        if (i < position.step && !band->open) {
            assert(step->file);
            band_open(step->file, context);
            band = step->file;
        }
        const char *name = i == position.step ? PARTIAL_DATASET : result_dataset(step, outputs->arena);
        saved[count++] = (Saved){i < position.step ? i : plan->step_count, *band,
                                 outputs_add_dataset(outputs, outputs->files, name, &band->info)};
    }
    for (int i = 0; i < plan->step_count; i++) {
        const Loop *loop = plan_loop_at(plan, i);
        for (Snapshots *snapshots = loop ? loop->snapshots : NULL; snapshots; snapshots = snapshots->next) {
            Band band = snapshots_band(snapshots, rounds_at(loop, position, checkpoint->outcomes), context);
            if (band.info.frames > 0)
                saved[count++] = (Saved){index_of(plan, snapshots), band,
                                         outputs_add_dataset(outputs, outputs->files,
                                                             snapshots_dataset(snapshots, outputs->arena), &band.info)};
        }
    }
    return count;
}

static bool write_file(const Checkpoint *checkpoint, const Plan *plan, Position position, Outputs *outputs,
                       Context *context)
{
    const Team *team = context->team;
    ArrayInfo info = checksums_info(plan);
    uint64_t *checksums = arena_allocate(outputs->arena, array_bytes(&info));
    Saved *saved = arena_allocate(outputs->arena, count_arrays(plan) * sizeof *saved);
    const Output *table =
        outputs->files ? outputs_add_dataset(outputs, outputs->files, CHECKSUMS_DATASET, &info) : NULL;
    int count = table && saved && checksums ? list_arrays(checkpoint, plan, position, outputs, saved, context) : 0;
    if (!team_agree(team, context->error) || !outputs_begin(outputs, team, context->one_node))
        return false;
    for (int i = 0; i < count; i++) {
        const Band *from = &saved[i].band;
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
    if (write_file(checkpoint, plan, position, &outputs, context)) {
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
