/* A job whose processes share memory. Its arguments are steps, and sizes are MiB. After `workers`, the
 * workers take the remaining steps, and their parent waits for them. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char *memory;
static size_t size;
static long worker, workers = 1, pause_ms;

static char *map(long mebibytes, int flags, int file) {
    char *start = mmap(NULL, (size_t)mebibytes << 20, PROT_READ | PROT_WRITE, flags, file, 0);
    if (start == MAP_FAILED) exit(98);
    return start;
}

static void touch(volatile char *start, size_t bytes) {
    for (size_t at = 0; at < bytes; at += 4096) start[at]++;
}

static void *leak(void *mebibytes) {
    for (long i = 0; i < (long)mebibytes; i += 2, usleep(20000))
        touch(map(2, MAP_PRIVATE | MAP_ANONYMOUS, -1), 2 << 20);
    usleep(200000);
    return NULL;
}

/* It stays for long enough that a monitor which is held up still sees its size. */
static void *leak_and_stay(void *mebibytes) {
    leak(mebibytes);
    sleep(1);
    return NULL;
}

static void *sleep_on(void *unused) {
    pause();
    return unused;
}

static void *start_child(void *seconds) {
    usleep(600000);
    if (!vfork()) _exit(execlp("sleep", "sleep", seconds, NULL));
    wait(NULL);
    return NULL;
}

int main(int argc, char **argv) {
    setbuf(stdout, NULL);
    for (int at = 1; at < argc; at++) {
        const size_t name = strcspn(argv[at], "=");
        const long n = argv[at][name] ? atol(argv[at] + name + 1) : 0;
#define IS(step) (name == strlen(step) && !strncmp(argv[at], step, name))
        pthread_t thread;
        if (IS("heap")) touch(memory = map(n, MAP_PRIVATE | MAP_ANONYMOUS, -1), size = (size_t)n << 20);
        else if (IS("window")) { /* the file `window`, which other jobs may map too; it is not touched yet */
            const int file = open("window", O_RDWR | O_CREAT, 0666);
            if (ftruncate(file, size = (size_t)n << 20)) return 97;
            memory = map(n, MAP_SHARED, file);
        } else if (IS("touch")) touch(memory, size);
        else if (IS("slice")) touch(memory + size / workers * worker, size / workers);
        else if (IS("free")) munmap(memory, size);
        else if (IS("rest")) usleep(n * 1000);
        else if (IS("ready")) printf("%d\n", getpid());
        else if (IS("listen")) getchar();
        else if (IS("leak")) leak((void *)n);
        else if (IS("pace")) pause_ms = n;
        else if (IS("sleepers")) {
            pthread_attr_t small;
            pthread_attr_init(&small);
            pthread_attr_setstacksize(&small, 256 << 10);
            for (long i = 0; i < n; i++) pthread_create(&thread, &small, sleep_on, NULL);
        } else if (IS("aside")) { /* a thread sleeps, and then starts a child that sleeps for so many seconds */
            pthread_create(&thread, NULL, start_child, argv[at] + name + 1);
            pthread_join(thread, NULL);
        } else if (IS("leave")) { /* the main thread leaves, and another leaks */
            pthread_create(&thread, NULL, leak_and_stay, (void *)n);
            pthread_exit(NULL);
        } else if (IS("workers")) {
            for (workers = n; worker < workers && fork(); worker++) usleep(pause_ms * 1000);
            if (worker < workers) continue;
            while (wait(NULL) > 0) {}
            return 0;
        } else return 99;
    }
    return 0;
}
