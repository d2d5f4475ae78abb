#pragma once

#include <random>
#include <span>
#include <vector>

#include "harness/buffer.h"

namespace rondo::harness {

using Random = std::mt19937_64;

/// Values in row-major order. They are exactly those that `dtype` holds.
struct HostTensor {
    TensorShape shape;
    DType dtype;
    std::vector<double> values;

    HostTensor() = default;
    /// Rounds the values to the dtype; a single value fills the tensor.
    HostTensor(const TensorShape& extents, DType type, std::vector<double> given);
    static HostTensor uniform(const TensorShape& shape, DType dtype, double bound, Random& random);

    TensorLayout layout() const { return {shape, dtype}; }
};

std::vector<std::byte> encode(std::span<const double> values, DType dtype);
std::vector<double> decode(std::span<const std::byte> bytes, DType dtype);

/// |actual - expected| / max(|expected|, floor) in the L2 norm; infinite if either holds a NaN.
double relative_error(std::span<const double> actual, std::span<const double> expected, double floor = 0);
/// What Rondo promises for that error against Float64.
double accuracy_bound(DType dtype, bool tf32 = false);

/// A tensor that owns its memory, with poisoned guard bytes round it and in its gaps.
class Tensor {
public:
    Tensor() = default;
    /// `shift` moves it by that many elements off the allocator's alignment.
    Tensor(const Handle& handle, const TensorLayout& layout, size_t shift = 0);
    Tensor(const Handle& handle, const HostTensor& host) : Tensor(handle, host.layout()) {
        write(host.values);
    }

    const TensorND& view() const { return m_view; }
    const TensorLayout& layout() const { return m_view.layout; }
    Workspace workspace() const {
        return {static_cast<std::byte*>(m_view.raw_ptr()), layout().span().dist_byte()};
    }

    void write(std::span<const double> values);
    HostTensor read() const;
    /// Everything, guards included.
    std::vector<std::byte> bytes() const { return m_buffer.read(); }
    bool guards_intact() const;

    // For large contiguous tensors.
    /// Repeats a prime number of uniform values.
    void fill_uniform(double bound, Random& random);
    /// About a million values from all over the tensor.
    std::vector<double> sample() const;

private:
    /// Calls visit(index, byte offset in the buffer, elements) for each run of neighbouring elements.
    void for_each_run(auto visit) const;

    Buffer m_buffer;
    size_t m_origin = 0;
    TensorND m_view;
};

inline Tensor make_bytes(const Handle& handle, size_t bytes, size_t shift = 0) {
    return {handle, {{bytes}, dtype::Byte()}, shift};
}

}  // namespace rondo::harness
