/* ranks MODE: two ranks with one known fault, or none. */
#include "work.h"

#include <mpi.h>

WORK(produce)
WORK(consume)
WORK(compute)
WORK(stage)
WORK(phase_a)
WORK(phase_b)

enum { STEPS = 40 };
static int rank, peer;
static double mine = 1, theirs;

static void pass_on(void) { MPI_Send(&mine, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD); }
static void receive(void) { MPI_Recv(&theirs, 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }
static void reduce(void) { MPI_Allreduce(&mine, &theirs, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }

/* Rank 0 says by the first number that it sends when both are to stop. */
static void swap_for(double length, int count) {
    double *out = calloc(count, sizeof *out), *in = calloc(count, sizeof *in);
    memset(out, 1, count * sizeof *out);
    const double until = milliseconds(CLOCK_MONOTONIC) + length;
    do {
        out[0] = milliseconds(CLOCK_MONOTONIC) < until;
        MPI_Sendrecv(out, count, MPI_DOUBLE, peer, 0, in, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } while (rank == 0 ? out[0] : in[0]);
    free(out);
    free(in);
}

static void healthy(void) {
    for (int step = 0; step < STEPS; step++) compute(50), reduce();
}

static void late(void) {
    for (int step = 0; step < STEPS; step++) {
        if (rank == 0) produce(40), pass_on();
        else receive(), consume(10);
    }
}

static void rotating(void) {
    for (int step = 0; step < STEPS; step++) compute(step % 2 == rank ? 40 : 10), reduce();
}

static void phases(void) {
    for (int step = 0; step < STEPS; step++) {
        phase_a(rank == 0 ? 20 : 5), reduce();
        phase_b(rank == 1 ? 20 : 5), reduce();
    }
}

static void turns(void) {
    for (int step = 0; step < STEPS; step++) {
        if (rank == 0) stage(20), pass_on(), receive();
        else receive(), stage(20), pass_on();
    }
}

static void tiny(void) {
    for (int step = 0; step < STEPS; step++) compute(5), swap_for(30, 1);
}

static void large(void) { swap_for(1500, 8 << 20); }

static void tiny_writes(void) {
    MPI_File file;
    const int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File_open(MPI_COMM_WORLD, "values.dat", mode, MPI_INFO_NULL, &file);
    long written = 0;
    REPEAT(CLOCK_MONOTONIC, 1500)
    MPI_File_write_at(file, (2 * written++ + rank) * sizeof mine, &mine, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* An alarm ends it, as a scheduler's time limit would. */
static void deadlock(void) {
    compute(300);
    alarm(3);
    receive();
}

int main(int argc, char **argv) {
    static const struct mode modes[] = {
        {"healthy", healthy}, {"late", late},   {"rotating", rotating}, {"phases", phases},     {"turns", turns},
        {"tiny", tiny},       {"large", large}, {"io", tiny_writes},    {"deadlock", deadlock}, {0},
    };
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer = 1 - rank;
    MPI_Barrier(MPI_COMM_WORLD);
    const int failed = run_mode(modes, argv[1]);
    MPI_Finalize();
    return failed;
}
