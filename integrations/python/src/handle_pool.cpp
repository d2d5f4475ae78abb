#include "handle_pool.h"

#include <algorithm>
#include <list>

#include "rondo/error.h"

namespace rondo::python {
namespace {

/// What a handle is made for. Each stream has its own, because a capture takes over a handle's side streams.
struct Place {
    /// 0 on a GPU.
    int threads = 0;
    int gpu = 0;
    CUstream_st* stream = nullptr;

    auto operator<=>(const Place&) const = default;
};

Place current_place(nb::dlpack::device device) {
    if (device.device_type == nb::device::cpu::value) return {.threads = pytorch::thread_count()};
    if (device.device_type != nb::device::cuda::value) throw Error("x: expected a CPU or CUDA tensor");
    return {.gpu = device.device_id, .stream = pytorch::current_stream(device)};
}

std::unique_ptr<Handle> make_handle(const Place& place) {
    if (place.threads != 0)
        return Handle::make_cpu({.threads = place.threads, .parallel_for = pytorch::parallel_for});
    const RelaxedCapture relaxed;
    return Handle::make_cuda(place.stream);
}

}  // namespace

HandleLease::HandleLease(nb::dlpack::device device) {
    // Never destroyed: at exit, CUDA may have shut down first.
    static auto& pool = *new std::map<Place, std::list<Entry>>;
    const Place place = current_place(device);
    if (place.threads == 0) m_gpu.emplace(place.gpu);
    std::list<Entry>& entries = pool[place];
    const auto idle = std::ranges::find(entries, false, &Entry::leased);
    m_entry = idle != entries.end() ? &*idle : &entries.emplace_back(Entry{make_handle(place)});
    m_entry->handle->check_errors();
    m_entry->leased = true;
}

HandleLease::~HandleLease() { m_entry->leased = false; }

/// On a GPU, PyTorch's allocator caches the workspace and keeps it safe in stream order. On the CPU it would
/// return the pages to the system, and faulting them in again can take as long as the call.
nb::object HandleLease::workspace_storage(nb::handle input, size_t bytes) {
    constexpr size_t kMostKeptBytes = size_t{64} << 20;
    if (bytes == 0) return {};
    if (m_gpu || bytes > kMostKeptBytes) return pytorch::allocate(input, bytes);
    if (bytes > m_entry->kept_bytes) {
        m_entry->kept_workspace = pytorch::allocate(input, bytes);
        m_entry->kept_bytes = bytes;
    }
    return m_entry->kept_workspace;
}

std::unique_ptr<OperatorBase>& HandleLease::slot_for(std::type_index type, Pass pass, nb::handle options,
                                                     const TensorLayout& input) {
    constexpr size_t kMostOperators = 1024;
    constexpr size_t kHashFactor = 1'000'003;
    size_t hash = nb::hash(options);
    const auto mix = [&](auto value) { hash = hash * kHashFactor + static_cast<size_t>(value); };
    mix(pass);
    mix(input.dtype.enumv());
    std::for_each_n(input.shape, input.ndim, mix);

    // Sequences of ever new lengths would otherwise fill memory with plans.
    if (m_entry->operators.size() > kMostOperators) m_entry->operators.clear();
    return m_entry->operators[{hash, type}];
}

}  // namespace rondo::python
