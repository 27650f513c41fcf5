/* The least that a monitor can cost: three open /proc files, read 100 times a second. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    const char *names[] = {"stat", "statm", "io"};
    char text[1024];
    int files[3];
    for (int i = 0; i < 3; i++) {
        snprintf(text, sizeof text, "/proc/%s/%s", argv[argc - 1], names[i]);
        files[i] = open(text, O_RDONLY);
    }
    for (;; usleep(10000))
        for (int i = 0; i < 3; i++)
            if (pread(files[i], text, sizeof text, 0) <= 0) return 0;
}
