/* The caller of realigned.f90, which keeps no frame pointer. */
#include <time.h>

void sweep_(const int *count, double *total);

__attribute__((noipa)) double drive(void) {
    int count = 1024;
    double total = 0;
    while (clock() < CLOCKS_PER_SEC / 3)
        sweep_(&count, &total);
    return total;
}

int main(void) { return drive() < 0; }
