#include "cuda/layer_norm/kernel_table.cuh"
#include "cuda/layer_norm/row_queue.cuh"
#include "cuda/layer_norm/team.cuh"

namespace rondo::cuda::row_norm {
namespace {

/// Moves `x` to a pivot at the mean of what the warp holds of the row, and gives the sums about it.
template <class Owned, class Real, int kElements>
__device__ Moments<Real> center(Real (&x)[kElements], const Owned& columns, int lanes, Real count,
                                Real inverse_count, bool rms) {
    Moments<Real> own{.count = count};
    columns.mask(x);
    if (!rms) {
        own.pivot = sum_of<kElements>([&](int i) { return x[i]; });
        sum_lanes(lanes, own.pivot);
        own.pivot *= inverse_count;
#pragma unroll
        for (Real& value : x) value -= own.pivot;
        columns.mask(x);
    }
    own.first = sum_of<kElements>([&](int i) { return x[i]; });
    own.second = sum_of<kElements>([&](int i) { return x[i] * x[i]; });
    sum_lanes(lanes, own.first, own.second);
    return own;
}

template <class T, int kElements, Form form>
__global__ void __launch_bounds__(most_threads<T>(4, kElements), 1)
    normalize(const __grid_constant__ Job<ForwardTensors> job) {
    using Real = RealFor<T>;
    const Rows& rows = job.rows;
    const ForwardTensors& tensors = job.tensors;
    const Pass pass = pass_of<form>(rows);
    let_next_kernel_start();
    const Seat seat(rows);
    const Columns<T, kElements, form> columns(rows, seat);
    Team<Real> team(rows, seat);
    const T* const inputs[] = {reinterpret_cast<const T*>(tensors.data.data),
                               reinterpret_cast<const T*>(tensors.residual.data)};
    RowQueue<T, kElements, form, 1> queue(rows, seat, columns, inputs);
    Real count = __popc(columns.valid);
    sum_lanes(team.lanes(), count);
    const Real inverse_count = count == 0 ? 0 : 1 / count;
    const Real inverse_width = 1 / static_cast<Real>(rows.width);

    queue.warm_cache();
    wait_for_earlier_kernels();
    queue.fill();
    Real weight[kElements], bias[kElements];
    columns.read_parameter(tensors.weight, 1, weight);
    columns.read_parameter(tensors.bias, 0, bias);

    int64_t offset = seat.team * rows.width + columns.first;
    for (int turn = 0; turn < seat.warp_turns; ++turn, offset += rows.turn_stride) {
        const int64_t row = seat.row(rows, turn);
        const bool writes = turn < seat.turns && pass != Pass::MEASURE;
        Moments<Real> all;
        if (pass == Pass::FINISH) all = team.saved(row);
        Real x[kElements];
        queue.wait();
        queue.read(0, x);
        if (queue.has_addend()) {
            Real residual[kElements];
            queue.read(1, residual);
#pragma unroll
            for (int i = 0; i < kElements; ++i) x[i] += residual[i];
            const auto rounded = Words<T, kElements>::rounding(x);
#pragma unroll
            for (int i = 0; i < kElements; ++i) x[i] = rounded.template widened<Real>(i);
            if (tensors.sum && writes) columns.write(x, reinterpret_cast<T*>(tensors.sum.data) + offset);
        }
        queue.advance();

        Real pivot = all.pivot;
        if (pass == Pass::FINISH) {
#pragma unroll
            for (Real& value : x) value -= pivot;
        } else {
            const Moments<Real> own = center(x, columns, team.lanes(), count, inverse_count, rows.rms);
            if (pass == Pass::MEASURE) {
                team.save(own, row);
                continue;
            }
            pivot = own.pivot;
            all = team.merge(own);
        }
        if (!writes) continue;

        const Real drift = rows.rms ? 0 : all.first * inverse_width;
        const Real rstd = rsqrt(sloped_relu(all.second * inverse_width - drift * drift).value + rows.eps);
        const Real shift = (pivot - all.pivot - drift) * rstd;
#pragma unroll
        for (int i = 0; i < kElements; ++i) x[i] = (x[i] * rstd + shift) * weight[i] + bias[i];
        columns.write(x, reinterpret_cast<T*>(tensors.dst.data) + offset);
        if (seat.piece == 0 && seat.member == 0) {
            if (tensors.mean) reinterpret_cast<Real*>(tensors.mean.data)[row] = all.pivot + drift;
            if (tensors.rstd) reinterpret_cast<Real*>(tensors.rstd.data)[row] = rstd;
        }
    }
    team.leave();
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
