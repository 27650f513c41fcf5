/* A job for the sampler. Built with -O2 and without frame pointers, its threads spend three
 * quarters of their CPU time in `heavy`, which has a 20 KB frame, and one quarter in `light`.
 *
 * Each argument is a step:
 *   threads=N    the number of threads of later steps
 *   split=S      S seconds of CPU time on each thread
 *   work=N       N rounds of fixed work; prints the seconds that they took
 *   huge=S       S seconds below a frame of 1 MB
 *   nap=S        sleep S seconds in `nap`, and then half as long below a frame of variable size
 *   fork         go on in a child too
 *   touch=N      touch N new pages
 *   ready        print the pid, and wait for the end of standard input
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static volatile double sink;

static double now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static inline __attribute__((always_inline)) double churn(long steps) {
    double x = sink + 2;
    for (long i = 0; i < steps; i++) x = x * 0.999999 + 1e-6; /* the hot line */
    return x;
}

/* Most of the array is never touched, as in real programs. */
APART static void heavy(long steps) {
    volatile char buffer[20 << 10];
    buffer[0] = 1;
    sink = churn(steps) + buffer[0];
}

APART static void light(long steps) { sink = churn(steps); }

/* Rounds differ in length, so that no sampler can keep in step with them. */
APART static void one_round(unsigned *seed) {
    long steps = 1500000 + rand_r(seed) % 1000000;
    heavy(3 * steps);
    light(steps);
    sink = 0;
}

APART static void *worker(void *seconds) {
    unsigned seed = syscall(SYS_gettid);
    while (now(CLOCK_THREAD_CPUTIME_ID) < *(double *)seconds) one_round(&seed);
    return NULL;
}

APART static void huge(double seconds) {
    volatile char buffer[1 << 20];
    buffer[0] = 1;
    for (double end = now(CLOCK_THREAD_CPUTIME_ID) + seconds; now(CLOCK_THREAD_CPUTIME_ID) < end;) light(1000000);
    sink = buffer[0];
}

APART static void doze(double seconds, int size) {
    volatile char buffer[size];
    buffer[0] = 1;
    usleep(seconds * 1e6);
    sink = buffer[0];
}

APART static void nap(double seconds) {
    usleep(seconds * 1e6);
    sink = 0;
}

APART static void touch(long pages) {
    char *memory = mmap(NULL, pages << 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages << 12, MADV_NOHUGEPAGE);
    for (long page = 0; page < pages; page++) memory[page << 12] = 1;
}

int main(int count, char **words) {
    int threads = 1;
    for (int at = 1; at < count; at++) {
        char *step = words[at], *equals = strchr(step, '=');
        double number = equals ? atof(equals + 1) : 0;
        if (!strncmp(step, "threads=", 8)) threads = number;
        else if (!strncmp(step, "split=", 6)) {
            pthread_t ids[threads];
            for (int i = 0; i < threads; i++) pthread_create(&ids[i], NULL, worker, &number);
            for (int i = 0; i < threads; i++) pthread_join(ids[i], NULL);
        } else if (!strncmp(step, "work=", 5)) {
            unsigned seed = 1;
            double start = now(CLOCK_MONOTONIC);
            for (int i = 0; i < number; i++) one_round(&seed);
            printf("%f\n", now(CLOCK_MONOTONIC) - start);
        } else if (!strncmp(step, "huge=", 5)) huge(number);
        else if (!strncmp(step, "nap=", 4)) {
            nap(number);
            doze(number / 2, 300 + at);
        } else if (!strcmp(step, "fork")) {
            if (fork() < 0) return 1;
        } else if (!strncmp(step, "touch=", 6)) touch(number);
        else if (!strcmp(step, "ready")) {
            printf("%d\n", getpid());
            fflush(stdout);
            while (getchar() != EOF) {}
        } else return 2;
    }
    while (wait(NULL) > 0) {}
    return 0;
}
