/* A program with NVTX annotations. It knows nothing of perfloom, and `perfloom record` shows them. */
#include <nvtx3/nvToolsExt.h>

int main(void) {
    nvtxRangePushA("solve");
    const nvtxRangeId_t transfer = nvtxRangeStartA("transfer");

    const nvtxDomainHandle_t domain = nvtxDomainCreateA("physics");
    nvtxEventAttributes_t step = {0};
    step.version = NVTX_VERSION;
    step.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    step.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    step.message.registered = nvtxDomainRegisterStringA(domain, "step");
    for (int round = 0; round < 3; round++) {
        nvtxDomainRangePushEx(domain, &step);
        nvtxRangePushW(L"fl\u00fcx");
        nvtxRangePop();
        nvtxDomainRangePop(domain);
    }

    step.payloadType = NVTX_PAYLOAD_TYPE_DOUBLE;
    step.payload.dValue = 0.5;
    nvtxDomainMarkEx(domain, &step);
    nvtxMarkA("converged");
    nvtxRangePop();
    nvtxRangeEnd(transfer);
    return 0;
}
