#include "cuda/split_product/split_product.h"

#include <algorithm>

#include "cuda/hopper_kernel.h"
#include "cuda/matmul_traits.h"
#include "cuda/split_product/division.h"
#include "cuda/tensor_map.h"

namespace rondo::cuda {
namespace split {
namespace {

/// A range of the depth of a or b.
struct Operand {
    View matrix;
    bool along_depth;

    Operand(const Matmul& product, bool is_b, int64_t first_depth)
        : matrix(is_b ? product.b : product.a),
          along_depth(is_b ? product.transpose_b : !product.transpose_a) {
        matrix = along_depth ? matrix.from(0, 0, first_depth) : matrix.from(0, first_depth);
    }

    CUtensorMap map(int lines, int depth) const {
        const cuuint64_t extents[] = {static_cast<cuuint64_t>(along_depth ? depth : lines),
                                      static_cast<cuuint64_t>(along_depth ? lines : depth)};
        const cuuint64_t pitch_bytes = matrix.row_stride * sizeof(float);
        return make_tensor_map(matrix.data, sizeof(float), extents, &pitch_bytes,
                               along_depth ? kTileLines : kSlabDepth);
    }
};

void pack(const Context& context, const Operand& operand, int lines, int depth, const Image& image) {
    const int64_t pitch = operand.matrix.row_stride;
    const PackJob job{reinterpret_cast<const float*>(operand.matrix.data),
                      operand.along_depth ? pitch : 1,
                      operand.along_depth ? 1 : pitch,
                      lines,
                      depth,
                      operand.along_depth && depth % 4 == 0 && is_aligned(operand.matrix),
                      image};
    Launch(context, dim3(image.lines / kPackLines, ceil_div(depth, kSlabDepth)), dim3(kPackThreads))
        .overlapped()
        .run(pack_kernel(), &job);
}

void add_shares(Primitives& primitives, const Matmul& product, View partials, int shares, bool accumulate) {
    constexpr int64_t kManyResults = 1 << 14;
    if (shares <= (product.m * product.n < kManyResults ? 4 : 16))
        return primitives.fold_rows(
            {product.c, partials, product.m, shares * product.m, product.n, accumulate});
    // As folds to one row each, many threads share the sum of each result.
    View result = product.c;
    result.step_stride = result.row_stride;
    std::swap(partials.step_stride, partials.row_stride);
    const RowFold fold{result, partials, 1, shares, product.n, accumulate, product.m};
    primitives.run_together({}, {&fold, 1}, {});
}

void run_pass(const Context& context, Primitives& primitives, const Matmul& product, const Division& division,
              int64_t first_depth, std::byte* workspace) {
    const auto depth =
        static_cast<int>(std::min<int64_t>(division.pass_slabs * kSlabDepth, product.k - first_depth));
    const int slabs = ceil_div(depth, kSlabDepth), shares = ceil_div(slabs, division.share_slabs);
    const bool accumulate = product.accumulate || first_depth > 0;
    const Image image = division.image_at(division.image.in(workspace));
    pack(context, {product, !division.streams_b, first_depth}, division.packed_lines, depth, image);

    const Operand streamed(product, division.streams_b, first_depth);
    const bool mapped = is_aligned(streamed.matrix);
    const MultiplyJob job{.streamed = mapped ? streamed.map(division.streamed_lines, depth) : CUtensorMap{},
                          .ragged = mapped ? nullptr : reinterpret_cast<const float*>(streamed.matrix.data),
                          .ragged_pitch = static_cast<int>(streamed.matrix.row_stride),
                          .depth = depth,
                          .image = image,
                          .streamed_lines = division.streamed_lines,
                          .packed_lines = division.packed_lines,
                          .streamed_tiles = division.streamed_tiles(),
                          .packed_tiles = division.packed_tiles(),
                          .items = division.streamed_tiles() * division.packed_tiles() * shares,
                          .slabs = slabs,
                          .share_slabs = division.share_slabs,
                          .result = shares == 1 ? product.c
                                                : View::dense(division.partials.in(workspace),
                                                              dtype::Float32(), product.m, product.n),
                          .streams_b = division.streams_b,
                          .accumulate = accumulate && shares == 1};
    Launch(context, dim3(std::min(job.items, context.multiprocessors)), dim3(kMultiplyThreads),
           kMultiplySharedBytes)
        .overlapped()
        .run(multiply_kernel({division.width, division.parts, streamed.along_depth}), &job);
    if (shares > 1) add_shares(primitives, product, job.result, shares, accumulate);
}

bool load_kernels(const Context& context) {
    for (const int width : kTileWidths) {
        for (int form = 0; form < 4; ++form) {
            if (!load_hopper_kernel(context, multiply_kernel({width, 1 + form / 2, form % 2 == 0}),
                                    kMultiplyThreads, kMultiplySharedBytes))
                return false;
        }
    }
    return true;
}

}  // namespace
}  // namespace split

SplitProduct::SplitProduct(const Context& context)
    : m_context(context), m_available(split::load_kernels(context)) {}

bool SplitProduct::takes(const Matmul& product) const {
    constexpr int64_t kMostExtent = int64_t{1} << 30, kMostResults = int64_t{1} << 40;
    const auto fits = [](const View& view, bool along_depth) {
        return view.dtype == DTypeEnum::Float32 && view.row_stride < kMostExtent &&
               (along_depth || is_aligned(view));
    };
    const auto [least, most] = std::minmax({product.m, product.n, product.k});
    return m_available && fits(product.a, !product.transpose_a) && fits(product.b, product.transpose_b) &&
           fits(product.c, false) && product.n % kPack == 0 && least > 0 && most < kMostExtent &&
           product.m * product.n < kMostResults;
}

size_t SplitProduct::workspace_bytes(const Matmul& product) const {
    constexpr size_t kLeastRoom = size_t{12} << 20, kMostRoom = size_t{48} << 20;
    // In proportion to the caller's own memory.
    const size_t streamed = dtype::Float32().size(std::max(product.m, product.n) * product.k);
    const size_t room = std::clamp(streamed / 3 * 2, kLeastRoom, kMostRoom);
    const auto division =
        takes(product) ? split::divide(product, m_context.multiprocessors, room) : std::nullopt;
    return division ? division->bytes() : 0;
}

bool SplitProduct::prefers_ragged(const Matmul& product) const {
    return split::spares_a_copy(product) && workspace_bytes(product) != 0;
}

bool SplitProduct::try_run(const Matmul& product, Workspace workspace, Primitives& primitives) const {
    const auto division =
        takes(product) ? split::divide(product, m_context.multiprocessors, workspace.size) : std::nullopt;
    if (!division) return false;
    for (int64_t depth = 0; depth < product.k; depth += division->pass_slabs * split::kSlabDepth)
        split::run_pass(m_context, primitives, product, *division, depth, workspace.raw_ptr);
    return true;
}

}  // namespace rondo::cuda
