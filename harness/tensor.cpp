#include "harness/tensor.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <cstring>

namespace rondo::harness {
namespace {

constexpr size_t kGuardBytes = 256;

void with_element_type(DType dtype, auto action) {
    switch (dtype.enumv()) {
        case DTypeEnum::Float16: return action(Eigen::half{});
        case DTypeEnum::BFloat16: return action(Eigen::bfloat16{});
        case DTypeEnum::Float32: return action(float{});
        case DTypeEnum::Float64: return action(double{});
        case DTypeEnum::Int32: return action(int32_t{});
        case DTypeEnum::Int64: return action(int64_t{});
        default: return action(uint8_t{});
    }
}

}  // namespace

std::vector<std::byte> encode(std::span<const double> values, DType dtype) {
    std::vector<std::byte> bytes(dtype.size(values.size()));
    with_element_type(dtype, [&]<class T>(T) {
        std::ranges::transform(values, reinterpret_cast<T*>(bytes.data()),
                               [](double value) { return static_cast<T>(value); });
    });
    return bytes;
}

std::vector<double> decode(std::span<const std::byte> bytes, DType dtype) {
    std::vector<double> values(bytes.size() / dtype.size());
    with_element_type(dtype, [&]<class T>(T) {
        const std::span elements(reinterpret_cast<const T*>(bytes.data()), values.size());
        std::ranges::transform(elements, values.begin(),
                               [](T element) { return static_cast<double>(element); });
    });
    return values;
}

HostTensor::HostTensor(const TensorShape& extents, DType type, std::vector<double> given)
    : shape(extents), dtype(type) {
    if (given.size() == 1) given.assign(shape.total_nr_elems(), given.front());
    if (given.size() != shape.total_nr_elems())
        throw std::invalid_argument("the values do not fill " + shape.to_string());
    values = decode(encode(given, dtype), dtype);
}

HostTensor HostTensor::uniform(const TensorShape& shape, DType dtype, double bound, Random& random) {
    std::vector<double> values(shape.total_nr_elems());
    for (double& value : values) value = bound * (static_cast<double>(random() >> 11) * 0x1p-52 - 1);
    return {shape, dtype, std::move(values)};
}

double relative_error(std::span<const double> actual, std::span<const double> expected, double floor) {
    if (actual.size() != expected.size()) return INFINITY;
    const Eigen::Map<const Eigen::VectorXd> got(actual.data(), std::ssize(actual));
    const Eigen::Map<const Eigen::VectorXd> wanted(expected.data(), std::ssize(expected));
    const double distance = (got - wanted).norm();
    if (std::isnan(distance)) return INFINITY;
    return distance == 0 ? 0 : distance / std::max(wanted.norm(), floor);
}

double accuracy_bound(DType dtype, bool tf32) {
    if (tf32 || dtype == dtype::Float16()) return 3e-3;
    if (dtype == dtype::BFloat16()) return 2e-2;
    return dtype == dtype::Float32() ? 1e-5 : 1e-12;
}

Tensor::Tensor(const Handle& handle, const TensorLayout& layout, size_t shift) : m_view(nullptr, layout) {
    if (layout.is_empty()) return;
    m_origin = kGuardBytes + layout.dtype.size(shift) - layout.span().low_byte;
    m_buffer = Buffer(handle, m_origin + layout.span().high_byte + kGuardBytes);
    m_view.reset_ptr(m_buffer.data() + m_origin);
}

void Tensor::for_each_run(auto visit) const {
    const TensorLayout& shape = layout();
    const size_t count = shape.total_nr_elems();
    if (count == 0) return;
    const size_t last = shape.ndim - 1;
    const size_t run = shape.is_contiguous() ? count : (shape.stride[last] == 1 ? shape[last] : 1);
    for (size_t index = 0; index < count; index += run) {
        ptrdiff_t offset = 0;
        for (size_t axis = shape.ndim, rest = index; axis-- > 0; rest /= shape[axis])
            offset += shape.stride[axis] * static_cast<ptrdiff_t>(rest % shape[axis]);
        visit(index, m_origin + offset * shape.dtype.size(), run);
    }
}

void Tensor::write(std::span<const double> values) {
    const DType dtype = layout().dtype;
    const std::vector<std::byte> dense = encode(values, dtype);
    std::vector<std::byte> all(m_buffer.size(), Buffer::kPoison);
    for_each_run([&](size_t index, size_t offset, size_t run) {
        std::memcpy(&all[offset], &dense[dtype.size(index)], dtype.size(run));
    });
    m_buffer.write(all);
}

HostTensor Tensor::read() const {
    HostTensor host;
    host.shape = layout();
    host.dtype = layout().dtype;
    const std::vector<std::byte> all = bytes();
    std::vector<std::byte> dense(host.dtype.size(host.shape.total_nr_elems()));
    for_each_run([&](size_t index, size_t offset, size_t run) {
        std::memcpy(&dense[host.dtype.size(index)], &all[offset], host.dtype.size(run));
    });
    if (!dense.empty()) host.values = decode(dense, host.dtype);
    return host;
}

bool Tensor::guards_intact() const {
    const auto poisoned = [](const std::vector<std::byte>& part) {
        return std::ranges::count(part, Buffer::kPoison) == std::ssize(part);
    };
    if (layout().is_contiguous())
        return poisoned(m_buffer.read(0, m_origin)) &&
               poisoned(m_buffer.read(m_buffer.size() - kGuardBytes, kGuardBytes));
    std::vector<std::byte> all = bytes();
    for_each_run([&](size_t, size_t offset, size_t run) {
        std::fill_n(&all[offset], layout().dtype.size(run), Buffer::kPoison);
    });
    return poisoned(all);
}

void Tensor::fill_uniform(double bound, Random& random) {
    constexpr size_t kPeriod = 100003;
    const DType dtype = layout().dtype;
    const size_t count = layout().total_nr_elems();
    const std::vector<std::byte> period =
        encode(HostTensor::uniform({std::min(count, kPeriod)}, dtype, bound, random).values, dtype);
    m_buffer.write(period, m_origin);
    m_buffer.repeat(m_origin, period.size(), dtype.size(count));
}

std::vector<double> Tensor::sample() const {
    constexpr size_t kWindows = 32;
    constexpr size_t kWindow = 32768;
    const size_t count = layout().total_nr_elems();
    if (count <= kWindows * kWindow) return read().values;
    const DType dtype = layout().dtype;
    std::vector<double> values;
    for (size_t window = 0; window < kWindows; ++window) {
        const size_t first = (count - kWindow) * window / (kWindows - 1);
        const std::vector<double> part =
            decode(m_buffer.read(m_origin + dtype.size(first), dtype.size(kWindow)), dtype);
        values.insert(values.end(), part.begin(), part.end());
    }
    return values;
}

}  // namespace rondo::harness
