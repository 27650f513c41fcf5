/* alone MODE: one thread with one known fault, or none. */
#include "work.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

WORK(compute)

enum { STEPS = 400, PIECE = 256 << 10 };
static void *volatile kept;

APART void log_value(int file, double value) {
    if (write(file, &value, sizeof value) != sizeof value) abort();
}

APART void leaky_halo(void) { kept = memset(malloc(PIECE), 1, PIECE); }
APART void scratch(void) { free(kept = memset(malloc(PIECE / 4), 1, PIECE / 4)); }

APART void triad(double *a, const double *b, const double *c, long count) {
    for (long i = 0; i < count; i++) a[i] = b[i] + 3 * c[i];
}

APART void fresh_buffer(void) {
    volatile char *buffer = malloc(64 << 20);
    for (long i = 0; i < 64 << 20; i += 4096) buffer[i] = 1;
    free((void *)buffer);
}

static void write_log(int flags) {
    const int file = open("values.dat", O_CREAT | O_TRUNC | O_WRONLY | flags, 0644);
    compute(300);
    REPEAT(CLOCK_MONOTONIC, 1200) log_value(file, 1);
    unlink("values.dat");
}

static void tiny_writes(void) { write_log(0); }
static void synchronous_writes(void) { write_log(O_DSYNC); }

static void faults(void) {
    /* Where every block is made of huge pages, there are hardly any faults. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    compute(300);
    REPEAT(CLOCK_MONOTONIC, 1200) fresh_buffer();
}

static void leak(void) {
    for (int step = 0; step < STEPS; step++) compute(4), scratch(), leaky_halo();
}

static void fill(void) {
    char *results = kept = malloc((long)STEPS * PIECE);
    for (long step = 0; step < STEPS; step++) compute(4), memset(results + step * PIECE, 1, PIECE);
    free(results);
}

static void stream(void) {
    const long count = 4000000;
    double *a = malloc(count * sizeof *a), *b = malloc(count * sizeof *b), *c = malloc(count * sizeof *c);
    for (long i = 0; i < count; i++) a[i] = b[i] = c[i] = i;
    REPEAT(CLOCK_MONOTONIC, 1500) triad(a, b, c, count);
}

/* Idle children share the parent's 200 MiB. */
static void forks(void) {
    kept = memset(malloc(200 << 20), 1, 200 << 20);
    for (int child = 0; child < 15; child++) {
        if (!fork()) usleep((16 - child) * 75000), _exit(0);
        compute(100);
    }
    while (wait(NULL) > 0) {}
}

int main(int argc, char **argv) {
    static const struct mode modes[] = {
        {"writes", tiny_writes}, {"sync", synchronous_writes}, {"faults", faults}, {"leak", leak},
        {"fill", fill},          {"stream", stream},           {"forks", forks},   {0},
    };
    return argc < 2 || run_mode(modes, argv[1]);
}
