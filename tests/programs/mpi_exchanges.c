/* Messages and collectives of known sizes among four ranks, for a tracer to log. */
#include <mpi.h>

enum { RANKS = 4, ROUNDS = 25 };

int main(int argc, char **argv) {
    static double out[1000], in[1000];
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int next = (rank + 1) % RANKS, previous = (rank + RANKS - 1) % RANKS;

    /* In each round, rank r sends 10 * (r + 1) doubles to the next. The receiver names neither source nor tag. */
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request send;
        MPI_Isend(out, 10 * (rank + 1), MPI_DOUBLE, next, round, MPI_COMM_WORLD, &send);
        MPI_Recv(in, 1000, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        MPI_Allreduce(out, in, 6, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }

    /* A non-blocking and a blocking receive have the same source and tag. */
    MPI_Request receive;
    MPI_Irecv(in, 1, MPI_DOUBLE, previous, 99, MPI_COMM_WORLD, &receive);
    MPI_Send(out, 1, MPI_DOUBLE, next, 99, MPI_COMM_WORLD);
    MPI_Send(out, 2, MPI_DOUBLE, next, 99, MPI_COMM_WORLD);
    MPI_Recv(in + 1, 2, MPI_DOUBLE, previous, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);

    /* The halves are ranks 2 and 0, and ranks 3 and 1, in that order. */
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    if (rank >= 2)
        MPI_Send(out, 5, MPI_DOUBLE, 1, 3, half);
    else
        MPI_Recv(in, 5, MPI_DOUBLE, 0, 3, half, MPI_STATUS_IGNORE);
    MPI_Bcast(out, 4, MPI_DOUBLE, 0, half);
    MPI_Finalize();
    return 0;
}
