/* Writes 8 bytes at a time to a file, and prints the nanoseconds of a write in its quickest round. */
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 40, WRITES = 25000 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(void) {
    const int file = open("values.dat", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    double least = 1e18;
    for (int round = 0; round < ROUNDS; round++) {
        const double start = now();
        for (int at = 0; at < WRITES; at++)
            if (write(file, &start, sizeof start) != sizeof start) return 1;
        const double took = now() - start;
        if (took < least) least = took;
    }
    return printf("%f\n", least / WRITES) < 0;
}
