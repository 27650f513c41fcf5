/* A job for `diff`: phases MODE ROUNDS SOLVE ASSEMBLE OUTPUT [MIB [SLEEP_MS]]
 *
 * It goes through three functions in rounds of uneven length, and the three numbers are their costs
 * in all. With the mode `clock` they are milliseconds of CPU time, whatever the machine's speed. With
 * `steps` they are fixed work, of roughly a millisecond each. Then it touches memory, and sleeps.
 */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static volatile double sink;
static int is_by_clock;

static double cpu_milliseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e3 + time.tv_nsec * 1e-6;
}

APART static void churn(long steps) {
    double x = sink + 2;
    for (long i = 0; i < steps; i++) x = x * 0.999999 + 1e-6;
    sink = x;
}

/* It reads the clock seldom, since that is a system call, whose cost depends on the machine's load. */
static void spend_by_clock(double milliseconds) {
    double end = cpu_milliseconds() + milliseconds;
    for (double left = milliseconds; left > 0; left = end - cpu_milliseconds()) churn(30000 + left * 50000);
}

APART static void spend(double cost) {
    if (is_by_clock) spend_by_clock(cost);
    else churn(cost * 330000);
    sink = 0;
}

APART static void solve(double cost) { spend(cost), sink = 1; }
APART static void assemble(double cost) { spend(cost), sink = 2; }
APART static void output(double cost) { spend(cost), sink = 3; }

APART static void rest(int milliseconds) { usleep(milliseconds * 1000), sink = 4; }

int main(int count, char **words) {
    if (count < 6) return 2;
    is_by_clock = !strcmp(words[1], "clock");
    int rounds = atoi(words[2]);
    for (int round = 1; round <= rounds; round++) {
        double share = 2.0 * round / rounds / (rounds + 1);
        solve(share * atof(words[3]));
        assemble(share * atof(words[4]));
        output(share * atof(words[5]));
    }
    size_t bytes = count > 6 ? (size_t)atoi(words[6]) << 20 : 0;
    volatile char *memory = malloc(bytes + 1);
    for (size_t at = 0; at < bytes; at += 4096) memory[at] = 1;
    if (count > 7) rest(atoi(words[7]));
    return 0;
}
