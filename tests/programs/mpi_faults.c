/* Two ranks that work and then meet, many times: mpi_faults healthy|imbalance|turns.
   With a fault, one rank of each step has 40 ms more to do, for which the other spins in MPI. */
#include <mpi.h>
#include <string.h>
#include <time.h>

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

#define BURN(length)                                                                                      \
    for (const double until = cpu_seconds() + (length); cpu_seconds() < until;)                           \
        for (volatile int i = 0; i < 20000; i++) {}

__attribute__((noinline, noipa)) static void solve(double length) { BURN(length) }
__attribute__((noinline, noipa)) static void refine(double length) { BURN(length) }

int main(int argc, char **argv) {
    int rank, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 30; step++) {
        solve(0.02);
        if (rank == (!strcmp(argv[1], "imbalance") ? 1 : !strcmp(argv[1], "turns") ? step % 2 : -1)) refine(0.04);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
