#include "run/batch/dealer.h"

#include <unistd.h>

enum { SERVING_MICROSECONDS = 100, WAITING_MICROSECONDS = 1000 };

typedef struct Note {
    bool departs, trades;
    Stop stop;
    Verdict verdict;
} Note;

void dealer_open(Dealer *dealer, Ledger ledger, const Team *team, const Log *log, Arena *arena)
{
    *dealer = (Dealer){
        .mutex = PTHREAD_MUTEX_INITIALIZER, .ledger = ledger, .progress = progress_create(log), .arena = arena};
    dealer->ledger.fates[FATE_LEFT] = ledger.count;
    progress_begin(&dealer->progress);
    desk_open(&dealer->desk, team);
}

static void enter(Dealer *dealer, const Verdict *verdict)
{
    Ledger *ledger = &dealer->ledger;
    Entered *entered = &ledger->entries[verdict->item];
    *entered = (Entered){verdict->fate, verdict->error.status, verdict->seconds};
    ledger->fates[FATE_LEFT]--;
    ledger->fates[verdict->fate]++;
    if (verdict->fate >= FATE_UNCONVERGED) {
        entered->message = arena_format(dealer->arena, "%s", verdict->error.message);
        progress_end(&dealer->progress);
        log_note(&(Log){.speaks = true, .subject = ledger->files[verdict->item]}, "%s", verdict->error.message);
    }
    double all = (double)ledger->count;
    progress_update(&dealer->progress, "foreach", "working", (Work){all, "item"},
                    (double)ledger->fates[FATE_SKIPPED] / all, 1 - (double)ledger->fates[FATE_LEFT] / all);
}

static int64_t deal(Dealer *dealer, const Verdict *verdict)
{
    pthread_mutex_lock(&dealer->mutex);
    if (verdict->item != NO_ITEM)
        enter(dealer, verdict);
    int64_t item = dealer->next < dealer->ledger.count && !stop_wanted() ? dealer->next++ : NO_ITEM;
    pthread_mutex_unlock(&dealer->mutex);
    return item;
}

int64_t dealer_trade(Dealer *dealer, const Verdict *verdict)
{
    if (dealer->desk.team->rank == 0)
        return deal(dealer, verdict);
    return desk_ask(&dealer->desk, &(Note){.trades = true, .stop = stop_wanted(), .verdict = *verdict}, sizeof(Note));
}

/* On rank 0. Returns whether the other ranks are all gone and the bell has rung. */
static bool serve(Dealer *dealer)
{
    Note note;
    for (int rank; (rank = desk_take(&dealer->desk, &note, sizeof note)) != NO_RANK;) {
        stop_ask(note.stop);
        desk_answer(&dealer->desk, rank, note.trades ? deal(dealer, &note.verdict) : NO_ITEM);
        pthread_mutex_lock(&dealer->mutex);
        dealer->departed += note.departs;
        pthread_mutex_unlock(&dealer->mutex);
    }
    pthread_mutex_lock(&dealer->mutex);
    Stop stop = stop_wanted();
    bool over = stop || dealer->ledger.fates[FATE_LEFT] == 0, alone = dealer->departed == dealer->desk.team->size - 1;
    pthread_mutex_unlock(&dealer->mutex);
    if (over)
        desk_ring(&dealer->desk, (int)stop);
    return over && alone;
}

static bool hear(Dealer *dealer)
{
    int word = STOP_NONE;
    bool rung = desk_hear(&dealer->desk, &word);
    stop_ask((Stop)word);
    return rung;
}

void dealer_attend(Dealer *dealer)
{
    if (dealer->desk.team->rank == 0)
        serve(dealer);
    else
        hear(dealer);
}

void dealer_close(Dealer *dealer)
{
    const Team *team = dealer->desk.team;
    if (team->rank == 0) {
        while (team->size > 1 && !serve(dealer))
            usleep(SERVING_MICROSECONDS);
        return;
    }
    for (Stop told = STOP_NONE; !hear(dealer); usleep(WAITING_MICROSECONDS))
        if (stop_wanted() > told) {
            told = stop_wanted();
            desk_ask(&dealer->desk, &(Note){.stop = told}, sizeof(Note));
        }
    desk_ask(&dealer->desk, &(Note){.departs = true, .stop = stop_wanted()}, sizeof(Note));
}
