// Stamps in Opticks' style: 40 tagged events, each of which leaks 1 MiB.
// Run with SProf__WRITE=1 to get SProf.txt.
#include <SProf.hh>
#include <cstdio>
#include <vector>

int main() {
    std::vector<std::vector<char>> leaked;
    SProf::Add("Init");
    for (int event = 0; event < 40; event++) {
        SProf::SetTag(event, "A%0.3d_");
        SProf::Add("SEvt__setIndex");
        SProf::Add("QSim__simulate_HEAD");
        leaked.emplace_back(1 << 20, 'x');
        SProf::Add("QSim__simulate_TAIL", SProf::Annotation("numPhotonCollected", 1000, "numHit", event).c_str());
        SProf::UnsetTag();
        SProf::Write();
    }
    std::printf("RSS grew by %lld KiB\n", static_cast<long long>(SProf::Range_RS()));
}
