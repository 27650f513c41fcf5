/* Uses signals and stacks in ways that a sampler's signal could disturb, and prints what it sees. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

static volatile double sink;
static volatile sig_atomic_t handled;

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

__attribute__((noinline)) void burn(double seconds) {
    for (const double until = cpu_seconds() + seconds; cpu_seconds() < until;)
        for (int i = 0; i < 20000; i++) sink = sink * 0.5 + 1;
}

static void count(int number) { handled += number > 0; }
static void count_slowly(int number) { count(number), burn(0.002); }
static void coroutine(void) { burn(0.3); }

/* A stack of exactly this size, above a page that cannot be touched. */
static void *guarded_stack(size_t bytes) {
    char *memory = mmap(NULL, bytes + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, 4096, PROT_NONE);
    return memory + 4096;
}

static void *tell_mask(void *unused) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    printf("blocked in a new thread: %d\n", sigismember(&mask, SIGURG));
    return unused;
}

static void *wait_for_ever(void *set) {
    int number;
    for (;;) sigwait(set, &number);
    return NULL;
}

/* Blocks every signal, works, and asks in each way whether one is waiting. */
static void block_and_look(void) {
    sigset_t all, pending, none;
    const struct timespec moment = {0, 1000};
    sigfillset(&all), sigemptyset(&none);
    sigprocmask(SIG_BLOCK, &all, NULL);
    const int descriptor = signalfd(-1, &all, SFD_NONBLOCK);
    struct signalfd_siginfo info;
    burn(0.3);
    sigpending(&pending);
    printf("pending: %d\n", sigismember(&pending, SIGURG));
    printf("signalfd: %zd\n", read(descriptor, &info, sizeof info));
    printf("ppoll: %d\n", ppoll(NULL, 0, &moment, &none));
    printf("sigtimedwait: %d\n", sigtimedwait(&all, NULL, &moment));
    kill(getpid(), SIGURG);
    burn(0.02);
    printf("a real one: %d\n", sigtimedwait(&all, NULL, &moment));
    printf("then: %d\n", sigtimedwait(&all, NULL, &moment));

    pthread_t thread;
    pthread_create(&thread, NULL, tell_mask, NULL);
    pthread_join(thread, NULL);
    void *result;
    pthread_create(&thread, NULL, wait_for_ever, &all);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("cancelled: %d\n", result == PTHREAD_CANCELED);
}

static void handle_sigurg(void) {
    struct sigaction before;
    sigaction(SIGURG, NULL, &before);
    printf("default at first: %d\n", before.sa_handler == SIG_DFL);
    signal(SIGURG, count);
    burn(0.15);
    raise(SIGURG);
    printf("handled: %d\n", handled);

    sigset_t urgent;
    const struct timespec moment = {0, 1000};
    sigemptyset(&urgent), sigaddset(&urgent, SIGURG);
    sigprocmask(SIG_BLOCK, &urgent, NULL);
    burn(0.02);
    printf("sigtimedwait: %d\n", sigtimedwait(&urgent, NULL, &moment));
    raise(SIGURG);
    printf("handled while blocked: %d\n", handled);
    sigprocmask(SIG_UNBLOCK, &urgent, NULL);
    printf("handled: %d, its own: %d\n", handled, signal(SIGURG, SIG_DFL) == count);
    burn(0.15);
}

static void use_signal_stack(size_t bytes, int raises) {
    stack_t before, own = {.ss_sp = guarded_stack(bytes), .ss_size = bytes};
    sigaltstack(&own, &before);
    printf("none at first: %d\n", before.ss_flags == SS_DISABLE);
    struct sigaction action = {.sa_handler = count_slowly, .sa_flags = SA_ONSTACK}, read_back;
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR1, NULL, &read_back);
    for (int i = 0; i < raises; i++) raise(SIGUSR1);
    burn(0.1);
    own.ss_flags = SS_DISABLE;
    sigaltstack(&own, NULL);
    burn(0.2);
    printf("handled: %d, with SIGURG masked: %d\n", handled, sigismember(&read_back.sa_mask, SIGURG));
}

int main(int argc, char **argv) {
    const char *habit = argc > 1 ? argv[1] : "";
    /* The first call of a function goes through the loader, which needs much stack. */
    burn(0.001);
    if (!strcmp(habit, "block")) block_and_look();
    else if (!strcmp(habit, "handler")) handle_sigurg();
    else if (!strcmp(habit, "small-signal-stack")) use_signal_stack(8192, 100);
    else if (!strcmp(habit, "tiny-signal-stack")) use_signal_stack(2048, 0);
    else if (!strcmp(habit, "coroutine")) {
        ucontext_t outside, inside;
        getcontext(&inside);
        inside.uc_stack = (stack_t){.ss_sp = guarded_stack(2048), .ss_size = 2048};
        inside.uc_link = &outside;
        makecontext(&inside, coroutine, 0);
        swapcontext(&outside, &inside);
    } else return 99;
    return 7;
}
