/* Preloaded, it kills its process at the first write to a given offset, as running out of memory might. */
#include <signal.h>
#include <sys/types.h>

ssize_t pwrite64(int file, const void *bytes, size_t count, off_t offset) {
    (void)file, (void)bytes, (void)count, (void)offset;
    return raise(SIGKILL);
}
