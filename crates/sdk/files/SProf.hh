// The interface of Opticks' SProf over perfloom's stamp library. Link with -lperfloom_stamp.
//
// It is safe across threads, and the tag belongs to the thread that set it.
//
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef PERFLOOM_SPROF_HH
#define PERFLOOM_SPROF_HH

#include <cstdint>
#include <string>

#include "perfloom.h"

// Opticks has its own type for a stamp that was taken earlier.
#if defined(__has_include)
#if __has_include("sprof.h")
#include "sprof.h"
#define PERFLOOM_INTERNAL_HAS_SPROF
#endif
#endif
#ifndef PERFLOOM_INTERNAL_HAS_SPROF
struct sprof {
    int64_t st; // microseconds since 1970
    int64_t vm; // KiB
    int64_t rs; // KiB
};
#endif

struct SProf {
    static int64_t Add(const char *name, const char *meta = nullptr) { return perfloom_sprof_add(name, meta); }
    static int64_t Add(const char *name, const sprof &taken, const char *meta = nullptr) {
        perfloom_sprof_add_taken(name, taken.st, taken.vm, taken.rs, meta);
        return taken.st;
    }

    static int SetTag(int index, const char *format = "%0.3d") { return perfloom_sprof_set_tag(index, format); }
    static void UnsetTag() { perfloom_sprof_unset_tag(); }
    static bool HasTag() { return perfloom_sprof_tag(nullptr, 0) > 0; }
    // Null if there is none. Valid until this thread's next call of it.
    static const char *Tag() {
        static thread_local std::string tag;
        return (tag = Text(perfloom_sprof_tag)).empty() ? nullptr : tag.c_str();
    }

    // "key=1,other=2", from any number of keys and values.
    static std::string Annotation(const char *key, uint64_t value) {
        return key ? std::string(key) + "=" + std::to_string(value) : std::string();
    }
    template <typename... More>
    static std::string Annotation(const char *key, uint64_t value, const char *next, More... more) {
        return Annotation(key, value) + (next ? "," : "") + Annotation(next, more...);
    }

    // In KiB, or -1 with too few stamps. Count() tells that from a real -1.
    static int64_t Delta_RS() { return Size(perfloom_sprof_delta_rss); }
    static int64_t Range_RS() { return Size(perfloom_sprof_range_rss); }
    static int64_t Peak_RS() { return Size(perfloom_sprof_peak_rss); }
    static size_t Count() { return perfloom_sprof_count(); }

    static bool Write(bool append = false) { return perfloom_sprof_write(append) != 0; }
    static bool Read(const char *path = nullptr) { return perfloom_sprof_read(path) != 0; }
    static void Clear() { perfloom_sprof_clear(); }

    // Valid until this thread's next call of it.
    static const char *Path() {
        static thread_local std::string path;
        return (path = Text(perfloom_sprof_path)).c_str();
    }
    static std::string Serialize() { return Text(perfloom_sprof_serialize); }
    static std::string Desc() { return Text(perfloom_sprof_describe); }

private:
    static int64_t Size(int (*get)(int64_t *)) {
        int64_t kib = -1;
        get(&kib);
        return kib;
    }

    // Another thread may add stamps between two calls, so ask until the text fits.
    static std::string Text(size_t (*get)(char *, size_t)) {
        std::string text(256, '\0');
        for (;;) {
            const size_t room = text.size(), length = get(&text[0], room);
            text.resize(length < room ? length : 2 * length);
            if (length < room) return text;
        }
    }
};

#endif
