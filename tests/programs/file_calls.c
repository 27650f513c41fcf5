/* file_calls MODE: calls on files in the working directory, whose numbers the tests know from this source. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

#define APART __attribute__((noinline, noipa)) static
#define CHECK(condition) ((condition) ? (void)0 : (void)(fprintf(stderr, "line %d failed\n", __LINE__), exit(1)))

static char block[1 << 20];

static int create(const char *name) { return open(name, O_RDWR | O_CREAT | O_TRUNC, 0640); }

APART void put(int file, size_t size) { CHECK(write(file, block, size) == (ssize_t)size); }

static void posix(void) {
    struct iovec pieces[] = {{block, 10}, {block, 20}};
    struct stat status;
    const int file = create("posix.dat"), copy = create("copy.dat");
    for (int round = 0; round < 100; round++) put(file, 8);
    put(file, sizeof block);
    CHECK(pwrite(file, block, 5000, 0) == 5000 && writev(file, pieces, 2) == 30 && !fsync(file) && !fdatasync(file));
    CHECK(!fstat(file, &status) && (status.st_mode & 0700) == 0600 && !(status.st_mode & 0137));
    const int again = openat(open(".", O_RDONLY), "posix.dat", O_RDONLY);
    /* The size is unknown to the compiler, so a fortified build calls __read_chk. */
    for (volatile size_t size = 70000; read(again, block, size) > 0;) {}
    CHECK(pread(again, block, 100, 0) == 100 && preadv(again, pieces, 2, 0) == 30 && !close(again));
    CHECK(sendfile(copy, file, &(off_t){0}, 3000) == 3000);
}

static void streams(void) {
    FILE *text = fopen("text.dat", "w"), *wide = fopen("wide.dat", "w");
    for (int line = 0; line < 20000; line++) {
        fprintf(text, "%d %f", line, line / 7.0);
        putc_unlocked('\n', text);
    }
    CHECK(fwrite(block, 1, 100000, text) == 100000 && !fclose(text) && fwprintf(wide, L"%d", 12345) == 5);
    text = fopen("text.dat", "r");
    while (fgets(block, 100, text)) {}
    /* These two streams are flushed only by exit. */
    CHECK(freopen("stdout.dat", "w", stdout) && printf("%9000d", 1) == 9000);
}

/* The C library does not see this. */
static void close_unseen(int file) {
#ifdef __x86_64__
    long result = SYS_close;
    __asm__ volatile("syscall" : "+a"(result) : "D"((long)file) : "rcx", "r11", "memory");
#else
    syscall(SYS_close, file);
#endif
}

static void wait_until_asleep(int pid) {
    char path[32], state = 0;
    sprintf(path, "/proc/%d/stat", pid);
    for (FILE *status; state != 'S'; fclose(status))
        CHECK((status = fopen(path, "r")) && fscanf(status, "%*d %*s %c", &state) == 1);
}

/* Each file gets as many bytes as its name says. Pipes get 111 in all, and sockets 7. */
static void descriptors(void) {
    int ends[2], file = create("30.dat");
    put(dup(file), 10);
    put(fcntl(file, F_DUPFD, 500), 10);
    put(dup2(file, 600), 10);
    put(dup2(create("5.dat"), 600), 5);

    CHECK(!syscall(SYS_close, file) && !pipe(ends) && ends[0] == file);
    put(ends[1], 100);
    CHECK(read(file, block, 100) == 100);

    file = create("2.dat");
    put(file, 1);
    if (!vfork()) {
        dup2(ends[1], file);
        _exit(write(file, block, 10) != 10);
    }
    CHECK(wait(NULL) > 0 && read(ends[0], block, 10) == 10);
    put(file, 1);

    close_unseen(file);
    CHECK(!pipe(ends) && ends[0] == file);
    if (!fork()) wait_until_asleep(getppid()), usleep(50000), put(ends[1], 1), _exit(0);
    CHECK(read(file, block, 1) == 1 && wait(NULL) > 0);

    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends) && send(ends[0], block, 7, 0) == 7 && read(ends[1], block, 7) == 7);
    const int master = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(master >= 0 && !unlockpt(master));
    put(master, 3);
    put(open("/dev/null", O_WRONLY), 4);
    CHECK(!mkdir("below", 0700) && !chdir("below"));
    put(create("../below/./6.dat"), 6);
}

static void many(void) {
    char name[32];
    CHECK(!mkdir("many", 0700));
    for (int number = 0; number <= 3000; number++) {
        sprintf(name, number < 3000 ? "many/%d" : "many/large", number);
        const int file = create(name);
        for (int piece = 0; piece < (number < 3000 ? 1 : 20); piece++) put(file, number < 3000 ? 10 : sizeof block);
        close(file);
    }
}

static void killed(void) {
    const int file = create("killed.dat");
    for (int round = 0; round < 1234; round++) put(file, 3);
    raise(SIGKILL);
}

static int alarm_file;
static volatile int alarms;

static void on_alarm(int number) {
    const int error = errno, other = open("handler.dat", O_RDONLY);
    alarms += write(alarm_file, &number, 1) == 1 && !close(other);
    errno = error;
}

static void clean_up(void *flag) { *(int *)flag = 1; }

static void *read_for_ever(void *flag) {
    int ends[2];
    pthread_cleanup_push(clean_up, flag);
    CHECK(!pipe(ends) && read(ends[0], block, 1) == 2);
    pthread_cleanup_pop(0);
    return NULL;
}

static void *append(void *file) {
    for (int round = 0; round < 20000; round++) put(*(int *)file, 2);
    return NULL;
}

static void threads(void) {
    pthread_t all[4];
    int file = open("threads.dat", O_WRONLY | O_CREAT | O_APPEND, 0600);
    for (int at = 0; at < 4; at++) CHECK(!pthread_create(all + at, NULL, append, &file));
    for (int at = 0; at < 4; at++) pthread_join(all[at], NULL);
}

/* What the job could notice of the probe. It prints how often its handler wrote. */
static void habits(void) {
    pthread_t thread;
    void *result;
    int is_clean = 0, file = create("synced.dat");
    CHECK(!dlopen("absent.so", RTLD_NOW) && !fsync(file) && dlerror());
    errno = EDOM;
    CHECK(write(fcntl(file, F_DUPFD, 0), block, 0) == 0 && create("errno.dat") >= 0 && errno == EDOM);
    CHECK(open("absent/file", O_RDONLY) < 0 && errno == ENOENT && write(999, block, 1) < 0 && errno == EBADF);
    const char *volatile wild = (char *)8;
    CHECK(open(wild, O_RDONLY) < 0 && errno == EFAULT && access(wild, -1) < 0 && errno == EINVAL);

    CHECK(!pthread_create(&thread, NULL, read_for_ever, &is_clean) && !usleep(20000) && !pthread_cancel(thread));
    CHECK(!pthread_join(thread, &result) && result == PTHREAD_CANCELED && is_clean);

    alarm_file = create("handler.dat");
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    while (alarms < 300) close(open("errno.dat", O_RDONLY));
    signal(SIGALRM, SIG_IGN);
    printf("%d\n", alarms);
}

APART void write_often(int file) {
    for (int round = 0; round < 600000; round++) CHECK(pwrite(file, block, 8, 0) == 8);
}

APART void write_seldom(int file) {
    for (int round = 0; round < 200000; round++) CHECK(pwrite(file, block, 8, 0) == 8);
}

static void lines(void) {
    const int file = create("lines.dat");
    write_often(file);
    write_seldom(file);
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"posix", posix}, {"streams", streams}, {"descriptors", descriptors}, {"many", many},
                 {"killed", killed}, {"habits", habits}, {"lines", lines}, {"threads", threads}};
    for (int word = 1; word < argc; word++)
        for (size_t at = 0; at < sizeof modes / sizeof *modes; at++)
            if (!strcmp(argv[word], modes[at].name)) modes[at].run();
    return 0;
}
