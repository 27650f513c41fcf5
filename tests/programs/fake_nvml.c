/* Stands in for libnvidia-ml.so.1. It is compiled against NVIDIA's own header, which checks its functions' types.
 *
 * Each call reads the file `gpus` in the directory $FAKE_NVML. That has a line for each device:
 *   KIND UUID BUSY_PERCENT USED_MIB PID PID_MIB
 * KIND is `gpu`, `denied` (hidden by a control group), `cut` (in MIG mode) or `part` (of the `cut` before it).
 * A PID of 0 is no process. Every device has 1000 MiB, of which the driver keeps 100.
 *
 * Each listing of the first device's processes adds a byte to the file `looks`.
 * $FAKE_NVML_FAULT may be `hang-loading`, `refuse`, or `hang` or `crash`, which happen at the third look.
 */
#include <nvml.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST 16
#define MIB (1ULL << 20)

struct nvmlDevice_st {
    char kind[16], uuid[64];
    unsigned busy, used, pid, pid_used;
};

static struct nvmlDevice_st devices[MOST];
static unsigned count, looks;

static FILE *opened(const char *name, const char *mode) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("FAKE_NVML"), name);
    return fopen(path, mode);
}

static void refresh(void) {
    FILE *file = opened("gpus", "r");
    for (count = 0; count < MOST; count++) {
        nvmlDevice_t it = &devices[count];
        if (fscanf(file, "%15s %63s %u %u %u %u", it->kind, it->uuid, &it->busy, &it->used, &it->pid, &it->pid_used) != 6) break;
    }
    fclose(file);
}

static int is(nvmlDevice_t device, const char *kind) { return !strcmp(device->kind, kind); }

static int has_fault(const char *name) {
    const char *fault = getenv("FAKE_NVML_FAULT");
    return fault && !strcmp(fault, name);
}

/* It leaves the pid of the process that hangs in the file `hung`. */
static void hang(void) {
    FILE *file = opened("hung", "w");
    fprintf(file, "%d", getpid());
    fclose(file);
    for (;;) pause();
}

__attribute__((constructor)) static void load(void) {
    fclose(opened("loaded", "w"));
    if (has_fault("hang-loading")) hang();
}

nvmlReturn_t nvmlInitWithFlags(unsigned int flags) {
    refresh();
    if (has_fault("refuse")) return NVML_ERROR_LIB_RM_VERSION_MISMATCH;
    return flags == NVML_INIT_FLAG_NO_ATTACH ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlInit_v2(void) { return has_fault("refuse") ? NVML_ERROR_LIB_RM_VERSION_MISMATCH : NVML_ERROR_UNKNOWN; }

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *gpus) {
    *gpus = 0;
    for (unsigned at = 0; at < count; at++) *gpus += !is(&devices[at], "part");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device) {
    for (*device = devices; *device < devices + count; ++*device)
        if (!is(*device, "part") && index-- == 0) return is(*device, "denied") ? NVML_ERROR_NO_PERMISSION : NVML_SUCCESS;
    return NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned int length) {
    if (length < NVML_DEVICE_UUID_V2_BUFFER_SIZE) return NVML_ERROR_INSUFFICIENT_SIZE;
    strcpy(uuid, device->uuid);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned int length) {
    if (length < NVML_DEVICE_NAME_V2_BUFFER_SIZE) return NVML_ERROR_INSUFFICIENT_SIZE;
    strcpy(name, is(device, "part") ? "Made-up H1 MIG 1g" : "Made-up H1");
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned int *current, unsigned int *pending) {
    *current = *pending = NVML_DEVICE_MIG_ENABLE;
    if (is(device, "cut")) return NVML_SUCCESS;
    *current = *pending = NVML_DEVICE_MIG_DISABLE;
    return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned int *slots) {
    *slots = is(device, "cut") ? 7 : 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned int index, nvmlDevice_t *part) {
    for (*part = device + 1; *part < devices + count && is(*part, "part"); ++*part)
        if (index-- == 0) return NVML_SUCCESS;
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned int *id) {
    *id = device - devices;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t device, unsigned int *id) {
    *id = 0;
    return is(device, "part") ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

/* The device's own process comes after a hundred others, if it has one, so that a short list is not enough. */
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *length, nvmlProcessInfo_t *list) {
    static nvmlDevice_t first;
    if (!first) first = device;
    if (device == first && *length < 101) {
        if (++looks == 3 && has_fault("hang")) hang();
        if (looks == 3 && has_fault("crash")) raise(SIGKILL);
        refresh();
        FILE *file = opened("looks", "a");
        fputc('.', file);
        fclose(file);
    }
    unsigned room = *length;
    *length = device->pid ? 101 : 0;
    if (room < *length) return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned at = 0; at < *length; at++)
        list[at] = (nvmlProcessInfo_t){.pid = at < 100 ? 5000000 + at : device->pid, .usedGpuMemory = at < 100 ? 0 : device->pid_used * MIB};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
    *rates = (nvmlUtilization_t){.gpu = device->busy, .memory = 7};
    return is(device, "gpu") ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    memory->total = 1000 * MIB;
    memory->reserved = 100 * MIB;
    memory->used = device->used * MIB;
    memory->free = (900 - device->used) * MIB;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned int *milliwatts) {
    *milliwatts = 250500;
    return is(device, "gpu") ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}
