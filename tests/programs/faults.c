/* Each case runs with a fault planted, or as its healthy twin: faults CASE planted|healthy.
   It prints what the fault cost in seconds, by its own clock. */
#define _GNU_SOURCE
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, noipa))
enum { MIB = 1 << 20, STEPS = 50 };

static int planted;
static pthread_barrier_t barrier;
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static double now(void) { return seconds(CLOCK_MONOTONIC); }

/* CPU time and not a count of steps, so that a slow core does not unbalance a twin. */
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

/* Returns how long they took. */
static double team(long count, void *(*body)(void *)) {
    pthread_t threads[4];
    const double start = now();
    pthread_barrier_init(&barrier, NULL, count);
    for (long at = 0; at < count; at++) pthread_create(&threads[at], NULL, body, (void *)at);
    for (long at = 0; at < count; at++) pthread_join(threads[at], NULL);
    return now() - start;
}

static void *even(void *number) {
    for (int step = 0; step < STEPS; step++) solve(0.012), pthread_barrier_wait(&barrier);
    return number;
}

static void *uneven(void *number) {
    solve(0.3);
    if (number) refine(1.0);
    return number;
}

static void *locking(void *number) {
    pthread_mutex_t *lock = &locks[planted ? 0 : (long)number];
    for (int step = 0; step < STEPS; step++) {
        pthread_mutex_lock(lock);
        solve(0.012);
        pthread_mutex_unlock(lock);
        usleep(100); /* or it would take the lock again at once */
    }
    return number;
}

static double idle_cores(void) { return team(planted ? 1 : 2, even) / 2; }

static double crowded(void) {
    keep_cores(1);
    return team(planted ? 4 : 1, even) * 3 / 4;
}

static double serial(void) {
    const double start = now();
    if (planted) prepare(1.0);
    const double alone = now() - start;
    team(2, even);
    return alone / 2;
}

static double imbalance(void) {
    team(2, planted ? uneven : even);
    return 0.5;
}

static double contended(void) { return team(2, locking) / 2; }

static double openmp(double alone, double extra) {
    for (int step = 0; step < STEPS; step++) {
        prepare(alone);
#pragma omp parallel num_threads(2)
        {
            solve(0.01);
            if (omp_get_thread_num()) refine(extra);
        }
    }
    return STEPS * (alone + extra) / 2;
}

static double openmp_serial(void) { return openmp(planted * 0.02, 0); }
static double openmp_imbalance(void) { return openmp(0, planted * 0.02); }

static double slow_input(void) {
    int asks[2], answers[2];
    char byte = 0;
    double waited = 0;
    keep_cores(1);
    if (pipe(asks) || pipe(answers)) exit(1);
    if (!fork()) {
        close(asks[1]);
        while (read(asks[0], &byte, 1) == 1 && !usleep(planted * 80000) && write(answers[1], &byte, 1) == 1) {}
        _exit(0);
    }
    for (int step = 0; step < 10; step++) {
        solve(0.06);
        const double start = now();
        if (write(asks[1], &byte, 1) != 1 || read(answers[0], &byte, 1) != 1) exit(1);
        waited += now() - start;
    }
    return waited;
}

static double sleeping(void) {
    keep_cores(1);
    solve(0.3);
    usleep(planted * 700000);
    solve(0.3);
    return 0.7;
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

static double nearly_full(void) {
    const struct rlimit limit = {1000 * MIB, 1000 * MIB};
    keep_cores(1);
    setrlimit(RLIMIT_AS, &limit);
    solve(0.3);
    const double start = now();
    if (mmap(NULL, (planted ? 950 : 400) * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) exit(1);
    solve(0.7);
    return now() - start;
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        double (*run)(void);
    } cases[] = {{"idle-cores", idle_cores}, {"crowded", crowded},       {"serial", serial},
                 {"imbalance", imbalance},   {"contended", contended},   {"openmp-serial", openmp_serial},
                 {"sleeping", sleeping},     {"slow-input", slow_input}, {"openmp-imbalance", openmp_imbalance},
                 {"leaking", leaking},       {"nearly-full", nearly_full}};
    if (argc != 3) return 2;
    planted = !strcmp(argv[2], "planted");
    keep_cores(2);
    for (size_t at = 0; at < sizeof cases / sizeof *cases; at++)
        if (!strcmp(argv[1], cases[at].name)) return printf("%f\n", cases[at].run()) < 0;
    return 2;
}
