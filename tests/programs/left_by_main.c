/* The main thread leaves. The other says when it has, then burns and sleeps in turns until it is ended. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((noinline)) void burn(void) {
    for (volatile int i = 0; i < 10000000; i++) {
    }
}

void *worker(void *main_thread) {
    pthread_join((pthread_t)main_thread, NULL);
    puts("ready");
    fflush(stdout);
    while (!usleep(20000))
        burn();
    return NULL;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, worker, (void *)pthread_self());
    pthread_exit(NULL);
}
