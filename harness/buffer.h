#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "rondo/rondo.h"

namespace rondo::harness {

/// Bytes where a handle's backend can use them. Every transfer waits for the device.
class Buffer {
public:
    /// All ones, which is a NaN in every float dtype.
    static constexpr std::byte kPoison{0xFF};

    Buffer() = default;
    /// Starts full of kPoison.
    Buffer(const Handle& handle, size_t bytes);

    std::byte* data() const { return m_data.get(); }
    size_t size() const { return m_size; }

    void write(std::span<const std::byte> bytes, size_t offset = 0);
    std::vector<std::byte> read(size_t offset, size_t count) const;
    std::vector<std::byte> read() const { return read(0, m_size); }
    /// Fills `count` bytes from `offset` on with copies of the `period` bytes that start there.
    void repeat(size_t offset, size_t period, size_t count);

private:
    void copy(void* to, const void* from, size_t count) const;

    std::shared_ptr<std::byte> m_data;
    size_t m_size = 0;
    bool m_on_device = false;
};

/// The CUDA backend where there is a GPU, and otherwise the CPU backend.
std::unique_ptr<Handle> make_best_handle();

}  // namespace rondo::harness
