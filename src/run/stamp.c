#include "run/stamp.h"

#include "core/checksum.h"
#include "formats/coherence.h"

#include <fcntl.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

enum { SAMPLES = 8, SAMPLE_BYTES = 2048, MARK_AT = 16 };
/* The stamp of an output is that of the job, one of these, and that of the further files if there are any. */
enum { MARK_WHOLE = '.', MARK_UNCONVERGED = '?' };

static void mix_number(uint64_t *hash, int64_t number)
{
    for (int shift = 0; shift < 64; shift += 8)
        hash_mix(hash, &(unsigned char){(unsigned char)((uint64_t)number >> shift)}, 1);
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
    hash_mix(&hash, text, (int64_t)strlen(text));
    return label_of(hash);
}

/* Some file systems keep times to the second, and some programs put them back. */
static void mix_samples(uint64_t *hash, const SourceFile *file)
{
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return;
    char sample[SAMPLE_BYTES];
    int64_t bytes = least(file->seen.st_size, SAMPLE_BYTES);
    for (int i = 0; i < SAMPLES; i++)
        if (file_read_at(fd, sample, bytes, (file->seen.st_size - bytes) * i / (SAMPLES - 1)) == 0)
            hash_mix(hash, sample, bytes);
    close(fd);
}

static OutputFile *output_that_is(const Outputs *outputs, const struct stat *input)
{
    OutputFile *file = outputs ? outputs->files : NULL;
    while (file && !(file->pending.replaces && file_same(&file->pending.before, input)))
        file = file->next;
    return file;
}

/*
 * An input's file that also takes an output is about to change. Only its time counts then: with a `new_time`, the
 * one that it is given when it is published. That is a whole second, which every file system keeps, and later than
 * the one before.
 */
static void mix_file(uint64_t *hash, const SourceFile *file, const Outputs *outputs, time_t new_time)
{
    OutputFile *output = output_that_is(outputs, &file->seen);
    if (output && new_time)
        output->modified = greatest(new_time, file->seen.st_mtim.tv_sec + 1);
    mix_time(hash, output && new_time ? (struct timespec){output->modified, 0} : file->seen.st_mtim);
    mix_number(hash, output ? 0 : file->seen.st_size);
}

/* The two hashes of a SourceStamp. */
typedef struct Hashes {
    uint64_t datasets, further;
    bool has_further;
} Hashes;

static void mix_source(Hashes *hashes, const SourceFiles *files, const Outputs *outputs, time_t new_time)
{
    mix_file(&hashes->datasets, files->list[0], outputs, new_time);
    mix_file(&hashes->datasets, files->own.file, outputs, new_time);
    for (const SourcePart *part = files->parts; part < files->parts + files->part_count; part++)
        if (!part->is_link)
            mix_file(&hashes->datasets, part->file, outputs, new_time);
    for (int i = 0; i < files->count; i++) {
        if (i > 0)
            mix_file(&hashes->further, files->list[i], outputs, new_time);
        if (!output_that_is(outputs, &files->list[i]->seen))
            mix_samples(i > 0 ? &hashes->further : &hashes->datasets, files->list[i]);
    }
    hashes->has_further |= files->count > 1;
}

static SourceStamp stamp_of(Hashes hashes)
{
    return (SourceStamp){label_of(hashes.datasets), hashes.has_further ? label_of(hashes.further) : (Label){""}};
}

SourceStamp stamp_of_source(const Source *source)
{
    Hashes hashes = {HASH_START, HASH_START};
    mix_source(&hashes, &source->files, NULL, 0);
    return stamp_of(hashes);
}

static SourceStamp stamp_of_plan(const Plan *plan, time_t new_time)
{
    Hashes hashes = {HASH_START, HASH_START};
    hash_mix(&hashes.datasets, plan->outputs.record.job, (int64_t)strlen(plan->outputs.record.job));
    for (int i = 0; i < plan->source_count; i++)
        mix_source(&hashes, &plan->sources[i]->files, &plan->outputs, new_time);
    return stamp_of(hashes);
}

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

bool stamp_misses_change(const Source *source, const struct stat *record)
{
    for (int i = 1; i < source->files.count; i++) {
        const SourceFile *file = source->files.list[i];
        if (!file->holds_dataset && is_later(file->seen.st_mtim, record->st_mtim))
            return true;
    }
    return false;
}

static bool further_files_match(const Plan *plan, const char *wanted, const char *found, const struct stat *output)
{
    for (int i = 0; i < plan->source_count && !*found; i++)
        if (stamp_misses_change(plan->sources[i], output))
            return false;
    return !*found || strcmp(found, wanted) == 0;
}

Finish stamp_find_finish(const Plan *plan)
{
    SourceStamp wanted = stamp_of_plan(plan, 0);
    Finish finish = plan->outputs.files ? FINISH_WHOLE : FINISH_NONE;
    for (const OutputFile *file = plan->outputs.files; file; file = file->next)
        for (const Output *output = file->outputs; output; output = output->next) {
            Label found =
                file->pending.replaces
                    ? file->format->writer->read_stamp(file->format->reader, file->pending.target, output->array.name)
                    : (Label){""};
            if (strncmp(found.text, wanted.datasets.text, MARK_AT) != 0 ||
                !further_files_match(plan, wanted.further.text, found.text + MARK_AT + 1, &file->pending.before))
                return FINISH_NONE;
            if (found.text[MARK_AT] == MARK_UNCONVERGED)
                finish = FINISH_UNCONVERGED;
        }
    return finish;
}

void stamp_outputs(Plan *plan, const Team *team)
{
    if (team->rank != 0)
        return;
    SourceStamp stamp = stamp_of_plan(plan, time(NULL));
    plan->outputs.record.stamp =
        arena_format(plan->arena, "%s%c%s", stamp.datasets.text, MARK_WHOLE, stamp.further.text);
}

static void change_stamp(const Output *output, const char *stamp, Error *error)
{
    const OutputFile *file = output->file;
    if (!output_file_is_written(file))
        return;
    coherence_drop_pages(file->pending.path);
    if (!file->format->writer->change_stamp(file->pending.path, output->array.name, stamp))
        error_set(error, STATUS_FAILED, "cannot write %s", output->label);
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
    stamp.text[MARK_AT] = MARK_UNCONVERGED;
    for (const OutputFile *file = plan->outputs.files; file; file = file->next)
        for (const Output *output = file->outputs; output; output = output->next)
            change_stamp(output, stamp.text, plan->arena->error);
}
