/* A library that burns 0.1 s, and then calls back into the program, which burns 0.3 s. */
#include <time.h>

#define BURN_UNTIL(tenths)                                                                                   \
    while (clock() < tenths * CLOCKS_PER_SEC / 10)                                                           \
        for (volatile int i = 0; i < 500000; i++) {                                                          \
        }

#ifdef LIBRARY
int visit(int (*callback)(void)) {
    BURN_UNTIL(1)
    return !callback();
}
#else
int visit(int (*callback)(void));

static int callback(void) {
    BURN_UNTIL(4)
    return 0;
}

int main(void) { return !visit(callback); }
#endif
