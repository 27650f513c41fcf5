/* Spans, counters and memory stamps that survive the program's death.
 *
 * Link with -lperfloom_stamp. Run under `perfloom record`, or with PERFLOOM_STAMP_DIR naming a
 * directory; otherwise nothing is recorded and a span costs a call and a branch.
 *
 * Every function may be called from any thread, before main, and after fork. None needs a flush,
 * and none aborts. Strings are copied, and a null one is empty.
 *
 * A program that uses this interface as it is described here builds and runs with later releases,
 * unless the changelog gives an upgrade step. Names that start with PERFLOOM_INTERNAL are no part of it.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef PERFLOOM_H
#define PERFLOOM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Opens a span on this thread. */
void perfloom_begin(const char *name);
/* The same for a name of `length` bytes that need not be terminated. */
void perfloom_begin_n(const char *name, size_t length);
/* Ends this thread's innermost span. */
void perfloom_end(void);

/* A name for the hottest loops. It is never freed, and equal names give the same handle. */
typedef const struct perfloom_name_s *perfloom_name;
perfloom_name perfloom_intern(const char *name);
void perfloom_begin_interned(perfloom_name name);

/* Records the value that a counter has from now on. */
void perfloom_counter(const char *name, double value);
/* Records the time, and the process's virtual and resident size. */
void perfloom_stamp(const char *name, const char *meta);
/* 1 if anything is being recorded, else 0. */
int perfloom_is_recording(void);

/* SProf's list of stamps, which SProf.hh wraps. Its stamps go into the recording too. */

/* Stamps now, and returns the time in microseconds since 1970. */
int64_t perfloom_sprof_add(const char *name, const char *meta);
/* Stores a stamp that was taken earlier. */
void perfloom_sprof_add_taken(const char *name, int64_t time_us, int64_t vm_kib, int64_t rss_kib,
                              const char *meta);
/* Starts this thread's names with `format`, with `index` in its printf field, as "A%0.3d_"
 * gives "A007_". Returns the tag's length. */
int perfloom_sprof_set_tag(int64_t index, const char *format);
void perfloom_sprof_unset_tag(void);
size_t perfloom_sprof_count(void);
/* Empties the list. The tag stays. */
void perfloom_sprof_clear(void);

/* These return 1 and set `*kib`, or return 0 if there is no such figure. */
int perfloom_sprof_delta_rss(int64_t *kib); /* the last stamp less the one before */
int perfloom_sprof_range_rss(int64_t *kib); /* the last stamp less the first */
int perfloom_sprof_peak_rss(int64_t *kib);  /* the process's peak, between stamps too */

/* These return 1, or 0 after a warning on stderr. */
/* Brings SProf__PATH up to date, if SProf__WRITE is on. With `append`, what it held is kept. */
int perfloom_sprof_write(int append);
/* Replaces the list with the stamps of a file; null is SProf__PATH. */
int perfloom_sprof_read(const char *path);

/* These act as snprintf does: they write at most `size` bytes and return the whole length. */
size_t perfloom_sprof_tag(char *buffer, size_t size);
size_t perfloom_sprof_path(char *buffer, size_t size);
size_t perfloom_sprof_serialize(char *buffer, size_t size); /* the text of the file */
size_t perfloom_sprof_describe(char *buffer, size_t size);  /* an aligned table */

#ifdef __cplusplus
}

#include <string>

namespace perfloom {

/* A span that lasts as long as this object. */
class Scope {
public:
    explicit Scope(const char *name) { perfloom_begin(name); }
    explicit Scope(const std::string &name) { perfloom_begin_n(name.data(), name.size()); }
    explicit Scope(perfloom_name name) { perfloom_begin_interned(name); }
    ~Scope() { perfloom_end(); }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
};

} // namespace perfloom

#define PERFLOOM_INTERNAL_PASTE(a, b) a##b
#define PERFLOOM_INTERNAL_JOIN(a, b) PERFLOOM_INTERNAL_PASTE(a, b)
/* A span that lasts to the end of the enclosing block. */
#define PERFLOOM_SCOPE(name) \
    const ::perfloom::Scope PERFLOOM_INTERNAL_JOIN(perfloom_scope_, __LINE__)(name)

#endif
#endif
