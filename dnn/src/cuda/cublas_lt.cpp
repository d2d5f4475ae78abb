#include "cuda/cublas_lt.h"

#include <cublasLt.h>

#include <algorithm>
#include <bit>

#include "common/fail.h"
#include "cuda/memo.h"

namespace rondo::cuda {
namespace {

void check(cublasStatus_t status, const char* doing) {
    if (status != CUBLAS_STATUS_SUCCESS)
        fail("cuBLASLt failed while {}: {}", doing, cublasLtGetStatusString(status));
}

cudaDataType data_type(DTypeEnum dtype) {
    switch (dtype) {
        case DTypeEnum::Float16: return CUDA_R_16F;
        case DTypeEnum::BFloat16: return CUDA_R_16BF;
        case DTypeEnum::Float32: return CUDA_R_32F;
        default: return CUDA_R_64F;
    }
}

/// A row-major matrix, which column-major cuBLASLt sees as its transpose.
struct Operand {
    DTypeEnum dtype;
    int64_t rows, columns, pitch;
    bool transposed;
    /// No kernel asks for more than 16 bytes, and a cap keeps the choice the same from chunk to chunk.
    uint32_t alignment;

    Operand(const View& view, int64_t used_rows, int64_t used_columns, bool transpose)
        : dtype(view.dtype),
          rows(transpose ? used_columns : used_rows),
          columns(transpose ? used_rows : used_columns),
          pitch(view.row_stride),
          transposed(transpose),
          alignment(1U << std::countr_zero(reinterpret_cast<uintptr_t>(view.data) | DType(dtype).size(pitch) |
                                           16U)) {}

    auto operator<=>(const Operand&) const = default;
};

/// All that the choice of a kernel depends on. cuBLASLt computes cᵀ = bᵀ·aᵀ, so its A is b.
struct Shape {
    Operand first, second, result;
    bool tf32;
    size_t workspace_bytes;

    auto operator<=>(const Shape&) const = default;
};

struct Choice {
    cublasLtMatmulDescOpaque_t description;
    cublasLtMatrixLayoutOpaque_t first, second, result;
    cublasLtMatmulAlgo_t algorithm;
};

void describe(Choice& choice, const Shape& shape) {
    const bool wide = shape.result.dtype == DTypeEnum::Float64;
    const cublasComputeType_t narrow = shape.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    check(cublasLtMatmulDescInit(&choice.description, wide ? CUBLAS_COMPUTE_64F : narrow,
                                 wide ? CUDA_R_64F : CUDA_R_32F),
          "describing a product");
    for (const auto& [attribute, operand] :
         {std::pair{CUBLASLT_MATMUL_DESC_TRANSA, shape.first}, {CUBLASLT_MATMUL_DESC_TRANSB, shape.second}}) {
        const cublasOperation_t operation = operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
        check(cublasLtMatmulDescSetAttribute(&choice.description, attribute, &operation, sizeof(operation)),
              "describing a product");
    }
    for (const auto& [layout, operand] : {std::pair{&choice.first, shape.first},
                                          {&choice.second, shape.second},
                                          {&choice.result, shape.result}}) {
        check(cublasLtMatrixLayoutInit(layout, data_type(operand.dtype), operand.columns, operand.rows,
                                       operand.pitch),
              "describing a matrix");
    }
}

Choice choose(cublasLtHandle_t handle, const Shape& shape) {
    Choice choice{};
    describe(choice, shape);
    cublasLtMatmulPreferenceOpaque_t preference{};
    check(cublasLtMatmulPreferenceInit(&preference), "choosing a kernel");
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
        check(cublasLtMatmulPreferenceSetAttribute(&preference, attribute, &value, sizeof(value)),
              "choosing a kernel");
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{shape.workspace_bytes});
    // The other schemes round partial sums to the result's dtype.
    if (DType(shape.result.dtype).size() == 2) {
        prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    }
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, shape.first.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, shape.second.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, shape.result.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, shape.result.alignment);

    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    check(cublasLtMatmulAlgoGetHeuristic(handle, &choice.description, &choice.first, &choice.second,
                                         &choice.result, &choice.result, &preference, 1, &best, &found),
          "choosing a kernel");
    if (found == 0)
        fail("cuBLASLt has no kernel for a {} x {} result", shape.result.rows, shape.result.columns);
    choice.algorithm = best.algo;
    return choice;
}

}  // namespace

struct CublasLt::State {
    cublasLtHandle_t handle = nullptr;
    Memo<Shape, Choice> choices;

    Choice& choice_for(const Shape& shape) {
        return choices.find(shape, [&] { return choose(handle, shape); });
    }
};

CublasLt::CublasLt() : m_state(std::make_unique<State>()) {
    check(cublasLtCreate(&m_state->handle), "starting");
}
CublasLt::~CublasLt() { cublasLtDestroy(m_state->handle); }

size_t CublasLt::workspace_bytes(const Matmul& product) {
    // Partial sums are of no use beyond a tile for each multiprocessor, or beyond the operands' own size.
    constexpr int64_t kLeastSplits = 3, kMostSplits = 32, kLeastSplitDepth = 256;
    constexpr double kLeastBytes = 64 << 10, kMostBytes = 8 << 20;
    const auto splits = static_cast<double>(std::min(product.k / kLeastSplitDepth, kMostSplits));
    const double partials =
        splits * static_cast<double>(product.m) * static_cast<double>(product.n) * sizeof(float);
    const auto operands =
        static_cast<double>(DType(product.a.dtype).size((product.m + product.n) * product.k));
    return static_cast<size_t>(
        std::clamp(splits >= kLeastSplits ? std::min(partials, operands) : 0, kLeastBytes, kMostBytes));
}

bool CublasLt::prefers_ragged(const Matmul& product) {
    // Its kernels for such rows are slow. They still beat a copy's launch at a short depth, and with pairs of
    // elements and few columns they beat its trip through memory.
    constexpr int64_t kShortDepth = 96, kFewResults = 1 << 20, kFewColumns = 128, kManyInputs = 1 << 22;
    return (product.k < kShortDepth && product.m * product.n < kFewResults) ||
           (product.k % 2 == 0 && product.a.row_stride % 2 == 0 && product.n <= kFewColumns &&
            product.m * product.k > kManyInputs);
}

void CublasLt::run(const Matmul& product, Workspace workspace, cudaStream_t stream) {
    Choice& choice = m_state->choice_for({{product.b, product.k, product.n, product.transpose_b},
                                          {product.a, product.m, product.k, product.transpose_a},
                                          {product.c, product.m, product.n, false},
                                          product.tf32,
                                          workspace.size});
    const auto multiply = [&]<class Scale>(Scale alpha) {
        const Scale beta = product.accumulate ? 1 : 0;
        check(cublasLtMatmul(m_state->handle, &choice.description, &alpha, product.b.data, &choice.first,
                             product.a.data, &choice.second, &beta, product.c.data, &choice.result,
                             product.c.data, &choice.result, &choice.algorithm, workspace.raw_ptr,
                             workspace.size, stream),
              "multiplying");
    };
    product.c.dtype == DTypeEnum::Float64 ? multiply(1.0) : multiply(1.0F);
}

}  // namespace rondo::cuda
