/* Two or more ranks that make MPI calls in known numbers and sizes. Each argument is a step:
 *   ring         ten messages of 100 ints to the next rank in each of six ways
 *   collectives  one of each kind on the world, and some on halves of it and between those
 *   neighbours   exchanges on a ring, as a grid and as a graph
 *   threads      two threads on each rank send 2,000 messages each to the next, at the same time
 *   window       one-sided calls
 *   file         MPI-IO
 *   late         rank 0 sleeps 0.5 s before it sends, while rank 1 polls; then the same while it blocks
 *   many=N       N times, the ranks swap a number with a tag of their own, and rank 0 sleeps a little
 *   stuck        every rank prints its pid and receives
 *   fork         a child that ends at once
 */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#define WORLD MPI_COMM_WORLD
#define TEN_TIMES for (int round = 0; round < 10; round++)

static int rank, size, next, previous, out[4096], in[4096];

static void check(int is_right) {
    if (!is_right) MPI_Abort(WORLD, 3);
}

APART static void ring(void) {
    MPI_Request requests[2];
    MPI_Status status;
    MPI_Message message;
    int index, done, indices[2];
    out[0] = rank;
    TEN_TIMES MPI_Sendrecv(out, 100, MPI_INT, next, 1, in, 200, MPI_INT, previous, 1, WORLD, MPI_STATUS_IGNORE);
    TEN_TIMES {
        MPI_Irecv(in, 200, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
        MPI_Isend(out, 100, MPI_INT, next, 100 + round, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        check(in[0] == previous);
    }
    MPI_Recv_init(in, 100, MPI_INT, previous, 3, WORLD, &requests[0]);
    MPI_Send_init(out, 100, MPI_INT, next, 3, WORLD, &requests[1]);
    TEN_TIMES {
        MPI_Startall(2, requests);
        for (int left = 2; left > 0; left--) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    }
    for (index = 0; index < 2; index++) MPI_Request_free(&requests[index]);
    TEN_TIMES {
        MPI_Issend(out, 100, MPI_INT, next, 4, WORLD, &requests[0]);
        MPI_Mprobe(previous, 4, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(in, 100, MPI_INT, &message, &status);
        check(status.MPI_SOURCE == previous && status.MPI_TAG == 4);
        MPI_Waitsome(1, requests, &done, indices, MPI_STATUSES_IGNORE);
    }
    TEN_TIMES MPI_Sendrecv_replace(out, 100, MPI_INT, next, 5, previous, 5, WORLD, &status);
    TEN_TIMES {
        MPI_Send(out, 100, MPI_INT, next, 6, WORLD);
        MPI_Probe(MPI_ANY_SOURCE, 6, WORLD, &status);
        MPI_Recv(in, 200, MPI_INT, MPI_ANY_SOURCE, 6, WORLD, MPI_STATUS_IGNORE);
    }
    /* Neither of these is a message. */
    MPI_Ssend(out, 100, MPI_INT, MPI_PROC_NULL, 7, WORLD);
    MPI_Recv_init(in, 1, MPI_INT, previous, 8, WORLD, &requests[0]);
    MPI_Start(&requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Request_free(&requests[0]);
}

APART static void collectives(void) {
    int counts[64], offsets[64];
    for (int other = 0; other < size; other++) counts[other] = other + 1, offsets[other] = 64 * other;
    MPI_Request request;
    MPI_Comm half, between, copy;
    MPI_Bcast(out, 3, MPI_INT, 1, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, in, 5, MPI_INT, MPI_SUM, WORLD);
    /* What MPI ignores must not be looked at. */
    MPI_Gather(rank ? out : MPI_IN_PLACE, 7, rank ? MPI_INT : MPI_DATATYPE_NULL, in, 7,
               rank ? MPI_DATATYPE_NULL : MPI_INT, 0, WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, 9, MPI_DATATYPE_NULL, in, counts, offsets, MPI_INT, WORLD);
    MPI_Alltoall(out, 2, MPI_INT, in, 2, MPI_INT, WORLD);
    MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_split(WORLD, rank % 2, -rank, &half);
    MPI_Comm_dup(half, &copy);
    MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, 0, copy);
    MPI_Barrier(MPI_COMM_SELF);
    /* The leader of each half is its last rank. */
    int last = size - 1, other_leader = last % 2 == rank % 2 ? last - 1 : last, own;
    MPI_Intercomm_create(half, 0, WORLD, other_leader, 9, &between);
    MPI_Comm_rank(half, &own);
    if (own == 0) MPI_Sendrecv(out, 11, MPI_INT, 0, 0, in, 11, MPI_INT, 0, 0, between, MPI_STATUS_IGNORE);
    MPI_Comm_free(&between);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&half);
}

APART static void neighbours(void) {
    int is_periodic = 1, count = 6, offset = 0, weight = 1;
    MPI_Comm grid, graph;
    MPI_Cart_create(WORLD, 1, &size, &is_periodic, 0, &grid);
    MPI_Neighbor_allgather(out, 5, MPI_INT, in, 5, MPI_INT, grid);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, &weight, 1, &next, &weight, MPI_INFO_NULL, 0, &graph);
    MPI_Neighbor_alltoallv(out, &count, &offset, MPI_INT, in, &count, &offset, MPI_INT, graph);
}

APART static void *exchange(void *tag) {
    for (int round = 0, received; round < 2000; round++) {
        MPI_Request requests[2];
        MPI_Irecv(&received, 1, MPI_INT, previous, *(int *)tag, WORLD, &requests[0]);
        MPI_Isend(&round, 1, MPI_INT, next, *(int *)tag, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        check(received == round);
    }
    return NULL;
}

static void threads(void) {
    pthread_t other;
    int tags[] = {1, 2};
    check(!pthread_create(&other, NULL, exchange, &tags[0]));
    exchange(&tags[1]);
    pthread_join(other, NULL);
}

APART static void window(void) {
    MPI_Win window;
    int *memory;
    MPI_Win_allocate(400, sizeof(int), MPI_INFO_NULL, WORLD, &memory, &window);
    out[0] = rank;
    MPI_Win_fence(0, window);
    MPI_Put(out, 13, MPI_INT, next, 0, 13, MPI_INT, window);
    MPI_Win_fence(0, window);
    check(memory[0] == previous);
    MPI_Win_free(&window);
}

APART static void file(void) {
    MPI_File file;
    MPI_File_open(WORLD, "values", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    TEN_TIMES MPI_File_write_at(file, (round * size + rank) * 8, out, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

APART static void late(void) {
    MPI_Request request;
    MPI_Barrier(WORLD);
    for (int turn = 0; turn < 2 && rank == 0; turn++) usleep(500000), MPI_Send(out, 1, MPI_INT, 1, 0, WORLD);
    if (rank != 1) return;
    long polls = 0;
    double start = MPI_Wtime();
    MPI_Irecv(in, 1, MPI_INT, 0, 0, WORLD, &request);
    for (int done = 0; !done; polls++) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    double middle = MPI_Wtime();
    MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    printf("%ld %f %f\n", polls, middle - start, MPI_Wtime() - middle);
}

APART static void many(int times) {
    for (int time = 0; time < times; time++) {
        if (rank == 0) usleep(200);
        MPI_Sendrecv(out, 1, MPI_INT, next, time % 7, in, 1, MPI_INT, previous, time % 7, WORLD, MPI_STATUS_IGNORE);
    }
}

APART static void stuck(void) {
    printf("%d\n", getpid());
    fflush(stdout);
    MPI_Recv(in, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    exit(1);
}

int main(int count, char **words) {
    int level;
    if (count > 1 && !strcmp(words[1], "threads")) MPI_Init_thread(&count, &words, MPI_THREAD_MULTIPLE, &level);
    else MPI_Init(&count, &words);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int at = 1; at < count; at++) {
        if (!strcmp(words[at], "ring")) ring();
        else if (!strcmp(words[at], "collectives")) collectives();
        else if (!strcmp(words[at], "neighbours")) neighbours();
        else if (!strcmp(words[at], "threads")) threads();
        else if (!strcmp(words[at], "window")) window();
        else if (!strcmp(words[at], "file")) file();
        else if (!strcmp(words[at], "late")) late();
        else if (!strncmp(words[at], "many=", 5)) many(atoi(words[at] + 5));
        else if (!strcmp(words[at], "stuck")) stuck();
        else if (!strcmp(words[at], "fork")) fork() ? (void)wait(NULL) : _exit(0);
        else return 2;
    }
    return MPI_Finalize();
}
