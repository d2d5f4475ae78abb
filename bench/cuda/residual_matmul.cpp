// GELU(A·Bᵀ + bias) + residual1 + residual2 beside cuBLASLt followed by one kernel written for just that.
#include <cublasLt.h>
#include <cmath>
#include <print>

#include "bench/cuda/cold_calls.h"
#include "bench/cuda/plain_kernels.h"

namespace rondo::bench {
namespace {

const std::vector<Extents> kShapes{
    {32768, 128, 512}, {16384, 1024, 256}, {8192, 768, 3072}, {4096, 4096, 1024}, {32, 640, 640}};

void check(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasLtGetStatusString(status));
}

/// C = A·Bᵀ by each of the kernels that cuBLASLt ranks first.
class PeerProduct {
public:
    static constexpr size_t kWorkspaceBytes = 32 << 20;

    PeerProduct(const Handle& handle, size_t m, size_t n, size_t k, const Precision& precision)
        : m_workspace(harness::make_bytes(handle, kWorkspaceBytes)) {
        constexpr int kCandidates = 4;
        const cudaDataType narrow = precision.dtype == dtype::Float16() ? CUDA_R_16F : CUDA_R_16BF;
        const cudaDataType type = precision.dtype.size() == 2 ? narrow : CUDA_R_32F;
        cublasLtHandle_t created = nullptr;
        check(cublasLtCreate(&created));
        m_handle.reset(created, cublasLtDestroy);
        // Column-major, this is Cᵀ = B·Aᵀ.
        const cublasOperation_t transposed = CUBLAS_OP_T;
        check(cublasLtMatmulDescInit(
            &m_product, precision.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F));
        check(cublasLtMatmulDescSetAttribute(&m_product, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                                             sizeof(transposed)));
        check(cublasLtMatrixLayoutInit(&m_a, type, k, m, k));
        check(cublasLtMatrixLayoutInit(&m_b, type, k, n, k));
        check(cublasLtMatrixLayoutInit(&m_c, type, n, m, n));
        cublasLtMatmulPreferenceOpaque_t preference{};
        check(cublasLtMatmulPreferenceInit(&preference));
        check(cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                                   &kWorkspaceBytes, sizeof(kWorkspaceBytes)));
        int found = 0;
        candidates.resize(kCandidates);
        check(cublasLtMatmulAlgoGetHeuristic(created, &m_product, &m_b, &m_a, &m_c, &m_c, &preference,
                                             kCandidates, candidates.data(), &found));
        candidates.resize(found);
    }

    void run(const cublasLtMatmulAlgo_t& kernel, const TensorND& a, const TensorND& b, const TensorND& c,
             cudaStream_t stream) {
        const float one = 1, zero = 0;
        check(cublasLtMatmul(m_handle.get(), &m_product, &one, b.raw_ptr(), &m_b, a.raw_ptr(), &m_a, &zero,
                             c.raw_ptr(), &m_c, c.raw_ptr(), &m_c, &kernel, m_workspace.view().raw_ptr(),
                             kWorkspaceBytes, stream));
    }

    std::vector<cublasLtMatmulHeuristicResult_t> candidates;

private:
    harness::Tensor m_workspace;
    std::shared_ptr<cublasLtContext> m_handle;
    cublasLtMatmulDescOpaque_t m_product{};
    cublasLtMatrixLayoutOpaque_t m_a{}, m_b{}, m_c{};
};

Measurement measure(Handle& handle, const GpuTimer& timer, const Extents& extents, const Precision& precision,
                    const ExecutionPolicy& policy) {
    const size_t m = extents[0], n = extents[1], k = extents[2];
    if (n % 8 != 0) throw std::runtime_error("the peer takes only an N that is a multiple of 8");
    const DType dtype = precision.dtype;
    ColdCalls calls(handle, timer, dtype.size((m + n) * k + 3 * m * n));
    const auto a = calls.make({m, k}, dtype, 3), b = calls.make({n, k}, dtype, 1 / std::sqrt(k)),
               bias = calls.make({n}, dtype);
    const auto first = calls.make({m, n}, dtype), second = calls.make({m, n}, dtype),
               dst = calls.make({m, n}, dtype);

    ResidualMatrixMul block(&handle);
    block.param() = {.transposeB = true,
                     .compute_mode = precision.tf32 ? param::ComputeMode::TF32 : param::ComputeMode::DEFAULT,
                     .activation = param::ResidualMatrixMul::Unary::GELU};
    block.execution_policy() = policy;
    const size_t bytes = block.get_workspace_in_bytes(a.layout, b.layout, bias.layout, first.layout,
                                                      second.layout, dst.layout, {});
    const harness::Tensor workspace = harness::make_bytes(handle, bytes);
    const double time = calls.time([&](size_t i) {
        block.exec(a[i], b[i], bias[i], first[i], second[i], dst[i], {}, workspace.workspace());
    });
    Measurement row{name_of(extents),
                    precision,
                    "infer",
                    {block.last_algorithm(), time, bytes},
                    {"cuBLASLt+kernel", INFINITY, PeerProduct::kWorkspaceBytes}};
    const std::vector<double> results = dst.storage.sample();

    PeerProduct product(handle, m, n, k, precision);
    for (const auto& candidate : product.candidates) {
        const auto both = [&](size_t i) {
            product.run(candidate.algo, a[i], b[i], dst[i], timer.stream());
            plain_residual_block(dst[i], bias[i], first[i], second[i], timer.stream());
        };
        row.peer.microseconds = std::min(row.peer.microseconds, calls.time(both));
    }
    row.error = harness::relative_error(results, dst.storage.sample());
    return row;
}

const Suite kSuite("cuda", "residual_matmul", [](const Options& options, Report& report) {
    std::println("{}, cuBLASLt {}", gpu_name(), cublasLtGetVersion());
    measure_each(options, kShapes, report, measure);
});

}  // namespace
}  // namespace rondo::bench
