/* Other holders of MPI's names. One macro chooses what is built:
 *   STUB     a library that only pretends to be MPI
 *   STUBBED  a module whose `work` calls that
 *   REAL     a module whose `work` sends 5 to itself; with LARGE, by the form for large counts if it finds that
 *   TOOL     a library that says when it sees MPI_Sendrecv, and passes it on
 *   HOST     a program that loads each of its arguments by itself, as Python does, and then prints what each `work` gives.
 *            Without any, it says whether the process has MPI.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(STUB) || defined(STUBBED)
int MPI_Init(int *count, char ***words);
int MPI_Sendrecv(long, long, long, long, long, long, long, long, long, long, long, long);
#elif !defined(HOST)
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
static void finish(void) { MPI_Finalize(); }

int work(void) {
    int is_running, out = 5, in = 0;
    MPI_Initialized(&is_running);
    if (!is_running) MPI_Init(NULL, NULL), atexit(finish);
#ifdef LARGE
    int (*large)(void *, MPI_Count, MPI_Datatype, int, int, void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm,
                 MPI_Status *) = dlsym(RTLD_DEFAULT, "MPI_Sendrecv_c");
    if (large) large(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    int (*each)(void *, MPI_Count *, MPI_Aint *, MPI_Datatype, void *, MPI_Count *, MPI_Aint *, MPI_Datatype,
                MPI_Comm) = dlsym(RTLD_DEFAULT, "MPI_Alltoallv_c");
    MPI_Count counts[] = {2};
    MPI_Aint from[] = {1}, to[] = {0};
    int three[] = {0, 0, in}, two[] = {0, 0};
    if (each) each(three, counts, from, MPI_INT, two, counts, to, MPI_INT, MPI_COMM_WORLD);
    if (each) each(MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, two, counts, to, MPI_INT, MPI_COMM_WORLD);
    in = two[1];
#else
    MPI_Sendrecv(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#endif
    return in;
}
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
    if (count == 1) puts(dlsym(RTLD_DEFAULT, "MPI_Init") ? "MPI" : "no MPI");
    void *modules[count];
    for (int at = 1; at < count; at++)
        if (!(modules[at] = dlopen(words[at], RTLD_NOW | RTLD_LOCAL))) return 1;
    for (int at = 1; at < count; at++) printf("%d\n", ((int (*)(void))dlsym(modules[at], "work"))());
    return 0;
}
#endif
