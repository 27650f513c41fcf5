/* OpenMP whose counts and times are known: openmp MODE [NUMBER].
   It prints lines of a name and a number: the line of a directive, or seconds by its own clock. */
#include <omp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define LINE_AHEAD(name, lines) printf(name "_line %d\n", __LINE__ + (lines))
#define TIMED(sum, statement)       \
    do {                            \
        const double start = now(); \
        statement;                  \
        sum += now() - start;       \
    } while (0)

static atomic_int step;
static volatile long sink;

static double seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static double now(void) { return seconds(CLOCK_MONOTONIC); }

static void await_step(int number) {
    while (step < number) usleep(1000);
}

/* The first thread keeps the second waiting for 0.3 s, from when that is about to wait. */
static void hold(int number) {
    step = number;
    await_step(number + 1);
    usleep(300000);
}

static void follow(int number) {
    await_step(number);
    step = number + 1;
}

APART static void uneven(void) {
    double total = 0, work[2] = {0, 0};
    LINE_AHEAD("uneven", 3);
    for (int round = 0; round < 3; round++) {
        const double opened = now();
#pragma omp parallel num_threads(2)
        TIMED(work[omp_get_thread_num()], omp_get_thread_num() == round % 2 ? hold(2 * round + 1) : follow(2 * round + 1));
        total += now() - opened;
    }
    printf("uneven_total %f\nuneven_work %f\n", total, work[0] + work[1]);
}

APART static void contended(void) {
    double at_barrier = 0, at_critical = 0, at_lock = 0;
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel num_threads(2) reduction(+ : at_barrier, at_critical, at_lock)
    {
        const int is_first = omp_get_thread_num() == 0;
        is_first ? hold(11) : follow(11);
        TIMED(at_barrier, _Pragma("omp barrier"));

        if (!is_first) follow(13);
        const double asked = now();
#pragma omp critical
        {
            at_critical += now() - asked;
            if (is_first) hold(13);
        }

        if (!is_first) follow(15);
        TIMED(at_lock, omp_set_lock(&lock));
        if (is_first) hold(15);
        omp_unset_lock(&lock);
    }
    printf("barrier %f\ncritical %f\nlock %f\n", at_barrier, at_critical, at_lock);
}

/* The tasks run while their threads stand at a barrier. */
APART static void tasks(void) {
#pragma omp parallel num_threads(2)
    {
#pragma omp single
        for (int task = 0; task < 4; task++) {
#pragma omp task
            usleep(100000);
        }
#pragma omp single nowait
        for (int task = 0; task < 4; task++) {
#pragma omp task
            usleep(100000);
        }
    }
}

APART static void inner(void) {
#pragma omp parallel num_threads(2)
    sink++;
    sink++;
}

APART static void nested(long rounds) {
    omp_set_max_active_levels(2);
    for (long round = 0; round < rounds; round++) {
#pragma omp parallel num_threads(2)
        inner();
    }
}

APART static void alone(long rounds) {
    for (long round = 0; round < rounds; round++) {
#pragma omp parallel num_threads(1)
        {
#pragma omp critical
            sink++;
        }
    }
}

static long fibonacci(int n) {
    long first = 0, second = 0;
    if (n < 2) return n;
#pragma omp task shared(first)
    first = fibonacci(n - 1);
#pragma omp task shared(second)
    second = fibonacci(n - 2);
#pragma omp taskwait
    return first + second;
}

static long deep(int levels) {
    long below = 0;
#pragma omp parallel num_threads(1)
    below = levels ? deep(levels - 1) : 0;
    return below + 1;
}

/* Each construct adds up the numbers below 100, or gives some other known result. */
static void constructs(void) {
    static int cells[100];
    long sum = 0, copied = 0, last = 0;
    long double wide = 0;
    omp_nest_lock_t lock;
    omp_init_nest_lock(&lock);
    omp_set_num_threads(2);
#pragma omp parallel for schedule(dynamic, 7)
    for (int i = 3; i < 100; i += 2) cells[i] += i;
#pragma omp parallel for schedule(runtime)
    for (int i = 0; i < 100; i += 2) cells[i] += i;
#pragma omp parallel sections
    {
        cells[1] = 1;
#pragma omp section
        cells[0] = 0;
    }
    for (int i = 0; i < 100; i++) sum += cells[i];
    printf("loops %ld\n", sum);

    sum = 0;
#pragma omp parallel reduction(task, + : sum)
#pragma omp single
    for (int i = 0; i < 100; i++) {
#pragma omp task in_reduction(+ : sum)
        sum += i;
    }
    printf("task_reduction %ld\n", sum);

    sum = 0;
#pragma omp parallel reduction(+ : copied)
    {
        long value = 0;
#pragma omp single copyprivate(value)
        value = fibonacci(12);
        copied += value;
#pragma omp single
#pragma omp taskloop grainsize(9) shared(sum)
        for (int i = 0; i < 100; i++) {
            omp_set_nest_lock(&lock);
            omp_set_nest_lock(&lock);
            sum += i;
            omp_unset_nest_lock(&lock);
            omp_unset_nest_lock(&lock);
        }
#pragma omp for ordered schedule(dynamic)
        for (int i = 0; i < 100; i++) {
#ifndef __clang__
#pragma omp atomic
            wide += i;
#endif
#pragma omp ordered
            last += last == i;
        }
    }
    printf("taskloop %ld\ncopied %ld\nordered %ld\nwide %.0Lf\ndeep %ld\n", sum, copied, last, wide, deep(40));
}

#ifndef __clang__
void GOMP_parallel_start(void (*body)(void *), void *data, unsigned threads);
void GOMP_parallel_end(void);

APART static void old_body(void *numbers) { *(atomic_int *)numbers += 1 + omp_get_thread_num(); }

/* This is what GCC made of a region before 4.9. */
static void old_style(void) {
    atomic_int numbers = 0;
    for (int round = 0; round < 5; round++) {
        GOMP_parallel_start(old_body, &numbers, 2);
        old_body(&numbers);
        GOMP_parallel_end();
    }
    printf("numbers %d\n", numbers);
}
#endif

static void forks(void) {
    alone(3);
    if (fork() == 0) {
        alone(4);
        exit(0);
    }
    wait(NULL);
    alone(5);
}

/* It prints its pid 0.3 s after the second thread has come to a barrier that the first never reaches. */
APART static void stuck(void) {
    alone(7);
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0) {
            hold(1);
            printf("%d\n", getpid());
            fflush(stdout);
            sleep(600);
        }
        follow(1);
#pragma omp barrier
        sink++;
    }
}

APART static void burn(double length) {
    const double until = seconds(CLOCK_THREAD_CPUTIME_ID) + length;
    while (seconds(CLOCK_THREAD_CPUTIME_ID) < until)
        for (volatile int i = 0; i < 20000; i++) {}
}

/* The second thread computes and sleeps, while the first only waits for it. */
APART static void kernel(double length) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) {
        void *volatile block = malloc(4 << 20);
        free(block);
        burn(length);
        usleep(length * 1e6);
        sink++;
    }
    sink++;
}

APART static void first_caller(void) { kernel(0.3), sink++; }
APART static void second_caller(void) { kernel(0.6), sink++; }

/* Nanoseconds for one of each, at the best of several tries. */
static void costs(long rounds) {
    omp_lock_t lock;
    omp_init_lock(&lock);
#define COST(name, statement)                                                \
    do {                                                                     \
        double best = 1e9;                                                   \
        for (int attempt = 0; attempt < 40; attempt++) {                     \
            double took = 0;                                                 \
            TIMED(took, for (long i = 0; i < rounds; i++) { statement; });   \
            best = took < best ? took : best;                                \
        }                                                                    \
        printf(name " %.0f\n", best / rounds * 1e9);                         \
    } while (0)
    COST("region", _Pragma("omp parallel") sink++);
#pragma omp parallel num_threads(1)
    {
        COST("barrier", _Pragma("omp barrier"));
        COST("critical", _Pragma("omp critical") sink++);
        COST("lock", omp_set_lock(&lock); omp_unset_lock(&lock));
        COST("task", _Pragma("omp task") sink++);
    }
}

int main(int argc, char **argv) {
    const long number = argc > 2 ? atol(argv[2]) : 0;
#define MODE(name) if (argc > 1 && !strcmp(argv[1], name))
    MODE("waits") uneven(), contended(), tasks();
    MODE("many") nested(number), alone(100 * number);
    MODE("constructs") constructs();
    MODE("forks") forks();
    MODE("stuck") stuck();
    MODE("callers") first_caller(), second_caller();
    MODE("costs") costs(number);
#ifndef __clang__
    MODE("old-style") old_style();
#endif
    return 0;
}
