// The two functions that ONNX Runtime looks for in a plugin, and the factory that they hand out.
#include "provider.h"

namespace rondo::ort {
namespace {

OrtStatus* offer_cpu(OrtEpFactory* factory, const OrtHardwareDevice* const* hardware, size_t hardware_count,
                     OrtEpDevice** devices, size_t most_devices, size_t* device_count) noexcept {
    *device_count = 0;
    for (size_t index = 0; index < hardware_count && most_devices > 0; ++index) {
        if (Ort::ConstHardwareDevice(hardware[index]).Type() != OrtHardwareDeviceType_CPU) continue;
        return status_of([&] {
            Ort::ThrowOnError(
                Ort::GetEpApi().CreateEpDevice(factory, hardware[index], nullptr, nullptr, devices));
            *device_count = 1;
        });
    }
    return nullptr;
}

OrtEpFactory make_factory() {
    OrtEpFactory factory{};
    factory.ort_version_supported = kApiVersion;
    factory.GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
    factory.GetVendor = [](const OrtEpFactory*) noexcept { return "Rondo"; };
    factory.GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
    factory.GetVersion = [](const OrtEpFactory*) noexcept { return RONDO_VERSION; };
    factory.GetSupportedDevices = offer_cpu;
    factory.CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*,
                          size_t, const OrtSessionOptions* options, const OrtLogger* logger,
                          OrtEp** provider) noexcept {
        return status_of([&] { *provider = create_provider(Ort::ConstSessionOptions(options), logger); });
    };
    factory.ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept { release_provider(provider); };

    // Tensors stay in the runtime's own host memory, but it calls these two without a check for null.
    factory.CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
        *transfer = nullptr;
        return nullptr;
    };
    factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
    return factory;
}

}  // namespace
}  // namespace rondo::ort

extern "C" {

RONDO_API OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* runtime,
                                       const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                       size_t most_factories, size_t* factory_count) {
    using namespace rondo::ort;
    const OrtApi* const api = runtime->GetApi(kApiVersion);
    if (api == nullptr) {
        const std::string message = text(kProviderName, " needs ONNX Runtime 1.24 or later, and this is ",
                                         runtime->GetVersionString());
        return runtime->GetApi(1)->CreateStatus(ORT_FAIL, message.c_str());
    }
    Ort::InitApi(api);
    return status_of([&] {
        if (most_factories == 0) fail("the runtime has no room for a factory");
        factories[0] = new OrtEpFactory(make_factory());
        *factory_count = 1;
    });
}

RONDO_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
    delete factory;
    return nullptr;
}

}  // extern "C"
