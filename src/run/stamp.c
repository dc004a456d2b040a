#include "run/stamp.h"

#include <fcntl.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

/* FNV-1a. */
#define HASH_START UINT64_C(0xcbf29ce484222325)
#define HASH_PRIME UINT64_C(0x100000001b3)

enum { SAMPLES = 8, SAMPLE_BYTES = 2048 };
/* These end the stamp of an output. */
enum { MARK_WHOLE = '.', MARK_UNCONVERGED = '?' };

static void mix(uint64_t *hash, const void *data, int64_t bytes)
{
    for (int64_t i = 0; i < bytes; i++)
        *hash = (*hash ^ ((const unsigned char *)data)[i]) * HASH_PRIME;
}

static void mix_number(uint64_t *hash, int64_t number)
{
    for (int shift = 0; shift < 64; shift += 8)
        mix(hash, &(unsigned char){(unsigned char)((uint64_t)number >> shift)}, 1);
}

static void mix_time(uint64_t *hash, struct timespec time)
{
    mix_number(hash, time.tv_sec);
    mix_number(hash, time.tv_nsec);
}

static Label label_of(uint64_t hash)
{
    Label label = {""};
    text_append(label.text, sizeof label.text, "%016" PRIx64, hash);
    return label;
}

Label stamp_of_text(const char *text)
{
    uint64_t hash = HASH_START;
    mix(&hash, text, (int64_t)strlen(text));
    return label_of(hash);
}

/* Some file systems keep times to the second, and some programs put them back. */
static void mix_samples(uint64_t *hash, const Source *source)
{
    int fd = open(source->name.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    char sample[SAMPLE_BYTES];
    int64_t bytes = least(source->seen.st_size, SAMPLE_BYTES);
    for (int i = 0; i < SAMPLES; i++)
        if (file_read(fd, sample, bytes, (source->seen.st_size - bytes) * i / (SAMPLES - 1)) == 0)
            mix(hash, sample, bytes);
    close(fd);
}

static OutputFile *output_that_is(const Outputs *outputs, const struct stat *input)
{
    OutputFile *file = outputs ? outputs->files : NULL;
    while (file && !(file->draft.replaces && file_same(&file->draft.before, input)))
        file = file->next;
    return file;
}

/*
 * An input's file that also takes an output is about to change. Only its time counts then: with a `new_time`, the
 * one that it is given when it is published. That is a whole second, which every file system keeps, and later than
 * the one before.
 */
static void mix_source(uint64_t *hash, const Source *source, const Outputs *outputs, time_t new_time)
{
    for (int part = -2; part < source->part_count; part++) {
        const struct stat *file = part == -2   ? &source->seen
                                  : part == -1 ? &source->id.file
                                               : &source->parts[part].file;
        OutputFile *output = output_that_is(outputs, file);
        if (output && new_time)
            output->modified = greatest(new_time, file->st_mtim.tv_sec + 1);
        mix_time(hash, output && new_time ? (struct timespec){output->modified, 0} : file->st_mtim);
        mix_number(hash, output ? 0 : file->st_size);
    }
    if (!output_that_is(outputs, &source->seen))
        mix_samples(hash, source);
}

Label stamp_of_source(const Source *source)
{
    uint64_t hash = HASH_START;
    mix_source(&hash, source, NULL, 0);
    return label_of(hash);
}

static Label stamp_of_plan(const Plan *plan, time_t new_time)
{
    uint64_t hash = HASH_START;
    mix(&hash, plan->outputs.record.job, (int64_t)strlen(plan->outputs.record.job));
    for (int i = 0; i < plan->source_count; i++)
        mix_source(&hash, plan->sources[i], &plan->outputs, new_time);
    return label_of(hash);
}

Finish stamp_find_finish(const Plan *plan)
{
    Label wanted = stamp_of_plan(plan, 0);
    size_t length = strlen(wanted.text);
    Finish finish = plan->outputs.files ? FINISH_WHOLE : FINISH_NONE;
    for (const OutputFile *file = plan->outputs.files; file; file = file->next)
        for (const Output *output = file->outputs; output; output = output->next) {
            Label found =
                file->draft.replaces ? record_read_stamp(file->draft.target, output->dataset.name) : (Label){""};
            if (strncmp(found.text, wanted.text, length) != 0)
                return FINISH_NONE;
            if (found.text[length] == MARK_UNCONVERGED)
                finish = FINISH_UNCONVERGED;
        }
    return finish;
}

void stamp_outputs(Plan *plan, const Team *team)
{
    Label stamp = team->rank == 0 ? stamp_of_plan(plan, time(NULL)) : (Label){""};
    team_broadcast(team, 0, &stamp, sizeof stamp);
    plan->outputs.record.stamp = arena_format(plan->arena, "%s%c", stamp.text, MARK_WHOLE);
}

void stamp_outcome(const Plan *plan)
{
    bool unconverged = false;
    for (const PlannedStep *step = plan->steps; step->section; step++)
        unconverged |= step->outcome.unconverged;
    if (!unconverged || !plan->outputs.record.stamp)
        return;
    Label stamp = {""};
    text_append(stamp.text, sizeof stamp.text, "%s", plan->outputs.record.stamp);
    stamp.text[strlen(stamp.text) - 1] = MARK_UNCONVERGED;
    for (const OutputFile *file = plan->outputs.files; file; file = file->next)
        for (const Output *output = file->outputs; output; output = output->next)
            if (!record_change_stamp(file->draft.path, output->dataset.name, stamp.text))
                error_set(plan->arena->error, STATUS_FAILED, "cannot write %s", output->label);
}
