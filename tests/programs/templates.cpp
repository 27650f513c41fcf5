// A function template that returns a type of the standard library, and holds 64 MiB.
#include <vector>

template <class T> __attribute__((noinline)) std::vector<T> make_grid(int cells) {
    return std::vector<T>(cells, 1);
}

int main() {
    return make_grid<double>(8 << 20).back() != 1;
}
