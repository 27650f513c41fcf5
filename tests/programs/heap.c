/* A job whose heap is known. Its arguments are steps, sizes are MiB, and times milliseconds. */
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa)) static
#define MIB ((size_t)1 << 20)

static void *volatile kept;

#define mapping(bytes) mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)

APART void by_malloc(size_t n) { kept = malloc(n * MIB); }
APART void by_calloc(size_t n) { kept = calloc(n, MIB); }
APART void by_realloc(size_t n) { kept = realloc(kept = malloc(MIB), n * MIB); }
APART void by_aligned_alloc(size_t n) { kept = aligned_alloc(64, n * MIB); }
APART void by_memalign(size_t n) { kept = memalign(64, n * MIB); }
APART void by_posix_memalign(size_t n) { if (posix_memalign((void **)&kept, 64, n * MIB)) abort(); }
APART void by_mmap(size_t n) { munmap((char *)mapping(2 * n * MIB) + MIB, n * MIB); kept = NULL; }
APART void by_mremap(size_t n) { kept = mremap(mapping(MIB), MIB, n * MIB, MREMAP_MAYMOVE); }
APART void reserves(size_t n) { kept = mmap(NULL, n * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
APART void for_a_moment(size_t n) { free(kept = malloc(n * MIB)); kept = NULL; }
APART void filled(size_t n) { kept = memset(malloc(n * MIB), 1, n * MIB); }

/* Its two callers have frames of one size, and ask for blocks of one size. */
APART void *wrapper(void) { return kept = malloc(200); }
APART void keeps(void) { kept = wrapper(); }
APART void frees(void) { free(wrapper()); kept = NULL; }
APART void small_blocks(size_t n) {
    for (size_t bytes = 0; bytes < n * MIB; bytes += 200) keeps(), frees(), frees();
}

static void *for_exit;
APART void until_exit(size_t n) { for_exit = malloc(n * MIB); }
static void tidy_up(void) { free(for_exit); }

APART void too_much(void) {
    const struct rlimit limit = {400 * MIB, 400 * MIB};
    setrlimit(RLIMIT_AS, &limit);
    errno = 0;
    if (!(kept = malloc(777 * MIB))) exit(errno == ENOMEM ? 3 : 4);
}

static void on_alarm(int number) { munmap(mapping(4096 * (size_t)number), 4096 * (size_t)number); }

/* Threads free each other's blocks and fork, while a signal's handler maps memory. None may disturb `errno`. */
static void *volatile handed[256];
static void *bustle(void *seed) {
    unsigned state = (unsigned)(size_t)seed;
    for (int round = 0; round < 100000; round++) {
        state = state * 1664525 + 1013904223;
        errno = EDOM;
        free(__atomic_exchange_n(&handed[state >> 24], malloc(1 + (state >> 8 & 32767)), __ATOMIC_ACQ_REL));
        if (errno != EDOM) abort();
        if (round % 10000) continue;
        int status = 0;
        const pid_t child = fork();
        if (!child) free(kept = malloc(MIB)), free(handed[0]), _exit(0);
        if (waitpid(child, &status, 0) != child || status) abort();
    }
    return NULL;
}

static void threads(size_t count) {
    pthread_t all[count];
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    for (size_t at = 0; at < count; at++) pthread_create(&all[at], NULL, bustle, (void *)at);
    for (size_t at = 0; at < count; at++) pthread_join(all[at], NULL);
    signal(SIGALRM, SIG_IGN);
    for (size_t at = 0; at < 256; at++) free(handed[at]);
}

APART void in_child(size_t n) { kept = malloc(n * MIB); }

/* They run one after another, free what they have inherited, and leave without a word. */
static void children(size_t n) {
    for (int child = 0; child < 3; child++) {
        if (!fork()) free(kept), in_child(n), _exit(0);
        wait(NULL);
    }
}

/* The recorder stands still while there are far more call paths than the ring has slots. */
APART void branch(int depth, unsigned way) {
    if (!depth) kept = malloc(20 << 10);
    else if (way & 1) branch(depth - 1, way >> 1), kept = NULL;
    else kept = NULL, branch(depth - 1, way >> 1), kept = handed[0];
}
static void unattended(size_t n) {
    kill(getppid(), SIGSTOP);
    for (unsigned way = 0; way < 1 << 14; way++) branch(14, way);
    by_malloc(n);
    for_a_moment(2 * n);
    kill(getppid(), SIGCONT);
}

#ifdef OWN_MALLOC
static _Alignas(16) char pool[64 * MIB];
static size_t used;
void *malloc(size_t size) { return pool + __atomic_fetch_add(&used, (size + 15) & ~(size_t)15, __ATOMIC_RELAXED); }
void *calloc(size_t count, size_t size) { return pool + __atomic_fetch_add(&used, (count * size + 15) & ~(size_t)15, __ATOMIC_RELAXED); }
void *realloc(void *old, size_t size) { return old ? memmove(malloc(size), old, size) : malloc(size); }
void free(void *block) { kept = block; }
#endif

int main(int argc, char **argv) {
    setbuf(stdout, NULL);
    for (int at = 1; at < argc; at++) {
        const size_t name = strcspn(argv[at], "=");
        const size_t n = argv[at][name] ? (size_t)atol(argv[at] + name + 1) : 0;
#define IS(step) (name == strlen(step) && !strncmp(argv[at], step, name))
        if (IS("family")) {
            by_malloc(n), by_calloc(n), by_realloc(n), by_aligned_alloc(n), by_memalign(n), by_posix_memalign(n);
            by_mmap(n), by_mremap(n), reserves(n);
        } else if (IS("moment")) for_a_moment(n);
        else if (IS("fill")) filled(n);
        else if (IS("small")) small_blocks(n);
        else if (IS("tidy")) until_exit(n), atexit(tidy_up);
        else if (IS("too-much")) too_much();
        else if (IS("threads")) threads(n);
        else if (IS("children")) children(n);
        else if (IS("unattended")) unattended(n);
        else if (IS("die")) raise(SIGKILL);
        else if (IS("ready")) printf("%d\n", getpid());
        else if (IS("rest")) usleep(n * 1000);
        else if (IS("listen")) getchar();
        else if (IS("forget")) kept = NULL;
        else return 99;
    }
    puts("done");
    return 0;
}
