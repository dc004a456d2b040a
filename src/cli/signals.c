#include "cli/signals.h"

#include "core/log.h"
#include "core/stop.h"
#include "formats/pending_file.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { UNSETTLED = -1, GRACE_NANOSECONDS = 500000000 };

static atomic_int settled = UNSETTLED;
static atomic_bool speaks;
static sem_t watcher_wakes;

static void on_signal(int number)
{
    int code = errno;
    if (number == SIGUSR1) {
        stop_ask(STOP_SAVE);
    } else {
        stop_ask(number == SIGTERM ? STOP_TERMINATE : STOP_INTERRUPT);
        sem_post(&watcher_wakes);
    }
    errno = code;
}

int signals_exit_status(Status status)
{
    if (status == STATUS_FAILED && stop_wanted() == STOP_INTERRUPT && signal(SIGINT, SIG_DFL) != SIG_ERR)
        raise(SIGINT);
    return (int)status;
}

static void *watch(void *nothing)
{
    while (sem_wait(&watcher_wakes) != 0)
        continue;
    for (struct timespec left = {0, GRACE_NANOSECONDS}; nanosleep(&left, &left) != 0;)
        continue;
    pending_abandon_all();
    int status = settled;
    if (status == UNSETTLED) {
        Error error = {0};
        stop_fail(stop_wanted(), &error);
        log_error(&(Log){.speaks = speaks}, &error);
        status = (int)error.status;
    }
    _exit(signals_exit_status((Status)status));
    return nothing;
}

static void mask_request_to_save(int how)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(how, &signals, NULL);
}

void signals_hold(void)
{
    mask_request_to_save(SIG_BLOCK);
}

void signals_listen(void)
{
    static const int SIGNALS[] = {SIGUSR1, SIGTERM, SIGINT};
    pthread_t watcher;
    sem_init(&watcher_wakes, 0, 0);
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

void signals_speak(void)
{
    speaks = true;
}

void signals_settle(Status status)
{
    settled = (int)status;
}
