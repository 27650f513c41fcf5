/* Computes and sleeps by turns while its memory grows, and is killed inside a span. */
#include <perfloom.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile double sum;
static char *volatile block;

__attribute__((noinline)) static void crunch(void) {
    for (clock_t until = clock() + CLOCKS_PER_SEC / 25; clock() < until;)
        for (int step = 0; step < 100000; step++) sum += step * 0.5;
}

int main(void) {
    perfloom_begin("doomed");
    for (int round = 0; round < 4; round++) {
        block = memset(malloc(16 << 20), 1, 16 << 20);
        perfloom_stamp("grown", "");
        crunch();
        usleep(250000);
    }
    raise(SIGKILL);
}
