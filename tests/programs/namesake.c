/* It is copied to several files. With ENTRY, it has a static `setup` that burns tenths of a second, inlined or not as HOW says. */
#include <stdlib.h>
#include <time.h>

#ifdef ENTRY
static __attribute__((HOW)) inline void setup(int tenths) {
    for (clock_t end = clock() + tenths * CLOCKS_PER_SEC / 10; tenths && clock() < end;)
        for (volatile int i = 0; i < 500000; i++) {
        }
}

void ENTRY(int tenths) {
    if (tenths)
        setup(tenths);
}
#else
void mesh(int tenths), grid(int tenths);

int main(int count, char **words) {
    mesh(atoi(words[count - 2]));
    grid(atoi(words[count - 1]));
}
#endif
