/* Heat flows along two rods, a thread for each. One rod is four times as long, so the other thread
 * finishes early: a load imbalance for perfloom to find.
 *
 *     cc -O2 -g -pthread examples/heat.c -o heat && perfloom record -- ./heat
 */
#include <pthread.h>
#include <stdio.h>

enum { SHORT_ROD = 1000, LONG_ROD = 4000, STEPS = 40000 };

struct rod {
    int cells;
    double temperature[LONG_ROD];
};

static void relax(struct rod *rod) {
    double *t = rod->temperature;
    for (int cell = 1; cell < rod->cells - 1; cell++)
        t[cell] = (t[cell - 1] + t[cell + 1]) / 2.0;
}

static void *simulate(void *argument) {
    struct rod *rod = argument;
    for (int cell = 0; cell < rod->cells; cell++)
        rod->temperature[cell] = cell == 0 ? 100.0 : 20.0;
    for (int step = 0; step < STEPS; step++)
        relax(rod);
    return NULL;
}

int main(void) {
    static struct rod short_rod = {.cells = SHORT_ROD}, long_rod = {.cells = LONG_ROD};
    pthread_t other;
    if (pthread_create(&other, NULL, simulate, &long_rod) != 0)
        return 1;
    simulate(&short_rod);
    pthread_join(other, NULL);
    printf("%.1f and %.1f degrees at cell 100\n", short_rod.temperature[100], long_rod.temperature[100]);
    return 0;
}
