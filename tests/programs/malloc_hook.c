/* An allocator that stamps every call, while it holds its lock and with no guard against recursion. So it
 * hangs if the stamp library allocates, or waits for a thread that does. */
#include <perfloom.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *block, size_t bytes);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void stamp(size_t bytes) {
    pthread_mutex_lock(&lock);
    perfloom_begin_interned(perfloom_intern(bytes == 77 ? "ours" : "other"));
    perfloom_counter("bytes", bytes);
    if (bytes == 77) perfloom_stamp("allocated", "size=77");
    perfloom_end();
    pthread_mutex_unlock(&lock);
}

void *malloc(size_t bytes) { return stamp(bytes), __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return stamp(count * bytes), __libc_calloc(count, bytes); }
void *realloc(void *block, size_t bytes) { return stamp(bytes), __libc_realloc(block, bytes); }

static void hold(void) { pthread_mutex_lock(&lock); }
static void release(void) { pthread_mutex_unlock(&lock); }

static void *allocate(void *unused) {
    for (int i = 0; i < 5000; i++) {
        void *volatile block = malloc(77);
        free(block);
    }
    return unused;
}

int main(void) {
    alarm(60);
    pthread_atfork(hold, release, release);
    pthread_t thread;
    pthread_create(&thread, NULL, allocate, NULL);
    if (!fork()) exit(allocate(NULL) != NULL);
    allocate(NULL);
    pthread_join(thread, NULL);
    int status;
    wait(&status);
    perfloom_intern("step");
    perfloom_sprof_add("listed", NULL);
    printf("%d %zu\n", status, perfloom_sprof_count());
}
