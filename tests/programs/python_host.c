/* A program with Python in it: python_host CODE. With -DLIBRARY it loads that only after some work of its own. */
#include <dlfcn.h>
#include <time.h>

void Py_Initialize(void);
int PyRun_SimpleString(const char *code);

__attribute__((noinline)) void host_work(void) {
    while (clock() < CLOCKS_PER_SEC / 5)
        for (volatile int round = 0; round < 100000; round++) {}
}

__attribute__((noinline)) int host_script(const char *code) {
#ifdef LIBRARY
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);
    ((void (*)(void))dlsym(library, "Py_Initialize"))();
    return ((int (*)(const char *))dlsym(library, "PyRun_SimpleString"))(code) != 0;
#else
    Py_Initialize();
    return PyRun_SimpleString(code) != 0;
#endif
}

int main(int count, char **arguments) {
    host_work();
    return count != 2 || host_script(arguments[1]);
}

#ifdef UNKNOWN_PYTHON
/* An interpreter of no known version, which only works. */
const char *Py_GetVersion(void) { return "3.99"; }
void Py_Initialize(void) {}
int PyRun_SimpleString(const char *code) { return code == 0; }
#endif
