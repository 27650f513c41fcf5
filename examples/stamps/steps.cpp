// Three steps of Newton's method, with scopes, a counter and stamps.
#include <cstdio>
#include <perfloom.h>
#include <string>

int main() {
    const perfloom::Scope solve("solve");
    double estimate = 1.0;
    for (int step = 0; step < 3; step++) {
        PERFLOOM_SCOPE("step");
        estimate = (estimate + 2.0 / estimate) / 2.0;
        perfloom_counter("estimate", estimate);
        perfloom_stamp("step_done", ("step=" + std::to_string(step)).c_str());
    }
    std::printf("%.4f\n", estimate);
}
