/* Preloaded, it pretends that the host has FAKE_CPUS CPUs, of which we may use the first FAKE_OWN. Events on
 * any of them go to the CPU that we run on. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

long syscall(long number, ...) {
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++) words[i] = va_arg(arguments, long);
    va_end(arguments);

    const int all = atoi(getenv("FAKE_CPUS")), own = atoi(getenv("FAKE_OWN"));
    if (number == SYS_sched_getaffinity) {
        unsigned char *mask = (void *)words[2];
        const int bytes = (all + 63) / 64 * 8;
        memset(mask, 0, bytes);
        for (int cpu = 0; cpu < own; cpu++) mask[cpu / 8] |= 1 << cpu % 8;
        return bytes;
    }
    if (number == SYS_perf_event_open && (int)words[2] >= 0) {
        static int real_cpu = -1;
        if ((int)words[2] >= all) return errno = EINVAL, -1;
        if (real_cpu < 0) real_cpu = sched_getcpu();
        words[2] = real_cpu;
    }
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
