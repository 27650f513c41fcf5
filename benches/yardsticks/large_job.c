/* `pool`: 32 processes that share 8 GiB. `sleepers`: 2,000 sleeping threads. In both, each process does a
 * little work 100 times a second, until its input closes. */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *sleep_on(void *unused) {
    pause();
    return unused;
}

int main(int argc, char **argv) {
    int is_parent = 1;
    if (argc > 1 && !strcmp(argv[1], "pool")) {
        const size_t size = (size_t)8 << 30;
        volatile char *heap = malloc(size);
        if (!heap) return 1;
        for (size_t at = 0; at < size; at += 4096) heap[at] = 1;
        for (int forks = 0; forks < 31 && is_parent; forks++) is_parent = fork() != 0;
    } else {
        pthread_t thread;
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, 256 << 10);
        for (int threads = 0; threads < 2000; threads++)
            if (pthread_create(&thread, &small, sleep_on, NULL)) return 1;
    }
    if (is_parent) puts("ready");
    fflush(stdout);
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    while (poll(&input, 1, 10) == 0) {}
    return 0;
}
