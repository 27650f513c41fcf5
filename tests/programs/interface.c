/* Calls all that perfloom.h documents. It prints nothing, and a failed check aborts. */
#undef NDEBUG
#include <assert.h>
#include <perfloom.h>
#include <string.h>

static void sprof(void) {
    char text[256];
    int64_t kib = 0;
    assert(perfloom_sprof_set_tag(7, "A%0.3d_") == 5);
    assert(perfloom_sprof_tag(text, sizeof text) == 5 && !strcmp(text, "A007_"));
    assert(perfloom_sprof_add("tagged", "k=1") > INT64_C(1000000000000000));
    perfloom_sprof_unset_tag();
    assert(perfloom_sprof_write(0));

    perfloom_sprof_clear();
    assert(perfloom_sprof_count() == 0 && !perfloom_sprof_delta_rss(&kib));
    assert(perfloom_sprof_read(NULL) && perfloom_sprof_count() == 1);
    perfloom_sprof_clear();
    perfloom_sprof_add_taken("first", INT64_C(1700000000000000), 100, 10, NULL);
    perfloom_sprof_add_taken("second", INT64_C(1700000000000001), 100, 15, NULL);
    perfloom_sprof_add_taken("third", INT64_C(1700000000000002), 100, 17, NULL);
    assert(perfloom_sprof_delta_rss(&kib) && kib == 2);
    assert(perfloom_sprof_range_rss(&kib) && kib == 7);
    assert(perfloom_sprof_peak_rss(&kib) && kib > 0);
    assert(perfloom_sprof_path(text, sizeof text) == 9 && !strcmp(text, "SProf.txt"));
    assert(perfloom_sprof_serialize(text, 30) == 91 && !strcmp(text, "first:1700000000000000,100,10"));
    assert(perfloom_sprof_describe(text, sizeof text) > 0 && strstr(text, "first"));
}

int main(void) {
    const perfloom_name inner = perfloom_intern("inner");
    assert(perfloom_is_recording() && inner == perfloom_intern("inner"));
    perfloom_begin("outer");
    perfloom_begin_n("middle and more", 6);
    perfloom_begin_interned(inner);
    perfloom_counter("level", 2.5);
    perfloom_stamp("done", "step=3");
    perfloom_end();
    perfloom_end();
    perfloom_end();
    sprof();
    return 0;
}
