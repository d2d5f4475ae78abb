#include "common/elemwise/pack_loop.h"
#include "cpu/layers/algorithms.h"
#include "cpu/layers/chunk.h"
#include "cpu/platform.h"

namespace rondo::cpu {

using elemwise::Problem;
using elemwise::Tensors;

namespace {

constexpr double kScalarBytesPerMicrosecond = 4e3;
/// Microseconds for each tensor and row.
constexpr double kRowCost = 0.01;

/// A tensor's elements along axis 0, from one column of one row on.
View row_view(const Problem& problem, const void* data, const int64_t* strides, int64_t row, int64_t column) {
    int64_t offset = column * strides[0];
    for (int axis = 1; axis < problem.axes; row /= problem.extents[axis++])
        offset += row % problem.extents[axis] * strides[axis];
    auto* const origin = static_cast<std::byte*>(const_cast<void*>(data));
    return {origin + offset * static_cast<int64_t>(problem.dtype.size()), 0, 0, strides[0],
            problem.dtype.enumv()};
}

void run_chunk(const Context& context, Map map, const Problem& problem, const Tensors& tensors, int64_t row,
               int64_t column, int64_t count) {
    Chunk chunks[elemwise::kMostSources];
    const float* sources[elemwise::kMostSources];
    for (int i = 0; i < problem.arity; ++i) {
        sources[i] = chunks[i].read(
            context, row_view(problem, tensors.sources[i], problem.source_strides[i], row, column), count);
    }
    const View dst = row_view(problem, tensors.dst, problem.dst_strides, row, column);
    float* const result = chunks[0].place_for(dst);
    map(sources, result, count);
    Chunk::write(context, result, dst, count);
}

Proposal<Tensors> propose_vectors(Context& context, const Problem& problem) {
    const Map map = context.kernels.map_for(problem.mode);
    if (map == nullptr) return Proposal<Tensors>::refuse("this mode has no vector form");
    if (problem.dtype == dtype::Float64()) return Proposal<Tensors>::refuse("it computes in Float32");
    const int64_t rows = problem.elements / problem.extents[0];
    const double alone =
        (problem.arity + 1) * (Context::copy_time(static_cast<double>(problem.dtype.size(problem.elements))) +
                               kRowCost * static_cast<double>(rows));
    const auto run = [&context, map, problem, rows, alone](const Tensors& tensors, std::byte* /*workspace*/) {
        Chunk::for_each(context, rows, problem.extents[0], alone,
                        [&](auto... place) { run_chunk(context, map, problem, tensors, place...); });
    };
    return propose_to<Tensors>(run, alone / context.threads.count());
}

}  // namespace

std::unique_ptr<ElemwiseAlgorithm> make_vector_elemwise(Context& context) {
    return make_algorithm<Problem, Tensors>("vectors", [&context](const Problem& problem, size_t /*limit*/) {
        return propose_vectors(context, problem);
    });
}

std::unique_ptr<ElemwiseAlgorithm> make_scalar_elemwise(Context& context) {
    return elemwise::make_pack_loop<float>("scalars", Platform{&context},
                                           kScalarBytesPerMicrosecond * context.threads.count());
}

}  // namespace rondo::cpu
