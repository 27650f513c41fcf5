/* A library with OpenMP. Its result is 3 only if its region and its other calls all go to one runtime. */
#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_int numbers;

/* Optimised, this jumps to the runtime and leaves no return address. */
__attribute__((noinline)) static void meet(void) {
#pragma omp barrier
}

int plugin(void) {
    int seen = 0;
    numbers = 0;
#pragma omp parallel num_threads(2)
    {
        numbers += 1 + omp_get_thread_num();
        meet();
#pragma omp critical
        seen += numbers;
        meet();
    }
    return seen / 2;
}

#ifdef AT_LOAD
/* The loader's lock is held meanwhile. */
__attribute__((constructor)) static void at_load(void) {
    if (plugin() != 3) abort();
}
#endif
