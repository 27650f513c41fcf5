/* A job for `perf record`: it works in a thread, touches pages, and forks a child that works and executes it anew. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static volatile double sink;

/* It calls nothing, since perf does not always unwind through the vDSO. */
#define SPIN(millions) \
    for (int i = 0; i < 1000000 * (millions); i++) sink = sink * 0.5 + 1

APART static void heavy(void) { SPIN(60); }
APART static void light(void) { SPIN(20); }
APART static void in_child(void) { SPIN(20); }
APART static void after_exec(void) { SPIN(20); }

APART static void step(void) {
    heavy();
    light();
}

APART static void *worker(void *unused) {
    step();
    return unused;
}

APART static void touch(long pages) {
    volatile char *memory = mmap(NULL, pages << 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, pages << 12, MADV_NOHUGEPAGE);
    for (long page = 0; page < pages; page++) memory[page << 12] = 1;
}

int main(int count, char **words) {
    if (count > 1) {
        after_exec();
        return 0;
    }
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    touch(10000);
    if (fork() == 0) {
        in_child();
        execl(words[0], words[0], "again", NULL);
    }
    wait(NULL);
    return 0;
}
