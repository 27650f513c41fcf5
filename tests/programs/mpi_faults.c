/* Two ranks that work and then meet, several times: mpi_faults healthy|imbalance|turns.
   With a fault, one rank of each step has more to do, for which the other spins in MPI. The healthy run is the
   longest, so that MPI's start and end are far less than a tenth of it. It prints its cost as faults.c does. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { STEPS = 6 };
static const double EXTRA = 0.2;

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
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const int healthy = !strcmp(argv[1], "healthy"), turns = !strcmp(argv[1], "turns");
    const double start = MPI_Wtime(), off_cpu_before = start - cpu_seconds();
    double most_queued = 0;
    for (int step = 0; step < STEPS; step++) {
        solve(healthy ? 0.5 : 0.1);
        if (!healthy && rank == (turns ? step % 2 : 1)) refine(EXTRA);
        const double queued = MPI_Wtime() - cpu_seconds() - off_cpu_before;
        MPI_Allreduce(&queued, &most_queued, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    if (rank == 0) printf("%f %f\n", STEPS * EXTRA / 2, most_queued);
    return MPI_Finalize();
}
