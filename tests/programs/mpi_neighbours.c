/* Other holders of MPI's names. One macro chooses what is built:
 *   STUB     a library that only pretends to be MPI
 *   STUBBED  a module whose `work` calls that
 *   REAL     a module whose `work` sends 5 to itself; with LARGE, by the forms for large counts if it finds them
 *   ASKER    a module whose `work` says whether its weak reference has found MPI_Init
 *   TOOL     a library that says when it sees MPI_Sendrecv, and passes it on
 *   HOST     a program that loads each of its arguments by itself, as Python does, and then prints what each `work` gives.
 *            Without any, it says whether each way of looking finds MPI.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(STUB) || defined(STUBBED)
int MPI_Init(int *count, char ***words);
int MPI_Sendrecv(long, long, long, long, long, long, long, long, long, long, long, long);
#elif defined(HOST) || defined(ASKER)
int MPI_Init(int *count, char ***words) __attribute__((weak));
#else
#include <mpi.h>
#endif

#ifdef STUB
int MPI_Init(int *count, char ***words) { return count || words; }

int MPI_Sendrecv(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l) {
    return a + b + c + d + e + f + g + h + i + j + k + l;
}
#endif

#ifdef STUBBED
int work(void) {
    if (MPI_Init(NULL, NULL)) return -1;
    volatile int sum = MPI_Sendrecv(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
    return sum;
}
#endif

#ifdef REAL
#ifdef LARGE
#define ARRAYS const MPI_Count *, const MPI_Aint *, MPI_Datatype
__attribute__((weak)) int MPI_Sendrecv_c(const void *, MPI_Count, MPI_Datatype, int, int, void *, MPI_Count,
                                         MPI_Datatype, int, int, MPI_Comm, MPI_Status *);
__attribute__((weak)) int MPI_Alltoallv_c(const void *, ARRAYS, void *, ARRAYS, MPI_Comm);
__attribute__((weak)) int MPI_Ineighbor_alltoallv_c(const void *, ARRAYS, void *, ARRAYS, MPI_Comm, MPI_Request *);
#endif

static void finish(void) { MPI_Finalize(); }

int work(void) {
    int is_running, out = 5, in = 0;
    MPI_Initialized(&is_running);
    if (!is_running) MPI_Init(NULL, NULL), atexit(finish);
#ifdef LARGE
    if (MPI_Sendrecv_c)
        MPI_Sendrecv_c(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!MPI_Alltoallv_c || !MPI_Ineighbor_alltoallv_c) return -1;
    MPI_Count counts[] = {2};
    MPI_Aint from[] = {1}, to[] = {0};
    int three[] = {0, 0, in}, two[] = {0, 0}, last[] = {0, 0}, self = 0;
    MPI_Alltoallv_c(three, counts, from, MPI_INT, two, counts, to, MPI_INT, MPI_COMM_WORLD);
    MPI_Alltoallv_c(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, two, counts, to, MPI_INT, MPI_COMM_WORLD);
    MPI_Comm loop;
    MPI_Request request;
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &self, &out, 1, &self, &out, MPI_INFO_NULL, 0, &loop);
    MPI_Ineighbor_alltoallv_c(two, counts, to, MPI_INT, last, counts, to, MPI_INT, loop, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    in = last[1];
#else
    MPI_Sendrecv(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#endif
    return in;
}
#endif

#ifdef ASKER
int work(void) { return MPI_Init != NULL; }
#endif

#ifdef TOOL
int MPI_Sendrecv(const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag, void *in, int in_count,
                 MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm, MPI_Status *status) {
    fputs("seen\n", stdout);
    return PMPI_Sendrecv(out, out_count, out_type, to, out_tag, in, in_count, in_type, from, in_tag, comm, status);
}
#endif

#ifdef HOST
int main(int count, char **words) {
    if (count == 1) {
        int is_referenced = MPI_Init != NULL;
        void *scopes[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW)};
        for (int at = 0; at < 3; at++) printf("%d", dlsym(scopes[at], "MPI_Init") || !dlerror());
        printf("%d%d\n", !!dlsym(RTLD_DEFAULT, "mpi_init_"), is_referenced);
    }
    void *modules[count];
    for (int at = 1; at < count; at++)
        if (!(modules[at] = dlopen(words[at], RTLD_NOW | RTLD_LOCAL))) return 1;
    for (int at = 1; at < count; at++) printf("%d\n", ((int (*)(void))dlsym(modules[at], "work"))());
    return 0;
}
#endif
