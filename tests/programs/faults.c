/* Each case runs with a fault planted, or as its healthy twin: faults CASE planted|healthy.
   It prints, in seconds by its own clock, what the fault cost and how much of that other programs may hide.

   A fault takes a third of the run or more, far above the tenth that makes a finding. Healthy threads draw their
   work from one pile, so they end together even if one of them has to share its core with another program. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noipa))
enum { MIB = 1 << 20, MOST_THREADS = 4 };

/* The CPU time of one piece of work. */
static const double PIECE = 0.002;

static int planted;
static atomic_int pieces_left;
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static double lock_waits[2];
static double disturbance;

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static double now(void) { return seconds(CLOCK_MONOTONIC); }

/* CPU time and not a count of steps, so that the cost does not depend on the core's speed. */
#define BURN(length)                                                                                      \
    for (const double until = seconds(CLOCK_THREAD_CPUTIME_ID) + (length);                                \
         seconds(CLOCK_THREAD_CPUTIME_ID) < until;)                                                       \
        for (volatile int i = 0; i < 20000; i++) {}

APART static void prepare(double length) { BURN(length) }
APART static void solve(double length) { BURN(length) }
APART static void refine(double length) { BURN(length) }

static void keep_cores(int count) {
    cpu_set_t set;
    sched_getaffinity(0, sizeof set, &set);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &set) && count-- <= 0) CPU_CLR(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
}

/* Runs `count` threads beside a pile of `work` CPU seconds, and returns how long they took. */
static double team(long count, void *(*body)(void *), double work) {
    pthread_t threads[MOST_THREADS];
    const double start = now();
    pieces_left = work / PIECE;
    for (long at = 0; at < count; at++) pthread_create(&threads[at], NULL, body, (void *)at);
    for (long at = 0; at < count; at++) pthread_join(threads[at], NULL);
    return now() - start;
}

static void *even(void *number) {
    while (pieces_left-- > 0) solve(PIECE);
    return number;
}

static void *uneven(void *number) {
    solve(0.3);
    if (number) refine(1.0);
    return number;
}

static void *locking(void *number) {
    enum { PIECES_AT_ONCE = 10 };
    pthread_mutex_t *lock = &locks[planted ? 0 : (long)number];
    while (atomic_fetch_sub(&pieces_left, PIECES_AT_ONCE) > 0) {
        const double start = now();
        pthread_mutex_lock(lock);
        lock_waits[(long)number] += now() - start;
        solve(PIECES_AT_ONCE * PIECE);
        pthread_mutex_unlock(lock);
        usleep(100); /* or it would take the lock again at once */
    }
    return number;
}

/* A stretch in which the thread queues for a sixth of the time no longer counts, with its half. */
static double idle_cores(void) {
    const double took = team(planted ? 1 : 2, even, 1.5);
    if (planted) disturbance = (took - seconds(CLOCK_PROCESS_CPUTIME_ID)) * 6 / 2;
    return took / 2;
}

static double crowded(void) {
    keep_cores(1);
    return team(planted ? 4 : 1, even, 1.0) * 3 / 4;
}

static double serial(void) {
    const double start = now();
    if (planted) prepare(1.2);
    const double alone = now() - start;
    team(2, even, planted ? 1.0 : 2.0);
    return alone / 2;
}

static double imbalance(void) {
    team(2, planted ? uneven : even, 2.0);
    return 0.5;
}

static double contended(void) {
    team(2, locking, 1.5);
    return (lock_waits[0] + lock_waits[1]) / 2;
}

/* In each step one thread works `alone`, then both share `work`, and then the second does `extra`. */
static double openmp(int steps, double alone, double work, double extra) {
    for (int step = 0; step < steps; step++) {
        prepare(alone);
        pieces_left = work / PIECE;
#pragma omp parallel num_threads(2)
        {
            even(NULL);
            if (omp_get_thread_num()) refine(extra);
        }
    }
    return steps * (alone + extra) / 2;
}

static double openmp_healthy(void) { return openmp(8, 0, 0.25, 0); }

/* Each serial phase is shorter than the monitor's period. */
static double openmp_serial(void) { return planted ? openmp(30, 0.04, 0.03, 0) : openmp_healthy(); }
static double openmp_imbalance(void) { return planted ? openmp(8, 0, 0.1, 0.15) : openmp_healthy(); }

/* The time for which this thread has queued for a core. */
static double queued(void) {
    double nanoseconds = 0;
    FILE *counts = fopen("/proc/thread-self/schedstat", "r");
    if (counts && (fscanf(counts, "%*f %lf", &nanoseconds) != 1 || fclose(counts))) exit(1);
    return nanoseconds / 1e9;
}

static void note_queueing_of_team(void) {
#pragma omp parallel num_threads(2) reduction(+ : disturbance)
    disturbance += queued();
}

/* Over the whole run, both threads do the same work. */
APART static double openmp_turns(void) {
    enum { STEPS = 20 };
    if (!planted) return openmp_healthy();
    for (int step = 0; step < STEPS; step++) {
#pragma omp parallel num_threads(2)
        solve(omp_get_thread_num() == step % 2 ? 0.06 : 0.01);
    }
    note_queueing_of_team();
    return STEPS * (0.06 - 0.01) / 2;
}

APART static double openmp_critical(void) {
    double waited = 0;
    if (!planted) return openmp_healthy();
    pieces_left = 600;
#pragma omp parallel num_threads(2) reduction(+ : waited)
    while (pieces_left-- > 0) {
        prepare(PIECE / 10);
        const double start = now();
#pragma omp critical
        {
            waited += now() - start;
            solve(PIECE);
        }
    }
    note_queueing_of_team();
    return waited / 2;
}

/* Opening a FIFO takes until its other end is opened, which stands in for a slow file system. */
static double slow_input(void) {
    int asks[2];
    char byte = 0;
    double waited = 0;
    keep_cores(1);
    if (pipe(asks) || mknod("input", S_IFIFO | 0600, 0)) exit(1);
    if (!fork()) {
        close(asks[1]);
        while (read(asks[0], &byte, 1) == 1 && !usleep(planted * 250000) && !close(open("input", O_WRONLY))) {}
        _exit(0);
    }
    for (int step = 0; step < 4; step++) {
        solve(0.15);
        const double start = now();
        if (write(asks[1], &byte, 1) != 1 || close(open("input", O_RDONLY))) exit(1);
        waited += now() - start;
    }
    unlink("input");
    return waited;
}

/* Other programs stretch the writes and the run alike, so the cost is the time by the wall clock. */
APART static double tiny_writes(void) {
    static const char values[1 << 16];
    const int file = open("values.dat", O_WRONLY | O_CREAT, 0600);
    keep_cores(1);
    solve(0.4);
    const double start = now(), until = seconds(CLOCK_THREAD_CPUTIME_ID) + planted * 0.6;
    do {
        for (size_t at = 0; at < sizeof values; at += planted ? 8 : sizeof values)
            if (pwrite(file, values, planted ? 8 : sizeof values, at) < 0) exit(1);
    } while (seconds(CLOCK_THREAD_CPUTIME_ID) < until);
    return now() - start;
}

APART static double text_output(void) {
    FILE *file = fopen("values.txt", "w");
    keep_cores(1);
    solve(0.4);
    const double start = seconds(CLOCK_THREAD_CPUTIME_ID);
    do {
        for (double value = 1; value < 2; value += 1e-4)
            planted ? fprintf(file, "%.17g\n", value) : (int)fwrite(&value, sizeof value, 1, file);
    } while (seconds(CLOCK_THREAD_CPUTIME_ID) < start + planted * 0.8);
    return seconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

static double polled;

APART static void *poll_for_work(void *number) {
    if (!number) return even(number);
    while (pieces_left > 0) sched_yield();
    polled = seconds(CLOCK_THREAD_CPUTIME_ID);
    return number;
}

static double polling(void) {
    const double took = team(2, planted ? poll_for_work : even, 1.2);
    const double running = seconds(CLOCK_PROCESS_CPUTIME_ID) / took;
    disturbance = planted * (2 - running) * took;
    return polled / (running > 1 ? running : 1);
}

static double sleeping(void) {
    keep_cores(1);
    solve(0.3);
    usleep(planted * 1000000);
    solve(0.3);
    return 1.0;
}

/* Next to all of its memory is the leak. */
static double leaking(void) {
    const double start = now();
    keep_cores(1);
    for (int step = 0; step < 120; step++) {
        char *volatile block = memset(malloc(MIB), 1, MIB);
        solve(0.01);
        if (!planted) free(block);
    }
    return now() - start;
}

/* The healthy twin allocates its buffer once. */
static double churning(void) {
    char *volatile buffer = NULL;
    double cost = 0;
    keep_cores(1);
    for (int step = 0; step < 40; step++) {
        solve(0.015);
        const double start = seconds(CLOCK_THREAD_CPUTIME_ID);
        if (planted || !buffer) free(buffer), buffer = malloc((planted ? 40 : 4) * MIB);
        for (long at = 0; at < (planted ? 40 : 4) * MIB; at += 4096) buffer[at] = 1;
        cost += seconds(CLOCK_THREAD_CPUTIME_ID) - start;
    }
    return cost;
}

static double nearly_full(void) {
    const struct rlimit limit = {1000 * MIB, 1000 * MIB};
    keep_cores(1);
    setrlimit(RLIMIT_AS, &limit);
    solve(0.3);
    const double start = now();
    if (mmap(NULL, (planted ? 945 : 400) * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) exit(1);
    solve(0.7);
    return now() - start;
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        double (*run)(void);
    } cases[] = {{"tiny-writes", tiny_writes}, {"text-output", text_output},
                 {"idle-cores", idle_cores}, {"crowded", crowded},       {"serial", serial},
                 {"imbalance", imbalance},   {"contended", contended},   {"openmp-serial", openmp_serial},
                 {"sleeping", sleeping},     {"slow-input", slow_input}, {"openmp-imbalance", openmp_imbalance},
                 {"leaking", leaking},       {"nearly-full", nearly_full}, {"openmp-turns", openmp_turns},
                 {"churning", churning}, {"openmp-critical", openmp_critical}, {"polling", polling}};
    if (argc != 3) return 2;
    planted = !strcmp(argv[2], "planted");
    keep_cores(2);
    for (size_t at = 0; at < sizeof cases / sizeof *cases; at++)
        if (!strcmp(argv[1], cases[at].name)) {
            const double start = now(), cost = cases[at].run();
            /* A cost in CPU time stays as it is while other programs stretch the run, until it is no finding. */
            if (planted && cost < 0.15 * (now() - start)) disturbance = cost;
            return printf("%f %f\n", cost, disturbance) < 0;
        }
    return 2;
}
