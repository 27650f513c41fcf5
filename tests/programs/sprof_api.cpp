// Checks SProf.hh from inside, in the working directory. A failed check aborts.
#undef NDEBUG
#include <SProf.hh>
#include <cassert>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <sys/stat.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

static const int64_t before_main = SProf::Add("static");

static std::string text(const std::string &path) {
    std::stringstream all;
    all << std::ifstream(path).rdbuf();
    return all.str();
}

static ino_t inode(const char *path) {
    struct stat file;
    return stat(path, &file) ? 0 : file.st_ino;
}

int main() {
    assert(before_main > 1000000000000000 && SProf::Count() == 1);
    assert(SProf::Delta_RS() == -1 && SProf::Range_RS() == 0 && SProf::Peak_RS() > 0);
    SProf::Clear();
    assert(SProf::Range_RS() == -1 && !SProf::HasTag() && !SProf::Tag());

    assert(SProf::SetTag(7) == 3 && SProf::Tag() == std::string("007"));
    assert(SProf::SetTag(1234, "longprefix%0.3d_") == 15);
    std::thread([] { assert(!SProf::HasTag()); }).join();
    SProf::Add("a", sprof{1700000000000000, 10, 5});
    SProf::UnsetTag();
    SProf::Add("ns::b#1", sprof{1700000000000001, 5000000000, 9}, SProf::Annotation("k", 1, "l", 2, "m", 3).c_str());
    SProf::Add("two\nlines", sprof{1700000000000002, 10, 6});
    const std::string three = "longprefix1234_a:1700000000000000,10,5\n"
                              "ns::b#1:1700000000000001,5000000000,9 # k=1,l=2,m=3\n"
                              "two\\nlines:1700000000000002,10,6\n";
    assert(SProf::Serialize() == three && SProf::Delta_RS() == -3 && SProf::Range_RS() == 1);
    assert(SProf::Desc().find("2023-11-14T22:13:20.000001  k=1") != std::string::npos);

    SProf::Write();
    setenv("SProf__WRITE", "0", 1);
    SProf::Write();
    assert(!inode("SProf.txt"));
    setenv("SProf__WRITE", "1", 1);
    std::ofstream("SProf.txt") << "old\n";
    assert(SProf::Write() && text("SProf.txt") == three);
    const ino_t first = inode("SProf.txt");
    SProf::Add("c");
    assert(SProf::Write() && SProf::Write(true) && text("SProf.txt") == SProf::Serialize() && inode("SProf.txt") == first);

    SProf::SetTag(1, "T%d_");
    assert(SProf::Read() && SProf::Count() == 4 && SProf::Serialize().find(three) == 0);
    SProf::UnsetTag();
    SProf::Clear();
    SProf::Add("appended", sprof{1700000000000003, 1, 1});
    const std::string four = text("SProf.txt");
    assert(SProf::Write(true) && SProf::Write(true) && text("SProf.txt") == four + SProf::Serialize());
    assert(SProf::Write() && text("SProf.txt") == SProf::Serialize());

    setenv("SProf__PATH", "%s%n_%0.5d.txt", 1);
    setenv("SProf__PATH_INDEX", "42", 1);
    assert(SProf::Path() == std::string("%s%n_00042.txt"));
    setenv("SProf__PATH", "out.txt", 1);
    setenv("PMI_RANK", "3", 1);
    assert(SProf::Path() == std::string("out.rank3.txt"));
    unsetenv("PMI_RANK");
    int status = 0;
    if (!fork()) _exit(SProf::Path() != "out.pid" + std::to_string(getpid()) + ".txt");
    assert(wait(&status) > 0 && status == 0);

    setenv("SProf__PATH", "missing/out.txt", 1);
    assert(!SProf::Write() && !SProf::Write() && !SProf::Read() && SProf::Count() == 0);

    setenv("SProf__PATH", "threads.txt", 1);
    std::vector<std::thread> threads;
    for (int t = 0; t < 4; t++)
        threads.emplace_back([t] {
            SProf::SetTag(t, "A%0.3d_");
            for (int i = 0; i < 2000; i++) {
                SProf::Add("x");
                if (i % 100 == 99) SProf::Write();
            }
        });
    for (auto &thread : threads) thread.join();
    assert(SProf::Count() == 8000 && text("threads.txt") == SProf::Serialize());
}
