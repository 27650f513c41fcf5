/* A program without OpenMP that takes steps: now:PATH, lazy:PATH and global:PATH load a library, call:N prints
   the result of the Nth, close:N unloads it, and probe uses GCC's runtime if that seems to be there.
   A PATH may be the name of a variable that holds it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void body(void *data) { puts(data); }

static void probe(void) {
    void (*parallel)(void (*)(void *), void *, unsigned, unsigned) = dlsym(RTLD_DEFAULT, "GOMP_parallel");
    parallel ? parallel(body, "ran", 1, 0) : body("ran");
}

int main(int argc, char **argv) {
    void *libraries[16];
    int count = 0;
    for (int at = 1; at < argc; at++) {
        const char *verb = strtok(argv[at], ":"), *object = strtok(NULL, "");
        if (!strcmp(verb, "probe")) {
            probe();
        } else if (!strcmp(verb, "call")) {
            int (*plugin)(void) = dlsym(libraries[atoi(object)], "plugin");
            printf("%d\n", plugin());
        } else if (!strcmp(verb, "close")) {
            dlclose(libraries[atoi(object)]);
        } else {
            const int flags = !strcmp(verb, "lazy") ? RTLD_LAZY : !strcmp(verb, "now") ? RTLD_NOW : RTLD_NOW | RTLD_GLOBAL;
            if (getenv(object)) object = getenv(object);
            if (!(libraries[count++] = dlopen(object, flags))) return fprintf(stderr, "%s\n", dlerror()), 1;
        }
    }
    return 0;
}
