/* Burns and sleeps inside the handler of a crash. The argument says how it gets there:
 *   plain      the first instruction of `crash` faults
 *   altstack   likewise, and the handler has a stack of its own
 *   restorer   likewise, and the handler returns to code without unwind tables, as with musl
 *   null       `jump` calls a null pointer */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))

/* `neighbour` ends where `crash` starts, and has another rule. So an unwinder goes wrong if it takes the
 * address of the fault for a return address, and looks before it. */
void crash(void), restorer(void);
__asm__(".text\n"
        ".type neighbour, @function\n"
        "neighbour: .cfi_startproc; sub $40, %rsp; .cfi_def_cfa_offset 48; hlt; .cfi_endproc\n"
        ".size neighbour, . - neighbour\n"
        ".type crash, @function\n"
        "crash: .cfi_startproc; movq $0, 0; ret; .cfi_endproc\n"
        ".size crash, . - crash\n"
        "nop\n"
        ".type restorer, @function\n"
        "restorer: mov $15, %rax; syscall\n"
        ".size restorer, . - restorer\n");

APART void burn(void) {
    while (clock() < CLOCKS_PER_SEC / 5)
        for (volatile int i = 0; i < 1000000; i++) {
        }
}

APART void handler(int number) {
    burn();
    usleep(500000);
    _exit(number != SIGSEGV);
}

APART int jump(void (*target)(void)) {
    target();
    return 1;
}

int main(int count, char **words) {
    const char *mode = words[count - 1];
    struct sigaction action = {.sa_handler = handler};
    if (!strcmp(mode, "altstack")) {
        sigaltstack(&(stack_t){.ss_sp = malloc(1 << 18), .ss_size = 1 << 18}, NULL);
        action.sa_flags = SA_ONSTACK;
    }
    sigaction(SIGSEGV, &action, NULL);
    if (!strcmp(mode, "restorer")) {
        const long has_restorer = 0x04000000;
        long kernels_action[4] = {(long)handler, has_restorer, (long)restorer, 0};
        syscall(SYS_rt_sigaction, SIGSEGV, kernels_action, NULL, 8);
    }
    return 1 + jump(strcmp(mode, "null") ? crash : NULL);
}
