/* A job for the monitor to watch. Its arguments are steps, which it takes in order. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char block[1 << 20];
static volatile sig_atomic_t signals;

static long milliseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *burn(void *ms) {
    const long until = milliseconds(CLOCK_THREAD_CPUTIME_ID) + (long)ms;
    while (milliseconds(CLOCK_THREAD_CPUTIME_ID) < until)
        for (volatile int i = 0; i < 10000; i++) {}
    return NULL;
}

static void rest(long ms) {
    for (const long until = milliseconds(CLOCK_MONOTONIC) + ms; milliseconds(CLOCK_MONOTONIC) < until;) usleep(2000);
}

/* It stays awake for a second, so that a monitor which is held up still sees it. */
static void *burn_and_stay(void *ms) {
    burn(ms);
    rest(1000);
    return NULL;
}

static void count(int signal) { signals += signal > 0; }

static double cpu_seconds(int who) {
    struct rusage use;
    getrusage(who, &use);
    return use.ru_utime.tv_sec + use.ru_stime.tv_sec + (use.ru_utime.tv_usec + use.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv) {
    setbuf(stdout, NULL);
    for (int at = 1; at < argc; at++) {
        /* The arguments stay as they are, since the monitor reads them. */
        const char *step = strtok(strdup(argv[at]), "="), *number = strtok(NULL, "=");
        const long n = number ? atol(number) : 0;
        if (!strcmp(step, "burn")) burn((void *)n);
        else if (!strcmp(step, "rest")) rest(n);
        else if (!strcmp(step, "raise")) raise(n);
        else if (!strcmp(step, "exit")) return n;
        else if (!strcmp(step, "ready")) printf("%d\n", getpid());
        else if (!strcmp(step, "listen")) getchar();
        else if (!strcmp(step, "usage")) printf("%f\n", cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN));
        else if (!strcmp(step, "catch")) signal(n, count);
        else if (!strcmp(step, "caught")) {
            while (!signals) rest(2);
            rest(n);
            printf("%d\n", signals);
        } else if (!strcmp(step, "threads")) { /* three, the first of which works longest */
            pthread_t threads[3];
            for (long i = 0; i < 3; i++) pthread_create(&threads[i], NULL, burn_and_stay, (void *)(i ? n : 3 * n));
            for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
        } else if (!strcmp(step, "brief")) { /* children that live for 5 ms of CPU each */
            for (long i = 0; i < n; i++) {
                if (!fork()) _exit(burn((void *)5) != NULL);
                wait(NULL);
            }
        } else if (!strcmp(step, "orphan")) { /* a grandchild whose parent leaves at once */
            int done[2];
            if (pipe(done)) return 1;
            if (!fork()) _exit(!fork() && burn((void *)n));
            wait(NULL);
            close(done[1]);
            if (read(done[0], block, 1)) return 1;
        } else if (!strcmp(step, "write")) { /* a child that writes n MiB, and is seen alive */
            if (!fork()) {
                const int sink = open("/dev/null", O_WRONLY);
                for (long i = 0; i < n; i++)
                    if (write(sink, block, sizeof block) < 0) _exit(1);
                rest(1000);
                _exit(0);
            }
            wait(NULL);
        } else if (!strcmp(step, "grow")) { /* by n MiB, one each 10 ms */
            for (long i = 0; i < n; i++, rest(10)) {
                char *volatile kept = malloc(sizeof block);
                memset(kept, 1, sizeof block);
            }
        } else return 99;
    }
    return 0;
}
