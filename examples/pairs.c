/* The potential energy of a set of particles, summed over all pairs, with MPI. docs/tutorial.md finds its fault.
 *
 *     mpicc -O2 -g examples/pairs.c -o pairs -lm
 *     mpirun -n 2 ./pairs            with the fault
 *     mpirun -n 2 ./pairs --fixed    without it
 */
#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { PARTICLES = 8000, STEPS = 24 };

static double position[PARTICLES];

/* A pair is counted once, at its first particle. So early particles have more partners than late ones. */
static double energy_of(int i) {
    double energy = 0;
    for (int j = i + 1; j < PARTICLES; j++)
        energy += 1 / sqrt(1 + pow(position[i] - position[j], 2));
    return energy;
}

/* The fault: each rank takes a block of neighbours, so the first rank gets far more pairs than the last. */
static double sum_block(int rank, int ranks) {
    double energy = 0;
    for (int i = rank * PARTICLES / ranks; i < (rank + 1) * PARTICLES / ranks; i++)
        energy += energy_of(i);
    return energy;
}

/* The fix: the ranks take particles in turn, so each gets early and late ones alike. */
static double sum_in_turn(int rank, int ranks) {
    double energy = 0;
    for (int i = rank; i < PARTICLES; i += ranks)
        energy += energy_of(i);
    return energy;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    bool is_fixed = argc > 1 && strcmp(argv[1], "--fixed") == 0;

    double total = 0;
    for (int step = 1; step <= STEPS; step++) {
        for (int i = 0; i < PARTICLES; i++)
            position[i] = 0.1 * step * i;
        double own = is_fixed ? sum_in_turn(rank, ranks) : sum_block(rank, ranks);
        MPI_Allreduce(&own, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("The final energy is %.2f\n", total);
    MPI_Finalize();
    return 0;
}
