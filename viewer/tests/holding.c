/* Holds 64 MiB throughout and 32 MiB more for a while, and writes 100 blocks of 4 KiB to the file that it is given. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *volatile mesh, *volatile halo;

__attribute__((noinline)) static void make_mesh(void) { mesh = malloc(64 << 20); }

__attribute__((noinline)) static void make_halo(void) { halo = malloc(32 << 20); }

__attribute__((noinline)) static int save(const char *path) {
    int file = open(path, O_WRONLY | O_CREAT, 0600);
    for (int block = 0; block < 100; block++)
        if (write(file, mesh, 4096) != 4096) return 1;
    return close(file);
}

int main(int count, char **words) {
    make_mesh();
    memset(mesh, 1, 4096);
    usleep(300000);
    make_halo();
    usleep(300000);
    free(halo);
    return count < 2 || save(words[1]);
}
