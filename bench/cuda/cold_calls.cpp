#include "bench/cuda/cold_calls.h"

#include <algorithm>
#include <format>
#include <sstream>

#include "bench/shapes.h"

namespace rondo::bench {
namespace {

/// Keeps every copy as well aligned as an allocation.
size_t padded_count(const TensorShape& shape) { return (shape.total_nr_elems() + 255) / 256 * 256; }

}  // namespace

std::vector<Extents> chosen_extents(const Options& options, const std::vector<Extents>& defaults) {
    std::vector<Extents> chosen;
    for (const std::string& name : options.only) {
        Extents extents(defaults.front().size());
        std::istringstream stream(name);
        for (size_t& extent : extents) (stream >> extent).ignore();
        if (name_of(extents) != name || std::ranges::contains(extents, 0))
            throw std::runtime_error(
                std::format("--only: expected a shape like {}, got {}", name_of(defaults.front()), name));
        chosen.push_back(extents);
    }
    return chosen.empty() ? defaults : chosen;
}

std::string name_of(const Extents& extents) { return joined(extents, "x"); }

void measure_each(const Options& options, const std::vector<Extents>& defaults, Report& report,
                  Measure measure) {
    const GpuTimer timer;
    const auto handle = Handle::make_cuda(timer.stream());
    const std::vector<Extents> shapes = chosen_extents(options, defaults);
    for (const std::string& precision : options.precisions) {
        for (const Extents& extents : shapes)
            report.add(measure(*handle, timer, extents, precisions().at(precision), options.policy),
                       shapes.size() * options.precisions.size());
    }
}

TensorND ColdCalls::Copies::operator[](size_t copy) const {
    return {storage.workspace().raw_ptr + layout.dtype.size(copy * padded_count(layout)), layout};
}

ColdCalls::ColdCalls(const Handle& handle, const GpuTimer& timer, size_t bytes)
    : m_handle(handle), m_timer(timer), m_copies(std::clamp<size_t>((size_t{256} << 20) / bytes, 8, 512)) {}

ColdCalls::Copies ColdCalls::make(const TensorShape& shape, DType dtype, double bound) {
    Copies copies{{m_handle, {{m_copies * padded_count(shape)}, dtype}}, {shape, dtype}};
    copies.storage.fill_uniform(bound, m_random);
    return copies;
}

double ColdCalls::time(const std::function<void(size_t)>& call) const {
    const auto round = [&] {
        for (size_t copy = 0; copy < m_copies; ++copy) call(copy);
    };
    return m_timer.best(round) / static_cast<double>(m_copies);
}

std::vector<double> read_end(const TensorND& tensor, size_t count) {
    const DType dtype = tensor.layout.dtype;
    std::vector<std::byte> bytes(dtype.size(count));
    const std::byte* const end =
        static_cast<std::byte*>(tensor.raw_ptr()) + dtype.size(tensor.layout.total_nr_elems());
    harness::check(cudaDeviceSynchronize());
    harness::check(cudaMemcpy(bytes.data(), end - bytes.size(), bytes.size(), cudaMemcpyDeviceToHost));
    return harness::decode(bytes, dtype);
}

}  // namespace rondo::bench
