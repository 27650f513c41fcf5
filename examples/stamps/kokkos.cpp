// A Kokkos program. It knows nothing of perfloom, and `perfloom record` shows its kernels.
#include <Kokkos_Core.hpp>
#include <cstdio>

int main(int argc, char **argv) {
    const Kokkos::ScopeGuard kokkos(argc, argv);
    const Kokkos::View<double *> x("x", 1000), y("y", 1000);
    Kokkos::Profiling::pushRegion("solve");
    Kokkos::parallel_for("fill", 1000, KOKKOS_LAMBDA(int i) { x(i) = i; });
    Kokkos::deep_copy(y, x);
    Kokkos::parallel_scan("prefix", 1000, KOKKOS_LAMBDA(int i, double &sum, bool last) {
        sum += y(i);
        if (last) x(i) = sum;
    });
    double total = 0;
    Kokkos::parallel_reduce("sum", 1000, KOKKOS_LAMBDA(int i, double &sum) { sum += y(i); }, total);
    Kokkos::Profiling::popRegion();
    std::printf("%.0f\n", total);
}
