/* Takes the given number of steps, each with three spans, and now and then a counter and a stamp. */
#include <perfloom.h>
#include <stdlib.h>

static volatile double sink;

static void phase(const char *name, long work) {
    perfloom_begin(name);
    for (long i = 0; i < work; i++) sink = sink * 0.5 + 1;
    perfloom_end();
}

int main(int count, char **arguments) {
    const long steps = count > 1 ? atol(arguments[1]) : 1;
    for (long step = 0; step < steps; step++) {
        perfloom_begin("step");
        phase("assemble", 100 + step % 50);
        phase("solve", 300);
        perfloom_end();
        if (step % 100 == 0) perfloom_counter("step", step);
        if (step % 1000 == 0) perfloom_stamp("checkpoint", "");
    }
    return 0;
}
