#include <algorithm>
#include <map>
#include <numeric>

#include "common/elemwise/problem.h"
#include "common/layer/dispatch.h"
#include "common/layer/expect.h"
#include "rondo/oprs/elemwise.h"

namespace rondo {
namespace elemwise {
namespace {

constexpr const char* kSourceNames[kMostSources] = {"src[0]", "src[1]", "src[2]", "src[3]"};

/// Widens `shape` to cover source number `index` as well.
void broadcast_with(TensorShape& shape, const TensorShape& source, size_t index) {
    if (source.ndim == 0 || source.ndim > TensorShape::MAX_NDIM)
        fail("src[{}]: expected 1 to {} axes, got {}", index, TensorShape::MAX_NDIM, source.ndim);
    const bool longer = source.ndim > shape.ndim;
    TensorShape result = longer ? source : shape;
    const TensorShape& other = longer ? shape : source;
    for (size_t axis = 0; axis < other.ndim; ++axis) {
        size_t& extent = result[result.ndim - other.ndim + axis];
        if (extent == 1) extent = other[axis];
        if (other[axis] != 1 && other[axis] != extent)
            fail("src[{}]: expected a shape that broadcasts with {}, got {}", index, shape.to_string(),
                 source.to_string());
    }
    shape = result;
}

/// Orders the axes by dst's strides, and joins each to the one before if every tensor allows it.
void set_axes(Problem& problem, std::span<const TensorLayout> sources, const TensorLayout& dst) {
    std::vector<size_t> order(dst.ndim);
    std::iota(order.begin(), order.end(), 0);
    // The strides of these axes may be anything.
    std::erase_if(order, [&](size_t axis) { return dst[axis] == 1 || dst.is_empty(); });
    std::ranges::sort(order, {}, [&](size_t axis) { return std::abs(dst.stride[axis]); });
    for (const size_t axis : order) {
        const int last = problem.axes - 1;
        bool joins = last >= 0 && dst.stride[axis] == problem.dst_strides[last] * problem.extents[last];
        for (size_t i = 0; joins && i < sources.size(); ++i)
            joins = sources[i].stride[axis] == problem.source_strides[i][last] * problem.extents[last];
        if (joins) {
            problem.extents[last] *= static_cast<int64_t>(dst[axis]);
            continue;
        }
        problem.extents[problem.axes] = static_cast<int64_t>(dst[axis]);
        problem.dst_strides[problem.axes] = dst.stride[axis];
        for (size_t i = 0; i < sources.size(); ++i)
            problem.source_strides[i][problem.axes] = sources[i].stride[axis];
        ++problem.axes;
    }
    if (problem.axes == 0) problem.extents[problem.axes++] = problem.elements;
}

struct Call {
    static constexpr const char* kName = "Elemwise";
    static constexpr auto kTable = &Backend::Tables::elemwise;

    param::Elemwise param;
    std::span<const TensorND> src;
    TensorND dst;

    TensorLayout deduce() const {
        const auto& trait = Elemwise::ModeTrait::from_mode(param.mode);
        if (src.size() != trait.arity)
            fail("src: expected {} tensors for {}, got {}", trait.arity, trait.name, src.size());
        TensorShape shape;
        for (size_t i = 0; i < src.size(); ++i) {
            expect_floats(kSourceNames[i], src[i].layout);
            expect_dtype(kSourceNames[i], src[i].layout.dtype, src[0].layout.dtype);
            broadcast_with(shape, src[i].layout, i);
        }
        return {shape, src[0].layout.dtype};
    }

    Problem describe() const {
        expect_like("dst", dst.layout, deduce());
        expect_floats("dst", dst.layout);
        if (may_repeat_elements(dst.layout))
            fail("dst: expected strides that give each element its own place, got {}",
                 dst.layout.to_string());
        std::array<TensorLayout, kMostSources> sources;
        for (size_t i = 0; i < src.size(); ++i) sources[i] = src[i].layout.broadcast(dst.layout);
        Problem problem{.mode = param.mode,
                        .dtype = dst.layout.dtype,
                        .arity = static_cast<int>(src.size()),
                        .elements = static_cast<int64_t>(dst.layout.total_nr_elems())};
        set_axes(problem, std::span(sources).first(src.size()), dst.layout);
        return problem;
    }

    void check_memory(MemoryCheck& check) const {
        for (size_t i = 0; i < src.size(); ++i)
            check.add_replaceable({kSourceNames[i]}, {src[i].raw_ptr(), src[i].layout.broadcast(dst.layout)},
                                  {&dst});
        check.add({"dst"}, dst, MemoryCheck::WRITE);
    }

    Tensors tensors() const {
        Tensors pointers{.dst = dst.raw_ptr()};
        std::ranges::transform(src, pointers.sources, &TensorND::raw_ptr);
        return pointers;
    }
};

TensorNDArray all_unplaced(const TensorLayoutArray& layouts) {
    TensorNDArray tensors(layouts.size());
    std::ranges::transform(layouts, tensors.begin(), unplaced);
    return tensors;
}

}  // namespace
}  // namespace elemwise

using elemwise::Call;

const Elemwise::ModeTrait& Elemwise::ModeTrait::from_mode(Mode mode) {
#define RONDO_DESCRIBE_MODE(name, arity, commutable, value) {Mode::name, {arity, commutable, #name}},
    static const std::map<Mode, ModeTrait> traits{RONDO_ELEMWISE_MODES(RONDO_DESCRIBE_MODE)};
#undef RONDO_DESCRIBE_MODE
    const auto found = traits.find(mode);
    if (found == traits.end())
        fail("mode: expected one of Elemwise::Mode, got {}", static_cast<uint32_t>(mode));
    return found->second;
}

void Elemwise::deduce_shape(const TensorShapeArray& src, TensorShape& dst) {
    dst = as_operator<Call>([&] {
        if (src.empty()) fail("src: expected at least one shape, got none");
        TensorShape shape;
        for (size_t i = 0; i < src.size(); ++i) elemwise::broadcast_with(shape, src[i], i);
        return shape;
    });
}

void Elemwise::deduce_layout(const TensorLayoutArray& src, TensorLayout& dst) const {
    dst = as_operator<Call>([&] { return Call{param(), elemwise::all_unplaced(src), {}}.deduce(); });
}

std::vector<AlgorithmInfo> Elemwise::get_all_algorithms_info(const TensorLayoutArray& src,
                                                             const TensorLayout& dst) const {
    return Dispatch<Call>::algorithms(*this, {param(), elemwise::all_unplaced(src), unplaced(dst)});
}

void Elemwise::exec(const TensorNDArray& src, const TensorND& dst) {
    Dispatch<Call>::run(*this, {param(), src, dst}, {});
}

}  // namespace rondo
