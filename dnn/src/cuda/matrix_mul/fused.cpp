#include "cuda/matrix_mul/fused.h"

#include <algorithm>

#include "common/fail.h"
#include "cuda/layers.h"
#include "cuda/tensor_map.h"

namespace rondo::cuda {
namespace fused {
namespace {

using matrix_mul::Problem;
using matrix_mul::Tensors;

constexpr int64_t kMostExtent = int64_t{1} << 30;

Operand make_operand(const View& view, int64_t extent, int64_t k, bool along_k, bool mapped) {
    Operand operand{
        {}, reinterpret_cast<const uint16_t*>(view.data), view.row_stride, static_cast<int>(extent), along_k};
    if (!mapped) return operand;
    const cuuint64_t extents[] = {static_cast<cuuint64_t>(along_k ? k : extent),
                                  static_cast<cuuint64_t>(along_k ? extent : k)};
    const cuuint64_t pitch_bytes = view.row_stride * sizeof(uint16_t);
    operand.map = make_tensor_map(view.data, sizeof(uint16_t), extents, &pitch_bytes, kBox);
    return operand;
}

struct Schedule {
    TileShape shape;
    int tile_rows, tile_columns, blocks;

    Schedule(const Context& context, const Problem& problem, TileShape tile)
        : shape(tile),
          tile_rows(static_cast<int>(ceil_div(problem.m, tile.rows * kBox))),
          tile_columns(static_cast<int>(ceil_div(problem.n, tile.columns * kBox))),
          blocks(std::min(tile_rows * tile_columns, context.multiprocessors)) {}

    /// Fitted on an H200.
    double cost(const Problem& problem) const {
        const int area = shape.rows * shape.columns;
        const double products = static_cast<double>(ceil_div(problem.k, kBox)) * (0.125 + 0.069 * area);
        const double epilogue = 0.9 + 1.45 * area;
        const int tiles = ceil_div(tile_rows * tile_columns, blocks);
        const double busy =
            std::max(tiles * products, ceil_div(tiles, kCrews) * (products + epilogue) - epilogue);
        const size_t bytes = problem.dtype.size((problem.m + problem.n) * problem.k +
                                                problem.result_sized_tensors * problem.m * problem.n);
        const double memory = static_cast<double>(bytes) / kBytesPerMicrosecond;
        return std::max(busy, memory) + std::min(busy, memory) / 3 + epilogue / 2 + kLaunchMicroseconds;
    }
};

Schedule best_schedule(const Context& context, const Problem& problem) {
    const auto cost = [&](TileShape shape) { return Schedule(context, problem, shape).cost(problem); };
    return {context, problem, std::ranges::min(kTileShapes, {}, cost)};
}

bool has_whole_packs(const Problem& problem, const matrix_mul::EpilogueTensors& tensors) {
    const View matrices[] = {tensors.residuals[0], tensors.residuals[1], tensors.dst, tensors.pre_activation};
    return problem.n % kPack == 0 && std::ranges::all_of(matrices, [](const View& view) {
               return !view || (view.rows_aligned_to(kPack) && view.row_stride <= kMostExtent);
           });
}

void launch(const Context& context, const Problem& problem, const Schedule& schedule,
            const Tensors& tensors) {
    const bool mapped = tensors.a.rows_aligned_to(kPack) && tensors.b.rows_aligned_to(kPack);
    const Job job{make_operand(tensors.a, problem.m, problem.k, !problem.transpose_a, mapped),
                  make_operand(tensors.b, problem.n, problem.k, problem.transpose_b, mapped),
                  static_cast<int>(problem.k),
                  mapped,
                  schedule.tile_rows,
                  schedule.tile_columns,
                  problem.formula,
                  tensors.epilogue};
    Launch(context, dim3(schedule.blocks), dim3(schedule.shape.threads()), kSharedBytes)
        .overlapped()
        .run(kernel_for(problem.dtype, schedule.shape, has_whole_packs(problem, tensors.epilogue)), &job);
}

/// Why the kernel cannot run the problem; null if it can.
const char* obstacle(const Context& context, const Problem& problem) {
    if (problem.dtype.size() != 2 || problem.result_dtype != problem.dtype)
        return "takes only 16-bit tensors";
    if (!problem.has_epilogue || problem.k == 0) return "there is nothing to fuse";
    if (problem.a_pitch % kPack != 0 || problem.b_pitch % kPack != 0)
        return "needs row strides of A and B that are multiples of 8";
    if (std::max({problem.m, problem.n, problem.k, problem.a_pitch, problem.b_pitch}) > kMostExtent)
        return "takes extents and strides up to 2^30";
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel_for(problem.dtype, kTileShapes[0], true)),
          "loading the kernels");
    return context.kernel_architecture == 90 && attributes.maxThreadsPerBlock >= kTileShapes[0].threads()
               ? nullptr
               : "needs a Hopper GPU and a build for sm_90a";
}

Proposal<Tensors> propose(const Context& context, const Problem& problem) {
    if (const char* reason = obstacle(context, problem)) return Proposal<Tensors>::refuse(reason);
    const Schedule schedule = best_schedule(context, problem);
    for (const bool whole_packs : {false, true})
        check(cudaFuncSetAttribute(kernel_for(problem.dtype, schedule.shape, whole_packs),
                                   cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes),
              "loading the kernels");
    return propose_to<Tensors>(
        [&context, problem, schedule](const Tensors& tensors, std::byte*) {
            launch(context, problem, schedule, tensors);
        },
        schedule.cost(problem));
}

}  // namespace
}  // namespace fused

std::unique_ptr<matrix_mul::MatrixMulAlgorithm> make_fused_product(const Context& context) {
    return make_algorithm<matrix_mul::Problem, matrix_mul::Tensors>(
        "fused", [&context](const matrix_mul::Problem& problem, size_t /*workspace_limit*/) {
            return fused::propose(context, problem);
        });
}

}  // namespace rondo::cuda
