/* Its debug information says that its loop is in notes.txt, as any program's can. */
int main(void) {
    volatile double x = 1;
#line 1 "notes.txt"
    for (long i = 0; i < 200000000; i++)
        x = x * 1.0000001 + 1e-9;
}
