#include <cuda/ptx>

#include "cuda/mma.cuh"
#include "cuda/pair.cuh"
#include "cuda/split_product.h"
#include "cuda/wgmma.cuh"

namespace rondo::cuda {
namespace {

/// A block computes a square tile. Half of its threads split the operands; the two other warpgroups multiply.
constexpr int kTile = 128;
constexpr int kSideThreads = 256;
constexpr int kThreads = 2 * kSideThreads;

constexpr int kSlabDepth = 32;
constexpr int kParts = 3;

// Shared memory holds two slabs of [operand][part][8 depths][line], which is wgmma's layout without a
// swizzle.
constexpr int kChunkDepth = 8;
constexpr int kChunks = kSlabDepth / kChunkDepth;
constexpr int kSlabVectors = 2 * kParts * kChunks * kTile;
constexpr int kSharedBytes = 2 * kSlabVectors * sizeof(uint4);

/// Its lines are the result's rows for a, and its columns for b.
struct Operand {
    const float* data;
    int pitch, lines;
};

/// The grid is (tiles, shares of the depth). Each share writes a result of its own.
struct Job {
    Operand a, b;
    int depth, share;
    float* c;
    int64_t c_pitch;
    bool accumulate;
};

#if __CUDA_ARCH__ == 900

constexpr int kGroupThreads = 128;

__device__ int place_of(int operand, int part, int chunk, int line) {
    return ((operand * kParts + part) * kChunks + chunk) * kTile + line;
}

/// Rounds two values to BFloat16 and leaves the rest in their place. Only the last part may be infinite: it
/// meets just the other operand's first part, which has that value's sign.
__device__ __forceinline__ unsigned take_part(float* two, bool last) {
    Pair<__nv_bfloat16> part = Pair<__nv_bfloat16>::of(two[0], two[1]);
    if (!last) asm("cvt.rn.satfinite.bf16x2.f32 %0, %1, %2;" : "=r"(part.word[0]) : "f"(two[1]), "f"(two[0]));
    two[0] -= part[0];
    two[1] -= part[1];
    return part.word[0];
}

/// Carries a thread's share of one operand's slab from global memory, through registers, to its split form.
template <bool depth_is_contiguous>
class Splitter {
    static constexpr int kPieces = kTile * kChunks / kSideThreads;

public:
    __device__ Splitter(const Operand& operand, int first_line)
        : m_operand(operand), m_first_line(first_line) {}

    /// A chunk that would pass `end` moves back, and split_into() zeroes what it then repeats: a load without
    /// a
    /// condition can stay in flight until its use.
    __device__ __forceinline__ void load(int at, int end) {
#pragma unroll
        for (int piece = 0; piece < kPieces; ++piece) {
            // A line past the matrix repeats the last; its results are dropped.
            const int source_line = min(m_first_line + line(piece), m_operand.lines - 1);
            const int depth = min(at + chunk(piece) * kChunkDepth, end - kChunkDepth);
            if constexpr (depth_is_contiguous) {
#pragma unroll
                for (int half = 0; half < 2; ++half) {
                    reinterpret_cast<uint4*>(m_values[piece])[half] = reinterpret_cast<const uint4*>(
                        m_operand.data + source_line * int64_t{m_operand.pitch} + depth)[half];
                }
            } else {
                const float* next = m_operand.data + source_line + depth * int64_t{m_operand.pitch};
#pragma unroll
                for (int k = 0; k < kChunkDepth; ++k, next += m_operand.pitch) m_values[piece][k] = *next;
            }
        }
    }

    __device__ __forceinline__ void split_into(uint4* slab, int operand, int depths) {
        if (depths < kSlabDepth) {
#pragma unroll
            for (int index = 0; index < kPieces * kChunkDepth; ++index) {
                const int piece = index / kChunkDepth, k = index % kChunkDepth;
                if (k < (chunk(piece) + 1) * kChunkDepth - depths) m_values[piece][k] = 0;
            }
        }
#pragma unroll
        for (int piece = 0; piece < kPieces; ++piece) {
            const auto take = [&](int part, int k) {
                return take_part(&m_values[piece][k], part + 1 == kParts);
            };
#pragma unroll
            for (int part = 0; part < kParts; ++part)
                slab[place_of(operand, part, chunk(piece), line(piece))] = {take(part, 0), take(part, 2),
                                                                            take(part, 4), take(part, 6)};
        }
    }

private:
    // Eight neighbouring lanes always take neighbouring lines, which keeps their stores on different banks.
    __device__ static int line(int piece) {
        return depth_is_contiguous ? piece * kTile / kPieces + threadIdx.x / kWarpSize * 8 + threadIdx.x % 8
                                   : threadIdx.x % kTile;
    }
    __device__ static int chunk(int piece) {
        return depth_is_contiguous ? threadIdx.x % kWarpSize / 8
                                   : piece * kChunks / kPieces + threadIdx.x / kTile;
    }

    const Operand& m_operand;
    int m_first_line;
    alignas(16) float m_values[kPieces][kChunkDepth];
};

/// A thread's sums of a warpgroup's 64 × 128 half of the tile.
class TileSums {
    static constexpr int kCount = kTile / 2 * kTile / kGroupThreads;

public:
    /// Tensor cores truncate as they add, so the small products go first, and each slab starts afresh.
    __device__ __forceinline__ void add(const uint4* slab) {
        ::cuda::ptx::fence_proxy_async(::cuda::ptx::space_shared);
        open_products();
#pragma unroll
        for (int order = kParts - 1; order >= 0; --order) {
#pragma unroll
            for (int index = 0; index < (order + 1) * kChunks / 2; ++index) {
                const int part = index / (kChunks / 2), chunk = index % (kChunks / 2) * 2;
                multiply(slab + place_of(0, part, chunk, thread() / kGroupThreads * kTile / 2),
                         slab + place_of(1, order - part, chunk, 0), order != kParts - 1 || index != 0);
            }
        }
        close_products();

        wait_for_products<0>();
        pin(m_slab);
#pragma unroll
        for (int i = 0; i < kCount; ++i) m_total[i] += m_slab[i];
    }

    /// Calls visit(two sums, their place in c) for those inside the matrix.
    __device__ __forceinline__ void for_each_pair(const Job& job, int first_row, int first_column,
                                                  auto visit) {
#pragma unroll
        for (int half = 0; half < 2; ++half) {
            const int row = first_row + thread() / kWarpSize * kFragmentSize + fragment_line() + 8 * half;
            float* const line = job.c + (int64_t{blockIdx.y} * job.a.lines + row) * job.c_pitch +
                                first_column + 2 * fragment_quarter();
            const int columns = row < job.a.lines ? job.b.lines - first_column : 0;
#pragma unroll
            for (int column = 0; column < kTile; column += 8) {
                if (column < columns)
                    visit(&m_total[column / 2 + 2 * half], *reinterpret_cast<float2*>(line + column));
            }
        }
    }

private:
    __device__ static int thread() { return threadIdx.x - kSideThreads; }

    /// The start, the distance between chunks and the distance between groups of 8 lines, each in 16 bytes.
    __device__ static uint64_t descriptor(const uint4* start) {
        return (__cvta_generic_to_shared(start) & 0x3FFFF) >> 4 | uint64_t{kTile} << 16 | uint64_t{8} << 32;
    }

    __device__ __forceinline__ void multiply(const uint4* a, const uint4* b, bool adds) {
        if (adds) return start_product<__nv_bfloat16, true, true>(m_slab, descriptor(a), descriptor(b));
        start_product<__nv_bfloat16, true, true, false>(m_slab, descriptor(a), descriptor(b));
    }

    float m_slab[kCount] = {}, m_total[kCount] = {};
};

/// A block's share of the product. The two sides meet once per slab, and one works a slab ahead of the other.
class TileProduct {
public:
    __device__ explicit TileProduct(const Job& job)
        : m_job(job),
          m_first_row(blockIdx.x / ceil_div(job.b.lines, kTile) * kTile),
          m_first_column(blockIdx.x % ceil_div(job.b.lines, kTile) * kTile),
          m_begin(blockIdx.y * job.share),
          m_end(min(m_begin + job.share, job.depth)) {}

    template <bool transpose_a, bool transpose_b>
    __device__ __forceinline__ void split() const {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 88;");
        Splitter<!transpose_a> a(m_job.a, m_first_row);
        Splitter<transpose_b> b(m_job.b, m_first_column);
        a.load(m_begin, m_end);
        b.load(m_begin, m_end);
#pragma unroll 1
        for (int at = m_begin; at < m_end; at += kSlabDepth) {
            a.split_into(slab(at), 0, m_end - at);
            a.load(at + kSlabDepth, m_end);
            b.split_into(slab(at), 1, m_end - at);
            b.load(at + kSlabDepth, m_end);
            meet();
        }
    }

    __device__ __forceinline__ void multiply() const {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 168;");
        TileSums sums;
        if (m_job.accumulate) {
            sums.for_each_pair(m_job, m_first_row, m_first_column, [](float* two, float2 place) {
                two[0] = place.x;
                two[1] = place.y;
            });
        }
#pragma unroll 1
        for (int at = m_begin; at < m_end; at += kSlabDepth) {
            meet();
            sums.add(slab(at));
        }
        sums.for_each_pair(m_job, m_first_row, m_first_column,
                           [](const float* two, float2& place) { place = {two[0], two[1]}; });
    }

private:
    __device__ static void meet() { asm volatile("bar.sync 0;" ::: "memory"); }
    __device__ static uint4* slab(unsigned at) {
        extern __shared__ __align__(128) uint4 slabs[];
        return slabs + at / kSlabDepth % 2 * kSlabVectors;
    }

    const Job& m_job;
    int m_first_row, m_first_column, m_begin, m_end;
};

#endif

template <bool transpose_a, bool transpose_b>
__global__ void __launch_bounds__(kThreads, 1)
    split_product_kernel([[maybe_unused]] const __grid_constant__ Job job) {
#if __CUDA_ARCH__ == 900
    const TileProduct tile(job);
    wait_for_earlier_kernels();
    threadIdx.x < kSideThreads ? tile.split<transpose_a, transpose_b>() : tile.multiply();
#endif
}

const void* kernel_of(bool transpose_a, bool transpose_b) {
    return reinterpret_cast<const void*>(
        transpose_a ? split_product_kernel<true, false>
                    : (transpose_b ? split_product_kernel<false, true> : split_product_kernel<false, false>));
}

bool can_split(const Matmul& product) {
    const auto fits = [](const View& view) {
        return view.dtype == DTypeEnum::Float32 && view.row_stride < (1 << 30) &&
               View{view.data, 0, view.row_stride, 1, view.dtype}.rows_aligned_to(4);
    };
    const bool whole_chunks = product.transpose_a ? !product.transpose_b : product.k % kChunkDepth == 0;
    return !product.tf32 && fits(product.a) && fits(product.b) && fits(product.c) && whole_chunks &&
           product.n % kPack == 0 && std::max({product.m, product.n, product.k}) < (1 << 30);
}

}  // namespace

SplitProduct::SplitProduct(const Context& context) : m_context(context) {
    for (const void* kernel : {kernel_of(false, false), kernel_of(false, true), kernel_of(true, false)}) {
        if (context.kernel_architecture == 90)
            check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes),
                  "loading the kernels");
    }
}

bool SplitProduct::try_run(const Matmul& product, Workspace workspace, Primitives& primitives) const {
    // Microseconds, and the multiply-adds of one multiprocessor in one of them.
    constexpr double kSlabCost = 1.7, kTileCost = 4.5, kFoldCost = 3.0, kPlainCost = 3.0, kPlainRate = 1.6e5;
    if (m_context.kernel_architecture != 90 || !can_split(product) || product.m * product.n == 0 ||
        product.k < kChunkDepth)
        return false;
    const int64_t tiles = ceil_div(product.m, kTile) * ceil_div(product.n, kTile);
    const int64_t slabs = ceil_div(product.k, kSlabDepth);
    const auto room = static_cast<int64_t>(workspace.size / sizeof(float)) / (product.m * product.n);
    const int64_t share =
        ceil_div(slabs, std::max<int64_t>(std::min({m_context.multiprocessors / tiles, room, slabs / 4}), 1));
    const int64_t shares = ceil_div(slabs, share);
    const double cost = static_cast<double>(ceil_div(tiles * shares, m_context.multiprocessors)) *
                            (static_cast<double>(share) * kSlabCost + kTileCost) +
                        (shares > 1 ? kFoldCost : 0);
    if (cost > kPlainCost + static_cast<double>(product.m * product.n * product.k) /
                                (kPlainRate * m_context.multiprocessors))
        return false;

    const View result =
        shares == 1 ? product.c : View::dense(workspace.raw_ptr, dtype::Float32(), 0, product.n);
    const auto operand = [](const View& view, int64_t lines) {
        return Operand{&view.at<float>(0, 0, 0), static_cast<int>(view.row_stride), static_cast<int>(lines)};
    };
    const Job job{operand(product.a, product.m),    operand(product.b, product.n),
                  static_cast<int>(product.k),      static_cast<int>(share * kSlabDepth),
                  &result.at<float>(0, 0, 0),       result.row_stride,
                  product.accumulate && shares == 1};
    Launch(m_context, dim3(tiles, shares), dim3(kThreads), kSharedBytes)
        .overlapped()
        .run(kernel_of(product.transpose_a, product.transpose_b), &job);
    if (shares > 1)
        primitives.fold_rows(
            {product.c, result, product.m, shares * product.m, product.n, product.accumulate});
    return true;
}

}  // namespace rondo::cuda
