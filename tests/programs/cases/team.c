/* team MODE: two OpenMP threads with one known fault, or none. */
#include "work.h"

WORK(row)
WORK(update_shared)
WORK(local_work)
WORK(setup)

static void rows(int count) {
#pragma omp parallel for
    for (int i = 0; i < count; i++) row(1);
}

static void healthy(void) { rows(3000); }

static void triangle(void) {
    for (int step = 0; step < 20; step++) {
#pragma omp parallel for schedule(static)
        for (int i = 0; i < 100; i++) row(i * 0.02);
    }
}

static void critical(void) {
#pragma omp parallel for schedule(static)
    for (int i = 0; i < 1500; i++) {
        local_work(0.1);
#pragma omp critical
        update_shared(1);
    }
}

static void serial(void) {
    setup(1000);
    rows(1500);
}

int main(int argc, char **argv) {
    static const struct mode modes[] = {
        {"healthy", healthy}, {"triangle", triangle}, {"critical", critical}, {"serial", serial}, {0},
    };
    return argc < 2 || run_mode(modes, argv[1]);
}
