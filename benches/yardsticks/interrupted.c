/* Tells how much slower a busy loop is made by whatever takes its core. Each thread reads the clock
 * without pause, so a longer step between two readings is time that it did not get. Unlike the time
 * of fixed work, that does not drift with the speed of a shared machine.
 *
 * Arguments: threads, half seconds, and the bytes of the frame that the loop runs below.
 * Prints the slowdown of each half second, over all threads, in percent. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WINDOW_NS = 500000000, LONGEST_STEP_NS = 500, MOST_WINDOWS = 1000 };

static long start, windows, frame_bytes;
static _Atomic long lost[MOST_WINDOWS];

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

__attribute__((noipa)) static void watch(void) {
    for (long last = now(), next; (next = now()) < start + windows * WINDOW_NS; last = next)
        if (next - last > LONGEST_STEP_NS) lost[(last - start) / WINDOW_NS] += next - last;
}

static void *work(void *unused) {
    volatile char frame[frame_bytes + 1];
    frame[0] = 1;
    watch();
    return frame[0] ? unused : NULL;
}

int main(int count, char **words) {
    if (count != 4 || (windows = atol(words[2])) > MOST_WINDOWS) return 2;
    int threads = atoi(words[1]);
    pthread_t ids[threads];
    frame_bytes = atol(words[3]);
    start = now();
    for (int i = 0; i < threads; i++) pthread_create(&ids[i], NULL, work, NULL);
    for (int i = 0; i < threads; i++) pthread_join(ids[i], NULL);
    for (int i = 0; i < windows; i++) printf("%f\n", 100.0 * lost[i] / ((double)threads * WINDOW_NS - lost[i]));
    return 0;
}
