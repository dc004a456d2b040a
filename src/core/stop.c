#include "core/stop.h"

#include "core/log.h"
#include "formats/draft.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { UNSETTLED = -1, GRACE_NANOSECONDS = 500000000 };

static atomic_int wanted, settled = UNSETTLED;
static atomic_bool speaks;
static sem_t alarm_bell;

Stop stop_wanted(void)
{
    return (Stop)wanted;
}

void stop_ask(Stop stop)
{
    for (int before = wanted; before < (int)stop && !atomic_compare_exchange_weak(&wanted, &before, (int)stop);)
        continue;
}

void stop_decline(void)
{
    atomic_compare_exchange_strong(&wanted, &(int){STOP_SAVE}, STOP_NONE);
}

void stop_fail(Stop stop, Error *error)
{
    if (stop > STOP_SAVE)
        error_set(error, STATUS_FAILED, "stopped by %s", stop == STOP_TERMINATE ? "SIGTERM" : "SIGINT");
}

static void on_signal(int number)
{
    int code = errno;
    stop_ask(number == SIGUSR1 ? STOP_SAVE : number == SIGTERM ? STOP_TERMINATE : STOP_INTERRUPT);
    if (number != SIGUSR1)
        sem_post(&alarm_bell);
    errno = code;
}

int stop_exit_status(Status status)
{
    if (status == STATUS_FAILED && stop_wanted() == STOP_INTERRUPT && signal(SIGINT, SIG_DFL) != SIG_ERR)
        raise(SIGINT);
    return (int)status;
}

static void *watch(void *nothing)
{
    while (sem_wait(&alarm_bell) != 0)
        continue;
    for (struct timespec left = {0, GRACE_NANOSECONDS}; nanosleep(&left, &left) != 0;)
        continue;
    draft_abandon_all();
    int status = settled;
    if (status == UNSETTLED) {
        Error error = {0};
        stop_fail(stop_wanted(), &error);
        log_error(&(Log){.speaks = speaks}, &error);
        status = (int)error.status;
    }
    _exit(stop_exit_status((Status)status));
    return nothing;
}

static void mask_request_to_save(int how)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(how, &signals, NULL);
}

void stop_hold(void)
{
    mask_request_to_save(SIG_BLOCK);
}

void stop_listen(void)
{
    static const int SIGNALS[] = {SIGUSR1, SIGTERM, SIGINT};
    pthread_t watcher;
    sem_init(&alarm_bell, 0, 0);
    if (pthread_create(&watcher, NULL, watch, NULL) == 0)
        pthread_detach(watcher);
    for (int i = 0; i < COUNT_OF(SIGNALS); i++) {
        /* A shell has its background jobs ignore Ctrl-C. */
        struct sigaction before, action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
        if (SIGNALS[i] != SIGINT || (sigaction(SIGINT, NULL, &before) == 0 && before.sa_handler != SIG_IGN))
            sigaction(SIGNALS[i], &action, NULL);
    }
    mask_request_to_save(SIG_UNBLOCK);
}

void stop_speak(void)
{
    speaks = true;
}

void stop_settle(Status status)
{
    settled = (int)status;
}
