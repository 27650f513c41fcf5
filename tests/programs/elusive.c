/* A job whose time is hard to sample. Times are CPU time, by the thread's own clock.
 *
 * Each argument is a step:
 *   compute=S    S seconds of arithmetic
 *   fetch=S      S seconds in the kernel, reading random bytes
 *   touch=S      S seconds in page faults
 *   turns=N      N turns of 3 ms in `compute` and one long system call; prints the share of `compute`
 *   threads=N    N threads, one after another, that each `burn` for 2 ms
 *   procs=N      N programs, one after another, that each `burn` for 2 ms
 *   starts=N     N programs, one after another, that each print the CPU time that they took to reach `main`
 *   burn=S       S seconds of arithmetic, under another name
 *   repin        move to a CPU that the job was not allowed, if there is one
 *   load=PATH    load that library, call its `work`, and unload it
 *   doze=S       sleep S seconds
 *   ready        print the pid, and wait for the end of standard input
 *   start        give up set-uid rights, and run the rest as a program
 *   handle       catch SIGSEGV as language runtimes do: say so, and raise it again
 *   crash=HOW    end by `null`, `abort`, `overflow`, or by `null` in a `thread`
 *
 * With -DWORK=NAME -DSECONDS=S, it is a library whose `work` spends S seconds in NAME.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#define FOR_SECONDS(seconds) for (double end = used() + (seconds); used() < end;)
#define ARITHMETIC(seconds) FOR_SECONDS(seconds) for (int i = 0; i < 10000; i++) sink = sink * 0.999 + 1

static volatile double sink;

static double used(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

#ifdef WORK
APART void WORK(void) { ARITHMETIC(SECONDS); }

void work(void) {
    WORK();
    sink = 0;
}
#else
APART static void compute(double seconds) { ARITHMETIC(seconds); }

APART static void burn(double seconds) { ARITHMETIC(seconds); }

APART static void fetch(double seconds) {
    static char bytes[1 << 20];
    int file = open("/dev/urandom", O_RDONLY);
    FOR_SECONDS(seconds) if (read(file, bytes, sizeof bytes) < 0) exit(1);
    close(file);
}

APART static void touch(double seconds) {
    size_t size = 4 << 20;
    FOR_SECONDS(seconds) {
        volatile char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (size_t at = 0; at < size; at += 4096) memory[at] = 1;
        munmap((void *)memory, size);
    }
}

APART static void take_turns(int turns) {
    static char bytes[4 << 20];
    int file = open("/dev/urandom", O_RDONLY);
    double computed = 0;
    for (int turn = 0; turn < turns; turn++) {
        double start = used();
        compute(0.003);
        computed += used() - start;
        if (read(file, bytes, sizeof bytes) < 0) exit(1);
    }
    printf("%f\n", computed / used());
}

APART static void doze(double seconds) {
    usleep(seconds * 1e6);
    sink = 0;
}

APART static void *burn_briefly(void *result) {
    burn(0.002);
    return result;
}

static void in_thread(void *(*body)(void *)) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, NULL) || pthread_join(thread, NULL)) exit(1);
}

static void in_program(char *program, char *step) {
    if (fork() == 0) _exit(execl(program, program, step, NULL));
    wait(NULL);
}

static void repin(void) {
    cpu_set_t before, after;
    sched_getaffinity(0, sizeof before, &before);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        CPU_ZERO(&after);
        CPU_SET(cpu, &after);
        if (!CPU_ISSET(cpu, &before) && sched_setaffinity(0, sizeof after, &after) == 0) return;
    }
}

static void load(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    if (!library) exit(1);
    printf("%p\n", dlsym(library, "work"));
    ((void (*)(void))dlsym(library, "work"))();
    dlclose(library);
}

APART static void *write_through(void *pointer) {
    *(volatile int *)pointer = 1;
    return NULL;
}

APART static int descend(int depth) {
    volatile char room[4096];
    room[0] = depth;
    return depth < 0 ? 0 : descend(depth + 1) + room[0];
}

APART static void crash(const char *how) {
    if (!strcmp(how, "null")) write_through(NULL);
    if (!strcmp(how, "thread")) in_thread(write_through);
    if (!strcmp(how, "overflow")) descend(0);
    abort();
}

static void handle(int number) {
    if (write(STDOUT_FILENO, "handled\n", 8) < 0) _exit(1);
    signal(number, SIG_DFL);
    raise(number);
}

int main(int count, char **words) {
    for (int at = 1; at < count; at++) {
        char *step = strdup(words[at]), *value = step;
        strsep(&value, "=");
        double number = value ? atof(value) : 0;
        if (!strcmp(step, "compute")) compute(number);
        else if (!strcmp(step, "burn")) burn(number);
        else if (!strcmp(step, "fetch")) fetch(number);
        else if (!strcmp(step, "touch")) touch(number);
        else if (!strcmp(step, "turns")) take_turns(number);
        else if (!strcmp(step, "doze")) doze(number);
        else if (!strcmp(step, "repin")) repin();
        else if (!strcmp(step, "load")) load(value);
        else if (!strcmp(step, "crash")) crash(value);
        else if (!strcmp(step, "handle")) signal(SIGSEGV, handle);
        else if (!strcmp(step, "threads")) while (number-- > 0) in_thread(burn_briefly);
        else if (!strcmp(step, "procs")) while (number-- > 0) in_program(words[0], "burn=0.002");
        else if (!strcmp(step, "starts")) while (number-- > 0) in_program(words[0], "used");
        else if (!strcmp(step, "used")) printf("%f\n", used());
        else if (!strcmp(step, "start")) return setuid(getuid()) || execv(words[at + 1], words + at + 1);
        else if (!strcmp(step, "ready")) {
            printf("%d\n", getpid());
            fflush(stdout);
            while (getchar() != EOF) {}
        } else return 2;
    }
    return 0;
}
#endif
