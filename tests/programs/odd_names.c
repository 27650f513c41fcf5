/* Three steps, each with a span, a stamp and a counter whose name is hard to quote. */
#include <perfloom.h>

static const char odd[] = "=1+1'); DROP TABLE spans; -- \"a\",\\\n\t\x1b[2J\xff";

int main(void) {
    for (int step = 1; step <= 3; step++) {
        perfloom_begin("step");
        perfloom_begin(odd);
        perfloom_stamp(odd, odd);
        perfloom_counter(odd, step);
        perfloom_end();
        perfloom_end();
    }
    return 0;
}
