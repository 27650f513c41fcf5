// Records what interface.c does, through the C++ interfaces. sprof_api.cpp calls the rest of SProf.hh.
#include <SProf.hh>
#include <perfloom.h>

int main() {
    {
        PERFLOOM_SCOPE("outer");
        const perfloom::Scope middle(std::string("middle"));
        const perfloom::Scope inner(perfloom_intern("inner"));
        perfloom_counter("level", 2.5);
        perfloom_stamp("done", "step=3");
    }
    SProf::SetTag(7, "A%0.3d_");
    SProf::Add("tagged", SProf::Annotation("k", 1).c_str());
    return SProf::Write() ? 0 : 1;
}
