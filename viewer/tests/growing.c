/* Goes on to its next phase for each line of its input, and ends with that. It prints a line after each phase. */
#include <perfloom.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

static volatile double sum;

#define GRIND(name)                                                   \
    __attribute__((noinline)) static void name(void) {                \
        perfloom_begin(#name);                                        \
        for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;) \
            for (int step = 0; step < 200000; step++) sum += step;    \
        perfloom_end();                                               \
    }

/* The later function comes first by its name and by its address, so it shifts the ids of the others. */
GRIND(added_later)
GRIND(main_at_first)
GRIND(on_second_thread)

static void *second_thread(void *unused) {
    on_second_thread();
    return unused;
}

int main(void) {
    pthread_t thread;
    main_at_first();
    pthread_create(&thread, NULL, second_thread, NULL);
    pthread_join(thread, NULL);
    char line[8];
    while (puts("done"), fflush(stdout), fgets(line, sizeof line, stdin)) added_later();
    return 0;
}
