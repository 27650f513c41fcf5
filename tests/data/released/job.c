/* The job of the frozen recordings. It makes every kind of record, and rank 1 dies in an open span. */
#include <nvtx3/nvToolsExt.h>
#include <perfloom.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

__attribute__((noipa)) static void spin(long cpu_ms) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 100000; i++) {}
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < cpu_ms);
}

static void *helper(void *unused) {
    perfloom_begin("helper");
    spin(100);
    perfloom_end();
    return unused;
}

int main(void) {
    const nvtxRangeId_t range = nvtxRangeStartA("whole");
    perfloom_sprof_add_taken("earlier", time(NULL) * 1000000LL, 2048, 1024, "taken=before");
    for (int step = 1; step <= 5; step++) {
        perfloom_begin("step");
        perfloom_begin("short");
        perfloom_end();
        spin(40);
        perfloom_counter("step", step);
        perfloom_stamp("step_done", "note=\xc3\xa9");
        perfloom_end();
    }
    pthread_t thread;
    pthread_create(&thread, NULL, helper, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) return usleep(300000);
    wait(NULL);
    nvtxRangeEnd(range);
    perfloom_begin("last");
    if (atoi(getenv("PMI_RANK")) == 1) raise(SIGKILL);
    perfloom_end();
    return 0;
}
