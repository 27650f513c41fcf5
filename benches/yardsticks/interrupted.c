/* Tells how much slower a busy loop is made by whatever takes its core. Each thread reads the clock
 * without pause, so a longer step between two readings is time that it did not get. Unlike the time
 * of fixed work, that does not drift with the speed of a shared machine.
 *
 * Arguments: threads; the bytes of the frame that the loop runs below; the number of windows and their
 * length in ns; and when the first starts on the monotonic clock, if not at once.
 * Prints the slowdown of each window, over all threads, in percent. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_STEP_NS = 500, MOST_WINDOWS = 10000 };

static long start, windows, window_ns, frame_bytes;
static _Atomic long lost[MOST_WINDOWS];

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void lose(long from, long until) {
    for (from = from < start ? start : from; from < until && from < start + windows * window_ns;) {
        long window = (from - start) / window_ns, end = start + (window + 1) * window_ns;
        lost[window] += (until < end ? until : end) - from;
        from = end;
    }
}

__attribute__((noipa)) static void watch(void) {
    for (long last = now(), next, end = start + windows * window_ns; last < end; last = next)
        if ((next = now()) - last > LONGEST_STEP_NS) lose(last, next);
}

static void *work(void *unused) {
    volatile char frame[frame_bytes + 1];
    /* The kernel's copy of a stack would end at the first page that was never used. */
    for (long i = 0; i <= frame_bytes; i++) frame[i] = 1;
    watch();
    return frame[0] ? unused : NULL;
}

/* A job with a start time gets stopped with its process group. `perf record` takes the stop of its own
 * child for the end and drains no more, so that child leaves the group and a grandchild does the work. */
static void go_on_as_grandchild(void) {
    int status;
    if (fork() == 0) return;
    setpgid(0, 0);
    exit(wait(&status) < 0 || status != 0);
}

int main(int count, char **words) {
    if (count < 5 || (windows = atol(words[3])) > MOST_WINDOWS) return 2;
    int threads = atoi(words[1]);
    pthread_t ids[threads];
    frame_bytes = atol(words[2]);
    window_ns = atol(words[4]);
    start = count > 5 ? atol(words[5]) : now();
    if (count > 5) go_on_as_grandchild();
    for (int i = 0; i < threads; i++) pthread_create(&ids[i], NULL, work, NULL);
    for (int i = 0; i < threads; i++) pthread_join(ids[i], NULL);
    for (int i = 0; i < windows; i++) printf("%f\n", 100.0 * lost[i] / ((double)threads * window_ns - lost[i]));
    return 0;
}
