/* Twelve processes whose threads stay where they are: all but one wait for a lock, and that one spins. It prints its pid
   once they are there. When its input ends it exits, with 0 only if no signal or stop has disturbed its own wait. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define APART __attribute__((noipa))
enum { CHILDREN = 11 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int *arrived;

APART static void wait_for_lock(void) {
    pthread_mutex_lock(&lock);
    ++*arrived;
    pthread_mutex_lock(&lock);
    _exit(1);
}

APART static void spin_forever(void) {
    for (++*arrived;;) {}
}

/* The kernel does not restart this call after a stop. */
APART static int wait_for_input(void) {
    struct epoll_event event = {.events = EPOLLIN};
    const int poller = epoll_create1(0);
    return epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event) || epoll_wait(poller, &event, 1, -1) != 1;
}

int main(void) {
    arrived = mmap(NULL, sizeof *arrived, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    /* Where Yama lets only ancestors look into a process, this lets the test do so. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (int child = 0; child < CHILDREN; child++)
        if (!fork()) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
            child == 7 ? spin_forever() : wait_for_lock();
        }
    while (*arrived < CHILDREN) usleep(1000);
    printf("%d\n", getpid());
    fflush(stdout);
    return wait_for_input();
}
