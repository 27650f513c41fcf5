/* A kernel in the manner of OpenBLAS's: it has no unwind table, keeps the old stack pointer in rbx, aligns a
 * buffer of its own, and counts in rbp. Its caller needs the rbp that it saved. It touches each page of the
 * buffer, since a sample's copy of the stack ends at the first untouched one. */
#include <time.h>

void kernel(volatile char *unused);
__asm__(".text\n"
        ".type kernel, @function\n"
        "kernel: sub $96, %rsp; mov %rbx, (%rsp); mov %rbp, 8(%rsp)\n"
        "mov %rsp, %rbx; sub $0x2080, %rsp; and $-4096, %rsp\n"
        "movq $0, (%rsp); movq $0, 4096(%rsp); movq $0, 8192(%rsp)\n"
        "mov $5000000, %rbp\n"
        "1: dec %rbp; jnz 1b\n"
        "mov %rbx, %rsp; mov (%rsp), %rbx; mov 8(%rsp), %rbp; add $96, %rsp; ret\n"
        ".size kernel, . - kernel\n");

__attribute__((noipa)) int drive(int size) {
    volatile char variable[size];
    variable[0] = 0;
    while (clock() < CLOCKS_PER_SEC / 4)
        kernel(variable);
    return variable[0];
}

int main(void) { return drive(100) != 0; }
