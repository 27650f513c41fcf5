/* A mock NVTXW back end, of the generation whose headers it is compiled against.
 *
 * It decodes each event by the schemas that were registered, and knows nothing of the caller's layout.
 * Its report is CSV with a row per range. MOCK_FAIL names a function that fails, or is "report" to write none.
 */
#define _GNU_SOURCE
#define NVTX_NO_IMPL
#include <assert.h>
#include <inttypes.h>
#include <nvtxw3/nvtxw3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef NVTXW3_API
#define OLD 1
#define SIZE struct_size
#define TIMESTAMP NVTX_PAYLOAD_ENTRY_FLAG_EVENT_TIMESTAMP
#define FIELD(name) NVTX_PAYLOAD_SCHEMA_ATTR_##name
#define OPAQUE(handle) (handle).opaque
#else
#define SIZE structSize
#define TIMESTAMP NVTX_PAYLOAD_ENTRY_FLAG_TIMESTAMP
#define FIELD(name) NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_##name
#define OPAQUE(handle) (handle)
#endif

struct schema {
    uint64_t id;
    size_t size, count;
    nvtxPayloadSchemaEntry_t entries[8];
};

struct domain {
    char *name;
    size_t count;
    struct schema schemas[4];
};

struct stream {
    char *name;
    struct domain *domain;
};

static struct {
    char *name, *rows, *stream_names[1024];
    size_t size, streams, open_streams;
    FILE *out;
} session;

static int fails(const char *function) {
    const char *failing = getenv("MOCK_FAIL");
    return failing && !strcmp(failing, function);
}

static void put_cell(const char *text, size_t limit) {
    fputc('"', session.out);
    for (size_t at = 0; at < limit && text[at]; at++)
        fprintf(session.out, text[at] == '"' ? "\"%c" : "%c", text[at]);
    fputs("\",", session.out);
}

static void *begin_session(const nvtxwSessionAttributes_t *attr) {
    assert(attr->SIZE == sizeof *attr && !session.out);
    session.name = strdup(attr->name);
    session.out = open_memstream(&session.rows, &session.size);
    if (attr->configString) {
        const char key[] = "ReportMerge=";
        assert(!strncmp(attr->configString, key, strlen(key)));
        FILE *merged = fopen(attr->configString + strlen(key), "r");
        assert(merged);
        for (int byte; (byte = fgetc(merged)) != EOF;) fputc(byte, session.out);
        fclose(merged);
    } else {
        fputs("stream,domain,title,start,end,color\n", session.out);
    }
    return &session;
}

static nvtxwResultCode_t SessionEnd(nvtxwSessionHandle_t handle) {
    assert((void *)OPAQUE(handle) == &session && !session.open_streams);
    fclose(session.out);
    session.out = NULL;
    if (fails("report")) return 0;
    char path[4096];
    snprintf(path, sizeof path, "%s.nsys-rep", session.name);
    FILE *report = fopen(path, "w");
    assert(report);
    fwrite(session.rows, 1, session.size, report);
    fclose(report);
    return fails(__func__);
}

static struct domain *new_domain(const char *name) {
    struct domain *domain = calloc(1, sizeof *domain);
    domain->name = strdup(name);
    return domain;
}

static void *open_stream(void *handle, const nvtxwStreamAttributes_t *attr, struct domain *domain) {
    assert(handle == &session && attr->SIZE == sizeof *attr && session.streams < 1024);
    /* The events do not come in order of time, so none may be promised. */
    assert(!attr->orderInterleaving && !attr->orderingType && !attr->orderingSkid && !attr->orderingSkidAmount);
    for (size_t other = 0; other < session.streams; other++) assert(strcmp(session.stream_names[other], attr->name));
    struct stream *stream = malloc(sizeof *stream);
    *stream = (struct stream){session.stream_names[session.streams++] = strdup(attr->name), domain};
    session.open_streams++;
    return stream;
}

static nvtxwResultCode_t StreamClose(nvtxwStreamHandle_t stream) {
    free(OPAQUE(stream));
    session.open_streams--;
    return 0;
}

static uint64_t register_schema(struct domain *domain, const nvtxPayloadSchemaAttr_t *attr) {
    const uint64_t needed = FIELD(TYPE) | FIELD(ENTRIES) | FIELD(NUM_ENTRIES);
    assert((attr->fieldMask & needed) == needed && attr->numEntries <= 8 && domain->count < 4);
    assert(!!(attr->fieldMask & FIELD(FLAGS)) == !!attr->flags && !!(attr->fieldMask & FIELD(NAME)) == !!attr->name);
    assert(attr->type == (attr->fieldMask & FIELD(STATIC_SIZE) ? NVTX_PAYLOAD_SCHEMA_TYPE_STATIC
                                                               : NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC));
    struct schema *schema = &domain->schemas[domain->count++];
    schema->id = attr->fieldMask & FIELD(SCHEMA_ID) ? attr->schemaId : (uint64_t)(uintptr_t)schema;
    schema->size = attr->payloadStaticSize;
    schema->count = attr->numEntries;
    memcpy(schema->entries, attr->entries, attr->numEntries * sizeof *attr->entries);
    return schema->id;
}

static nvtxwResultCode_t EventWrite(nvtxwStreamHandle_t handle, const nvtxPayloadData_t *payloads, size_t count) {
    const struct stream *stream = (void *)OPAQUE(handle);
    const char *title = NULL;
    size_t title_size = SIZE_MAX;
    int64_t start = -1, end = -1;
    uint32_t color = 0;
    for (const nvtxPayloadData_t *payload = payloads; payload < payloads + count; payload++) {
        const struct schema *schema = stream->domain->schemas;
        while (schema->id != payload->schemaId) assert(++schema < stream->domain->schemas + stream->domain->count);
        assert(!schema->size || schema->size == payload->size);
        /* An entry without an offset follows the one before. Only the last is shorter than 8 bytes. */
        for (size_t index = 0; index < schema->count; index++) {
            const nvtxPayloadSchemaEntry_t *entry = &schema->entries[index];
            const char *bytes = (const char *)payload->payload + (entry->offset ? entry->offset : 8 * index);
            const uint64_t type = entry->type, flags = entry->flags;
            const int is_text = type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING || type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8;
            const int is_number = type == NVTX_PAYLOAD_ENTRY_TYPE_INT64 || type == NVTX_PAYLOAD_ENTRY_TYPE_UINT64;
            if (is_number && flags == (TIMESTAMP | NVTX_PAYLOAD_ENTRY_FLAG_RANGE_BEGIN)) {
                memcpy(&start, bytes, sizeof start);
            } else if (is_number && flags == (TIMESTAMP | NVTX_PAYLOAD_ENTRY_FLAG_RANGE_END)) {
                memcpy(&end, bytes, sizeof end);
            } else if (is_text && flags == (NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_POINTER)) {
                /* What is pointed to must have come as a payload of its own. */
                assert(title && *(const char *const *)bytes == title);
            } else if (is_text) {
                assert(flags == (NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED));
                title = bytes, title_size = payload->size;
            } else {
                assert(type == NVTX_PAYLOAD_ENTRY_TYPE_COLOR_ARGB && !flags);
                memcpy(&color, bytes, sizeof color);
            }
        }
    }
    assert(title && 0 <= start && start <= end);
    put_cell(stream->name, SIZE_MAX);
    put_cell(stream->domain->name, SIZE_MAX);
    put_cell(title, title_size);
    fprintf(session.out, "%" PRId64 ",%" PRId64 ",%08" PRIx32 "\n", start, end, color);
    return fails(__func__);
}

#ifdef OLD

static nvtxwResultCode_t SessionBegin(nvtxwSessionHandle_t *handle, const nvtxwSessionAttributes_t *attr) {
    handle->opaque = begin_session(attr);
    return fails(__func__);
}

static nvtxwResultCode_t StreamOpen(nvtxwStreamHandle_t *stream, nvtxwSessionHandle_t handle,
                                    const nvtxwStreamAttributes_t *attr) {
    assert(!attr->eventScopePath);
    stream->opaque = open_stream(handle.opaque, attr, new_domain(attr->nvtxDomainName));
    return 0;
}

static nvtxwResultCode_t SchemaRegister(nvtxwStreamHandle_t stream, const nvtxPayloadSchemaAttr_t *attr) {
    /* The masks that Legion Prof passes. */
    assert(attr->fieldMask == (attr->name ? 374 : 316));
    register_schema(((struct stream *)stream.opaque)->domain, attr);
    return 0;
}

static nvtxwResultCode_t get_interface(nvtxwInterfaceId_t id, const void **table) {
    static const nvtxwInterfaceCore_t core = {
        .struct_size = sizeof core, .SessionBegin = SessionBegin,     .SessionEnd = SessionEnd, .StreamOpen = StreamOpen,
        .StreamClose = StreamClose, .SchemaRegister = SchemaRegister, .EventWrite = EventWrite};
    *table = &core;
    return id != NVTXW3_INTERFACE_ID_CORE_V1;
}

nvtxwResultCode_t nvtxwLoadImplementation(const char *config, nvtxwGetInterface_t *getter) {
    *getter = get_interface;
    return config != NULL;
}

void nvtxwUnloadImplementation(void) { fputs(session.out ? "finalized too early\n" : "finalized\n", stderr); }

#else

static nvtxwResultCode_t SessionBegin(const nvtxwSessionAttributes_t *attr, nvtxwSessionHandle_t *handle) {
    *handle = begin_session(attr);
    return fails(__func__);
}

static nvtxwResultCode_t DomainRegister(nvtxwSessionHandle_t handle, const nvtxwDomainAttributes_t *attr,
                                        nvtxDomainHandle_t *domain) {
    assert((void *)handle == &session && attr->structSize == sizeof *attr);
    *domain = (void *)new_domain(attr->name);
    return 0;
}

static nvtxwResultCode_t StreamOpen(nvtxwSessionHandle_t handle, const nvtxwStreamAttributes_t *attr,
                                    nvtxwStreamHandle_t *stream) {
    assert(attr->scopeId == NVTX_SCOPE_NONE && attr->timeDomainId == NVTX_TIME_DOMAIN_ID_NONE);
    *stream = open_stream(handle, attr, (void *)attr->domain);
    return 0;
}

static nvtxwResultCode_t SchemaRegister(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t *attr, uint64_t *id) {
    assert(attr->flags == (attr->payloadStaticSize ? NVTX_PAYLOAD_SCHEMA_FLAG_RANGE_STARTEND : 0));
    *id = register_schema((void *)domain, attr);
    return 0;
}

nvtxwResultCode_t nvtxwGetInterface(nvtxwInterfaceVersion_t version, const void **table) {
    static const nvtxwInterface_t functions = {
        .SessionBegin = SessionBegin, .SessionEnd = SessionEnd,         .DomainRegister = DomainRegister,
        .StreamOpen = StreamOpen,     .SchemaRegister = SchemaRegister, .StreamClose = StreamClose,
        .EventWrite = EventWrite};
    *table = &functions;
    return version != NVTXW_INTERFACE_VERSION;
}

void nvtxwFinalize(void) { fputs(session.out ? "finalized too early\n" : "finalized\n", stderr); }

#endif
