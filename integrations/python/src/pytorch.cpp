#include "pytorch.h"

#include <dlfcn.h>

#include "dlpack_exchange.h"
#include "rondo/error.h"

namespace rondo::python::pytorch {
namespace {

/// Set by connect() and kept for the life of the process.
struct {
    const DLPackExchange* exchange;
    nb::handle byte_dtype;
    // As torch/csrc/stable/c/shim.h declares them.
    int32_t (*get_num_threads)(uint32_t* count);
    int32_t (*parallel_for)(int64_t begin, int64_t end, int64_t grain, void (*)(int64_t, int64_t, void*),
                            void* context);
} g_torch;

template <class Function>
void look_up(Function*& function, const char* name) {
    void* library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    function = library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name));
    if (function == nullptr) throw Error(std::string("this PyTorch does not export ") + name);
}

void check_python(int status) {
    if (status != 0) throw nb::python_error();
}

void check_shim(int32_t status) {
    if (status != 0) throw Error("PyTorch's thread pool failed");
}

}  // namespace

void connect() {
    const nb::module_ torch = nb::module_::import_("torch");
    const nb::capsule table = torch.attr("Tensor").attr("__dlpack_c_exchange_api__");
    g_torch.exchange = static_cast<const DLPackExchange*>(table.data(DLPackExchange::kCapsuleName));
    if (g_torch.exchange->major_version != 1) throw Error("expected PyTorch to speak version 1 of DLPack");
    g_torch.byte_dtype = nb::object(torch.attr("uint8")).release();
    look_up(g_torch.get_num_threads, "torch_get_num_threads");
    look_up(g_torch.parallel_for, "torch_parallel_for");
}

nb::dlpack::dltensor describe(nb::handle tensor) {
    nb::dlpack::dltensor description;
    check_python(g_torch.exchange->describe(tensor.ptr(), &description));
    return description;
}

nb::object allocate(nb::handle like, size_t bytes) {
    // DLPack's own allocator would turn torch.OutOfMemoryError, which programs catch, into another error.
    return like.attr("new_empty")(bytes, nb::arg("dtype") = g_torch.byte_dtype);
}

CUstream_st* current_stream(nb::dlpack::device device) {
    void* stream = nullptr;
    check_python(g_torch.exchange->current_stream(device.device_type, device.device_id, &stream));
    return static_cast<CUstream_st*>(stream);
}

int thread_count() {
    uint32_t count = 0;
    check_shim(g_torch.get_num_threads(&count));
    return static_cast<int>(count);
}

void parallel_for(size_t count, CpuOptions::Task task, void* data) {
    auto run_range = [&](int64_t first, int64_t end) {
        for (int64_t index = first; index < end; ++index) task(data, index);
    };
    const auto trampoline = [](int64_t first, int64_t end, void* range) {
        (*static_cast<decltype(run_range)*>(range))(first, end);
    };
    check_shim(g_torch.parallel_for(0, static_cast<int64_t>(count), 1, trampoline, &run_range));
}

}  // namespace rondo::python::pytorch
