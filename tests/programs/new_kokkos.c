/* Treats a tool as Kokkos does from 3.7 on, as far as its variables and its fences go. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
    const char *old = getenv("KOKKOS_PROFILE_LIBRARY"), *new = getenv("KOKKOS_TOOLS_LIBS");
    if (old && new && strcmp(old, new)) abort();
    if (old) puts("deprecated");
    void *tool = old || new ? dlopen(new ? new : old, RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!tool) return puts("no tool"), 0;

    struct { bool fences, padding[255]; } settings = {.fences = true};
    void (*request)(uint32_t, void *) = (void (*)(uint32_t, void *))dlsym(tool, "kokkosp_request_tool_settings");
    if (request) request(1, &settings);
    printf("fences: %d\n", settings.fences);
    uint64_t id = 0;
    ((void (*)(const char *, uint32_t, uint64_t *))dlsym(tool, "kokkosp_begin_parallel_for"))("fill", 0, &id);
    ((void (*)(uint64_t))dlsym(tool, "kokkosp_end_parallel_for"))(id);
}
