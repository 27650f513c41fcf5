/* Hard cases for the stamp library. The first argument names one. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <perfloom.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pthread_barrier_t all_closed;

static void *spans(void *count) {
    for (long i = 0; i < (long)count; i++) {
        perfloom_begin("work");
        perfloom_end();
    }
    return NULL;
}

static void *spans_then_stay(void *count) {
    spans(count);
    pthread_barrier_wait(&all_closed);
    pause();
    return NULL;
}

static void *leave_open(void *unused) {
    perfloom_begin("left open");
    return unused;
}

static void *hoard(void *unused) {
    perfloom_begin("setup");
    usleep(100000);
    perfloom_end();
    perfloom_begin("hoard");
    for (int i = 0; i < 40; i++, usleep(40000)) {
        char *volatile kept = malloc(1 << 20);
        memset(kept, 1, 1 << 20);
    }
    perfloom_end();
    perfloom_begin("tidy");
    perfloom_stamp("tidying", NULL);
    usleep(200000);
    raise(SIGKILL);
    return unused;
}

static void stamp_in_handler(int signal) { perfloom_counter("signal", signal); }

static long long wall_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void *exchange(void *unused) {
    for (;;) {
        perfloom_begin("halo");
        usleep(30000);
        perfloom_end();
    }
    return unused;
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    pthread_t thread;
    if (!strcmp(mode, "killed")) {
        pthread_barrier_init(&all_closed, NULL, 5);
        perfloom_begin("main");
        for (int i = 0; i < 4; i++) pthread_create(&thread, NULL, spans_then_stay, (void *)5000);
        pthread_barrier_wait(&all_closed);
        perfloom_begin("last words");
        perfloom_stamp("farewell", "reason=test");
        raise(SIGKILL);
    } else if (!strcmp(mode, "waiting")) {
        perfloom_begin("waiting");
        getchar();
    } else if (!strcmp(mode, "crowd")) { /* grows by 200 MiB beside three threads that are nearly always in a span */
        perfloom_begin("main");
        for (int i = 0; i < 3; i++) pthread_create(&thread, NULL, exchange, NULL);
        for (int i = 0; i < 20; i++, usleep(120000)) {
            perfloom_begin("grow");
            char *volatile kept = malloc(10 << 20);
            memset(kept, 1, 10 << 20);
            perfloom_end();
        }
        sleep(1);
        raise(SIGKILL);
    } else if (!strcmp(mode, "hoard")) {
        perfloom_begin("main");
        pthread_create(&thread, NULL, hoard, NULL);
        pthread_join(thread, NULL);
    } else if (!strcmp(mode, "many")) {
        perfloom_stamp("before", NULL);
        errno = EDOM;
        spans((void *)atol(argv[2]));
        printf("%d\n", errno == EDOM);
        perfloom_stamp("after", NULL);
    } else if (!strcmp(mode, "forks")) { /* while another thread stamps, and inside a span */
        perfloom_begin("outer");
        pthread_create(&thread, NULL, spans, (void *)200000);
        for (int i = 0; i < 20; i++) {
            if (!fork()) {
                spans((void *)100);
                perfloom_end();
                if (i % 2) exit(0);
                _exit(0);
            }
            wait(NULL);
        }
        pthread_join(thread, NULL);
        perfloom_end();
    } else if (!strcmp(mode, "short-threads")) {
        for (int i = 0; i < 500; i++) {
            pthread_create(&thread, NULL, i == 7 ? leave_open : spans, (void *)2);
            pthread_join(thread, NULL);
        }
    } else if (!strcmp(mode, "names")) {
        char name[6000];
        for (int i = 0; i < 3000; i++) {
            sprintf(name, "n%d", i % 1000);
            perfloom_begin(name);
            perfloom_end();
        }
        memset(name, 'x', sizeof name);
        perfloom_begin_n(name, sizeof name);
        perfloom_begin(NULL);
        perfloom_begin("bad \xff byte");
        perfloom_stamp(NULL, NULL);
        for (int i = 0; i < 4; i++) perfloom_end();
    } else if (!strcmp(mode, "rude")) { /* closes our descriptors, moves away, and stamps from a handler */
        perfloom_stamp("first", NULL);
        for (int fd = 3; fd < 64; fd++) close(fd);
        const int own = open(argv[2], O_RDWR | O_CREAT, 0600);
        if (write(own, "mine", 4) != 4 || chdir("/")) return 1;
        signal(SIGALRM, stamp_in_handler);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
        spans((void *)200000);
        signal(SIGALRM, SIG_IGN);
        perfloom_stamp("second", NULL);
    } else if (!strcmp(mode, "clock")) { /* each span lies between two wall-clock readings */
        for (int pause = 1; pause < 500000; pause *= 3) {
            const long long before = wall_ns();
            perfloom_begin("timed");
            const long long begun = wall_ns();
            usleep(pause);
            const long long ending = wall_ns();
            perfloom_end();
            printf("%lld %lld %lld %lld\n", before, begun, ending, wall_ns());
        }
    } else if (!strcmp(mode, "steady")) { /* so many ticks of 10 ms, or else 100 */
        perfloom_begin("outer");
        spans((void *)1000);
        for (int i = 0; i < (argc > 2 ? atoi(argv[2]) : 100); i++) {
            perfloom_begin("tick");
            usleep(10000);
            perfloom_end();
        }
    } else return 99;
    return 0;
}
