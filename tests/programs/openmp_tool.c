/* A user's own OMPT tool, which prints a line for each parallel region. */
#include <omp-tools.h>
#include <stdio.h>

static void parallel_begin(void) { puts("tool 1"); }

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t *data) {
    (void)device, (void)data;
    ((ompt_set_callback_t)lookup("ompt_set_callback"))(ompt_callback_parallel_begin, parallel_begin);
    return 1;
}

static void finalize(ompt_data_t *data) { (void)data; }

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
    static ompt_start_tool_result_t tool = {initialize, finalize, {0}};
    (void)version, (void)runtime;
    return &tool;
}
