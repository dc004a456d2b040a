#include "run/batch/scheduler.h"

#include <unistd.h>

enum { SERVING_MICROSECONDS = 100, WAITING_MICROSECONDS = 1000 };

typedef struct Note {
    bool departs, wants_item;
    Stop stop;
    ItemResult result;
} Note;

void scheduler_open(Scheduler *scheduler, ItemTable table, const Team *team, const Log *log, Arena *arena)
{
    *scheduler = (Scheduler){
        .mutex = PTHREAD_MUTEX_INITIALIZER, .table = table, .progress = progress_create(log), .arena = arena};
    scheduler->table.counts[ITEM_LEFT] = table.count;
    progress_begin(&scheduler->progress);
    mailbox_open(&scheduler->mailbox, team);
}

static void record_result(Scheduler *scheduler, const ItemResult *result)
{
    ItemTable *table = &scheduler->table;
    ItemRecord *record = &table->entries[result->item];
    *record = (ItemRecord){.state = result->state, .status = result->error.status, .seconds = result->seconds};
    table->counts[ITEM_LEFT]--;
    table->counts[result->state]++;
    if (result->state == ITEM_UNCONVERGED || result->state == ITEM_FAILED) {
        record->message = arena_format(scheduler->arena, "%s", result->error.message);
        progress_end(&scheduler->progress);
        log_note(&(Log){.speaks = true, .subject = table->files[result->item]}, "%s", result->error.message);
    }
    double all = (double)table->count;
    progress_update(&scheduler->progress, "foreach", "working", (Work){all, "item"},
                    (double)table->counts[ITEM_SKIPPED] / all, 1 - (double)table->counts[ITEM_LEFT] / all);
}

static int64_t hand_out(Scheduler *scheduler, const ItemResult *result)
{
    pthread_mutex_lock(&scheduler->mutex);
    if (result->item != NO_ITEM)
        record_result(scheduler, result);
    int64_t item = scheduler->next < scheduler->table.count && !stop_wanted() ? scheduler->next++ : NO_ITEM;
    pthread_mutex_unlock(&scheduler->mutex);
    return item;
}

int64_t scheduler_next(Scheduler *scheduler, const ItemResult *result)
{
    if (scheduler->mailbox.team->rank == 0)
        return hand_out(scheduler, result);
    return mailbox_ask(&scheduler->mailbox, &(Note){.wants_item = true, .stop = stop_wanted(), .result = *result},
                       sizeof(Note));
}

/* On rank 0. Returns whether the other ranks are all gone and the end is announced. */
static bool serve(Scheduler *scheduler)
{
    Note note;
    for (int rank; (rank = mailbox_take(&scheduler->mailbox, &note, sizeof note)) != NO_RANK;) {
        stop_ask(note.stop);
        mailbox_answer(&scheduler->mailbox, rank, note.wants_item ? hand_out(scheduler, &note.result) : NO_ITEM);
        pthread_mutex_lock(&scheduler->mutex);
        scheduler->departed += note.departs;
        pthread_mutex_unlock(&scheduler->mutex);
    }
    pthread_mutex_lock(&scheduler->mutex);
    Stop stop = stop_wanted();
    bool over = stop || scheduler->table.counts[ITEM_LEFT] == 0,
         alone = scheduler->departed == scheduler->mailbox.team->size - 1;
    pthread_mutex_unlock(&scheduler->mutex);
    if (over)
        mailbox_announce(&scheduler->mailbox, (int)stop);
    return over && alone;
}

static bool hear(Scheduler *scheduler)
{
    int word = STOP_NONE;
    bool announced = mailbox_hear(&scheduler->mailbox, &word);
    stop_ask((Stop)word);
    return announced;
}

void scheduler_attend(Scheduler *scheduler)
{
    if (scheduler->mailbox.team->rank == 0)
        serve(scheduler);
    else
        hear(scheduler);
}

void scheduler_close(Scheduler *scheduler)
{
    const Team *team = scheduler->mailbox.team;
    if (team->rank == 0) {
        while (team->size > 1 && !serve(scheduler))
            usleep(SERVING_MICROSECONDS);
        return;
    }
    for (Stop told = STOP_NONE; !hear(scheduler); usleep(WAITING_MICROSECONDS))
        if (stop_wanted() > told) {
            told = stop_wanted();
            mailbox_ask(&scheduler->mailbox, &(Note){.stop = told}, sizeof(Note));
        }
    mailbox_ask(&scheduler->mailbox, &(Note){.departs = true, .stop = stop_wanted()}, sizeof(Note));
}
