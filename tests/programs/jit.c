/* A tiny JIT compiler: jit early|late|never. It runs a loop for 0.3 s of CPU time under each of two names, and prints
   the path of its perf map. `early` writes the map as it goes, and puts the second loop where the first was.
   `late` writes it at the end, without a last newline. The loops keep a frame pointer, and call back into this program. */
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* push %rbp; mov %rsp,%rbp; call *%rdi; mov $0x100000,%ecx; 1: dec %ecx; jnz 1b; pop %rbp; ret */
static const unsigned char LOOP[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0xb9, 0, 0, 0x10, 0, 0xff, 0xc9, 0x75, 0xfc, 0x5d, 0xc3};

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

__attribute__((noipa)) static void callback(void) {
    for (volatile int i = 0; i < 200000; i++) {}
}

__attribute__((noipa)) static void run(void *code) {
    for (const double until = cpu_seconds() + 0.3; cpu_seconds() < until;) ((void (*)(void (*)(void)))code)(callback);
}

int main(int count, char **words) {
    char path[64], *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (count != 2 || code == MAP_FAILED) return 2;
    const int is_early = !strcmp(words[1], "early"), is_late = !strcmp(words[1], "late");
    char *first = memcpy(code, LOOP, sizeof LOOP), *second = memcpy(code + (is_early ? 0 : 64), LOOP, sizeof LOOP);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unlink(path);
    FILE *map = fopen(path, "wx");
    if (!map) return 1;
    setbuf(map, NULL);
    if (is_early) fprintf(map, "%p %zx first loop\nthis is no entry\n", (void *)first, sizeof LOOP);
    run(first);
    /* The recorder must have read the first loop's samples before its name is replaced. */
    if (is_early) sleep(1), fprintf(map, "%p %zx second loop\n", (void *)second, sizeof LOOP);
    run(second);
    if (is_late) fprintf(map, "%p %zx first loop\n%p %zx second loop", (void *)first, sizeof LOOP, (void *)second, sizeof LOOP);
    return puts(path) < 0;
}
