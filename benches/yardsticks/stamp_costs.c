/* Prints the nanoseconds that each operation takes. They take turns, and the median round counts. */
#include <fcntl.h>
#include <perfloom.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 11, SPANS = 100000, STAMPS = 2000 };

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static void read_status(void) {
    char text[4096];
    const int file = open("/proc/self/status", O_RDONLY);
    if (read(file, text, sizeof text) <= 0) abort();
    close(file);
}

static int by_size(const void *a, const void *b) { return *(const double *)a < *(const double *)b ? -1 : 1; }

#define TIME(row, times, work)                                                                     \
    do {                                                                                           \
        const double started = now_ns();                                                           \
        for (int i = 0; i < times; i++) { work; }                                                  \
        costs[row][round] = (now_ns() - started) / times;                                          \
    } while (0)

int main(void) {
    const perfloom_name handle = perfloom_intern("by_handle");
    struct timespec unused;
    double costs[5][ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        TIME(0, SPANS, clock_gettime(CLOCK_MONOTONIC, &unused); clock_gettime(CLOCK_MONOTONIC, &unused));
        TIME(1, SPANS, perfloom_begin("a_name_of_usual_length"); perfloom_end());
        TIME(2, SPANS, perfloom_begin_interned(handle); perfloom_end());
        TIME(3, STAMPS, read_status());
        TIME(4, STAMPS, perfloom_stamp("memory", "event=1"));
    }
    for (int row = 0; row < 5; row++) {
        qsort(costs[row], ROUNDS, sizeof(double), by_size);
        printf("%f ", costs[row][ROUNDS / 2]);
    }
    printf("%d\n", 2 * ROUNDS * SPANS);
    return 0;
}
