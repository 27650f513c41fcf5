// Writes a file through a C++ stream, and reads it back.
#include <fstream>

int main() {
    {
        std::ofstream out("cpp.dat");
        for (int line = 0; line < 20000; line++) out << line / 7.0 << '\n';
    }
    std::ifstream in("cpp.dat");
    int lines = 0;
    for (double value; in >> value;) lines++;
    return lines != 20000;
}
