/* Three steps of Newton's method, with spans, a counter and stamps. */
#include <perfloom.h>
#include <stdio.h>

int main(void) {
    perfloom_begin("solve");
    const perfloom_name step_name = perfloom_intern("step");
    double estimate = 1.0;
    for (int step = 0; step < 3; step++) {
        perfloom_begin_interned(step_name);
        estimate = (estimate + 2.0 / estimate) / 2.0;
        perfloom_counter("estimate", estimate);
        char meta[32];
        snprintf(meta, sizeof meta, "step=%d", step);
        perfloom_stamp("step_done", meta);
        perfloom_end();
    }
    perfloom_end();
    printf("%.4f\n", estimate);
    return 0;
}
