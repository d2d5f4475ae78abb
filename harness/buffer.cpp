#include "harness/buffer.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <string_view>

#ifdef RONDO_WITH_CUDA
#include "harness/cuda_check.h"
#endif

namespace rondo::harness {

Buffer::Buffer(const Handle& handle, size_t bytes)
    : m_size(bytes), m_on_device(handle.name() == std::string_view("cuda")) {
    if (bytes == 0) return;
#ifdef RONDO_WITH_CUDA
    if (m_on_device) {
        void* memory = nullptr;
        check(cudaMalloc(&memory, bytes));
        m_data.reset(static_cast<std::byte*>(memory), cudaFree);
        check(cudaMemset(memory, static_cast<int>(kPoison), bytes));
        check(cudaDeviceSynchronize());
        return;
    }
#endif
    constexpr std::align_val_t kCacheLine{64};  // as the allocators of PyTorch and ONNX Runtime give
    m_data.reset(static_cast<std::byte*>(::operator new(bytes, kCacheLine)),
                 [](std::byte* memory) { ::operator delete(memory, kCacheLine); });
    std::fill_n(data(), bytes, kPoison);
}

void Buffer::copy(void* to, const void* from, size_t count) const {
    if (count == 0) return;
#ifdef RONDO_WITH_CUDA
    if (m_on_device) {
        check(cudaDeviceSynchronize());
        check(cudaMemcpy(to, from, count, cudaMemcpyDefault));
        check(cudaDeviceSynchronize());
        return;
    }
#endif
    std::memcpy(to, from, count);
}

void Buffer::write(std::span<const std::byte> bytes, size_t offset) {
    copy(data() + offset, bytes.data(), bytes.size());
}

std::vector<std::byte> Buffer::read(size_t offset, size_t count) const {
    std::vector<std::byte> bytes(count);
    copy(bytes.data(), data() + offset, count);
    return bytes;
}

void Buffer::repeat(size_t offset, size_t period, size_t count) {
    for (size_t done = period; done < count; done *= 2)
        copy(data() + offset + done, data() + offset, std::min(done, count - done));
}

std::unique_ptr<Handle> make_best_handle() {
#ifdef RONDO_WITH_CUDA
    if (int devices = 0; cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0)
        return Handle::make_cuda();
#endif
    return Handle::make_cpu();
}

}  // namespace rondo::harness
