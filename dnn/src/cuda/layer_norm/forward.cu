#include "cuda/layer_norm/kernel_table.cuh"
#include "cuda/layer_norm/parameter.cuh"
#include "cuda/layer_norm/row_queue.cuh"
#include "cuda/layer_norm/team.cuh"

namespace rondo::cuda::row_norm {
namespace {

enum Input : uint8_t { kData, kResidual };

/// Puts the rounded sum in the place of the data, and at `sum` unless that is null.
template <class Owned>
__device__ void add_residual(const Owned& columns, auto stage, typename Owned::T* sum) {
    columns.for_each_run([&](auto run) {
        auto x = stage.read(kData, run);
        const auto residual = stage.read(kResidual, run);
#pragma unroll
        for (int i = 0; i < run.kSize; ++i) x[i] += residual[i];
        stage.write(kData, run, x);
        if (sum != nullptr) columns.write(run, x, sum);
    });
}

/// Over the `count` elements that a warp holds of the row.
template <class Real>
__device__ Moments<Real> moments_about(Real pivot, const auto& columns, auto stage, int lanes, Real count) {
    Moments<Real> own{count, pivot};
    columns.for_each_run([&](auto run) {
        constexpr int kSize = decltype(run)::kSize;
        const auto x = stage.read(kData, run);
        const Real first = sum_of<kSize>([&](int i) { return x[i] - pivot; });
        const Real second = sum_of<kSize>([&](int i) { return (x[i] - pivot) * (x[i] - pivot); });
        own.first += columns.owns(run) ? first : 0;
        own.second += columns.owns(run) ? second : 0;
    });
    sum_lanes(lanes, own.first, own.second);
    return own;
}

template <class T, int kElements, Form form>
__global__ void __launch_bounds__(most_threads<T>(2, kElements), 1)
    normalize(const __grid_constant__ Job<ForwardTensors> job) {
    using Real = RealFor<T>;
    using Owned = Columns<T, kElements, form>;
    const Rows& rows = job.rows;
    const ForwardTensors& tensors = job.tensors;
    let_next_kernel_start();
    const Seat<form> seat(rows);
    const Owned columns(rows, seat);
    const Team<Real, form, true> team(rows, seat);
    const RowQueue<Owned, 1, 0> queue(rows, seat, columns,
                                      {{first_of<T>(tensors.data), first_of<T>(tensors.residual)}, {}});
    queue.warm_cache();
    Real count = columns.count();
    sum_lanes(seat.lanes, count);
    const Real inverse_width = inverse_width_of<Real>(rows);

    wait_for_earlier_kernels();
    Parameter weight(rows, columns, tensors.weight, 1), bias(rows, columns, tensors.bias, 0);
    queue.fill();
    team.open();
    if (seat.is_courier) return team.carry_messages();
    weight.complete();
    bias.complete();

    const auto measure = [&](auto stage, int turn) {
        if (queue.has_addend()) {
            const bool writes = tensors.sum && turn < seat.turns && seat.pass != Pass::MEASURE;
            add_residual(columns, stage, writes ? queue.in_row(first_of<T>(tensors.sum), turn) : nullptr);
        }
        if (seat.pass == Pass::FINISH) return Moments<Real>{};
        return balanced<Real>(
            !rows.rms, [&](Real pivot) { return moments_about(pivot, columns, stage, seat.lanes, count); });
    };
    const auto finish = [&](auto stage, int turn, const Moments<Real>& all) {
        const Real drift = rows.rms ? 0 : all.first * inverse_width;
        const Real rstd = rsqrt(sloped_relu(all.second * inverse_width - drift * drift).value + rows.eps);
        const Real shift = -drift * rstd;
        T* const dst = queue.in_row(first_of<T>(tensors.dst), turn);
        columns.for_each_run([&](auto run) {
            auto x = stage.read(kData, run);
#pragma unroll
            for (int i = 0; i < run.kSize; ++i)
                x[i] = ((x[i] - all.pivot) * rstd + shift) * weight[run.place() + i] + bias[run.place() + i];
            columns.write(run, x, dst);
        });
        if (seat.piece != 0 || seat.member != 0) return;
        if (tensors.mean) first_of<Real>(tensors.mean)[seat.row(rows, turn)] = all.pivot + drift;
        if (tensors.rstd) first_of<Real>(tensors.rstd)[seat.row(rows, turn)] = rstd;
    };
    take_turns(rows, seat, queue, team, measure, finish);
}

template <class T, int kElements, Form form>
struct Normalize {
    static const void* address() { return reinterpret_cast<const void*>(normalize<T, kElements, form>); }
};

}  // namespace

const void* forward_kernel(DType dtype, int elements, Form form) {
    return find_kernel<Normalize>(dtype, elements, form);
}

}  // namespace rondo::cuda::row_norm
