/* The files that a job writes, from the first check to the rename. */
#ifndef PLAN_OUTPUTS_H
#define PLAN_OUTPUTS_H

#include "comm/team.h"
#include "formats/format.h"
#include "formats/pending_file.h"
#include "job/section.h"

typedef struct OutputFile OutputFile;

/* One array in a file. */
typedef struct Output {
    OutputFile *file;
    const char *label, *step;
    const Entry *entry; /* that names it */
    int step_index;
    StoredArray array;
    Region region; /* where it is written, once the files have begun */
    struct Output *next;
} Output;

struct OutputFile {
    const Format *format;
    bool is_frame, has_begun; /* a frame's file begins only when its turn comes, unless it is the first */
    PendingFile pending;      /* only rank 0's is begun */
    const char *hidden_path;
    int fd;
    Output *outputs;
    int output_count;
    time_t modified; /* the time to give it, or 0 */
    OutputFile *next;
};

/* Once all tasks have run. A loop that ends early leaves frames unwritten, even if the first has begun. */
static inline bool output_file_is_written(const OutputFile *file)
{
    return file->has_begun && !(file->is_frame && file->fd >= 0);
}

typedef struct Outputs {
    OutputFile *files; /* those of frames come last */
    Record record;
    /* If set, gives each file's text in place of the record's job. */
    const char *(*describe)(const void *plan, const OutputFile *file, Arena *arena);
    const void *plan;
    Arena *arena;
} Outputs;

/* Checks the name and the place of one item of the entry. `step` gives a dataset its default name. NULL on failure. */
Output *outputs_add(Outputs *outputs, const Entry *entry, int item, const char *step);
/* The same for one of `count` frames, of which `first` is the first's, or NULL. */
Output *outputs_add_frame(Outputs *outputs, const Entry *entry, int item, const char *step, int64_t frame,
                          int64_t count, const Output *first);
/* An HDF5 file that is written even if it gets no dataset. NULL on failure. */
OutputFile *outputs_add_file(Outputs *outputs, const char *path);
/* A plain dataset of that file, under a name that it does not have yet. NULL on failure. */
Output *outputs_add_dataset(Outputs *outputs, OutputFile *file, const char *dataset, const ArrayInfo *info);
/* Refuses an output that would harm what its file holds, or replace one of these inputs. */
bool outputs_check(const Outputs *outputs, Source *const *sources, int source_count);

/* Collective. After beginning, every rank can write every output's region. */
bool outputs_begin(Outputs *outputs, const Team *team, bool one_node);
bool outputs_begin_file(const Outputs *outputs, OutputFile *file, const Team *team, bool one_node);
/* Once this rank has written all its part. Not collective. */
void outputs_close_file(OutputFile *file, const Team *team, Error *error);
/* For an array whose shape has changed since, and of which nothing is written. */
bool outputs_lay_out_again(const Outputs *outputs, Output *output, const Team *team, bool one_node);
bool outputs_publish(Outputs *outputs, const Team *team);
/* Removes whatever was not published. Safe in any state. */
void outputs_end(Outputs *outputs);

#endif
