#include "cuda/layer_norm/kernel_table.cuh"
#include "cuda/layer_norm/row_queue.cuh"
#include "cuda/layer_norm/team.cuh"

namespace rondo::cuda::row_norm {
namespace {

enum Input : uint8_t { kData, kDiff, kDsum };

template <class Real>
struct Statistics {
    Real mean = 0, rstd = 0;

    __device__ Statistics(const Job<BackwardTensors>& job, const Seat& seat, int turn) {
        if (turn >= seat.turns) return;
        const int64_t row = seat.row(job.rows, turn);
        if (job.tensors.mean) mean = reinterpret_cast<const Real*>(job.tensors.mean.data)[row];
        rstd = reinterpret_cast<const Real*>(job.tensors.rstd.data)[row];
    }
};

/// Adds the sums of a block's teams in their order, into the group's rows. Takes over the queue's memory.
template <class T, Form form, int kElements, class Real>
__device__ void join_teams(const Real (&dweight)[kElements], const Real (&dbias)[kElements],
                           const Job<BackwardTensors>& job, const Seat& seat) {
    using Owned = Columns<T, kElements, form>;
    struct alignas(2 * sizeof(Real)) Both {
        Real dweight, dbias;
    };
    struct alignas(kVectorBytes) Run {
        Both lanes[Owned::kLanes];
    };
    const Tiling& tiling = job.rows.tiling;
    const int span = tiling.team_threads * kElements;
    Both* const windows = reinterpret_cast<Both*>(shared_memory());
    __syncthreads();
#pragma unroll
    for (int vector = 0; vector < Owned::kVectors; ++vector) {
        Run run;
#pragma unroll
        for (int i = 0; i < Owned::kLanes; ++i)
            run.lanes[i] = {dweight[vector * Owned::kLanes + i], dbias[vector * Owned::kLanes + i]};
        reinterpret_cast<Run*>(windows +
                               seat.team_in_block * span)[vector * tiling.team_threads + seat.member] = run;
    }
    __syncthreads();

    const int first_team = seat.team - seat.team_in_block;
    for (int column = threadIdx.x; column < job.rows.width; column += blockDim.x) {
        Both sum{};
#pragma unroll 4
        for (int team = 0; team < tiling.teams_per_block; ++team) {
            const Both term = windows[team * span + Owned::lead(job.rows, first_team + team) + column];
            sum = {sum.dweight + term.dweight, sum.dbias + term.dbias};
        }
        const auto put = [&](const View& view, Real value) {
            if (Owned::is_widened(view)) {
                view.at<Real>(0, seat.group, column) = value;
            } else if (view) {
                view.at<T>(0, seat.group, column) = convert<T>(value);
            }
        };
        put(job.tensors.dweight, sum.dweight);
        put(job.tensors.dbias, sum.dbias);
    }
}

template <class T, int kElements, Form form>
__global__ void __launch_bounds__(most_threads<T>(5, kElements), 1)
    differentiate(const __grid_constant__ Job<BackwardTensors> job) {
    using Real = RealFor<T>;
    const Rows& rows = job.rows;
    const BackwardTensors& tensors = job.tensors;
    const Pass pass = pass_of<form>(rows);
    let_next_kernel_start();
    const Seat seat(rows);
    const Columns<T, kElements, form> columns(rows, seat);
    Team<Real> team(rows, seat);
    const T* const inputs[] = {reinterpret_cast<const T*>(tensors.data.data),
                               reinterpret_cast<const T*>(tensors.diff.data),
                               reinterpret_cast<const T*>(tensors.dsum.data)};
    RowQueue<T, kElements, form, 2> queue(rows, seat, columns, inputs);
    const Real inverse_width = 1 / static_cast<Real>(rows.width);
    const bool adds_dsum = queue.has_addend();

    queue.warm_cache();
    wait_for_earlier_kernels();
    queue.fill();
    Statistics<Real> next(job, seat, 0);
    Real weight[kElements], dweight[kElements] = {}, dbias[kElements] = {};
    columns.read_parameter(tensors.weight, 1, weight);

    int64_t offset = seat.team * rows.width + columns.first;
    for (int turn = 0; turn < seat.warp_turns; ++turn, offset += rows.turn_stride) {
        const int64_t row = seat.row(rows, turn);
        const Statistics<Real> statistics = next;
        next = {job, seat, turn + 1};
        Moments<Real> all;
        if (pass == Pass::FINISH) all = team.saved(row);
        Real x[kElements], gradient[kElements];
        queue.wait();
        queue.read(kData, x);
        queue.read(kDiff, gradient);
        if (!adds_dsum) queue.advance();

#pragma unroll
        for (Real& value : x) value = (value - statistics.mean) * statistics.rstd;
        columns.mask(x, turn < seat.turns);
        columns.mask(gradient, turn < seat.turns);
#pragma unroll
        for (int i = 0; i < kElements; ++i) {
            dweight[i] += gradient[i] * x[i];
            dbias[i] += gradient[i];
            gradient[i] *= weight[i];
        }
        if (!tensors.ddata) continue;
        Moments<Real> own{.first = sum_of<kElements>([&](int i) { return gradient[i]; }),
                          .second = sum_of<kElements>([&](int i) { return gradient[i] * x[i]; })};
        if (pass != Pass::FINISH) sum_lanes(team.lanes(), own.first, own.second);
        if (pass == Pass::MEASURE) {
            team.save(own, row);
            continue;
        }
        if (pass == Pass::WHOLE) all = team.merge(own);

        const Real scale = -statistics.rstd * inverse_width;
        const Real through_mean = rows.rms ? 0 : all.first * scale;
        const Real through_spread = all.second * scale;
#pragma unroll
        for (int i = 0; i < kElements; ++i)
            gradient[i] = gradient[i] * statistics.rstd + (x[i] * through_spread + through_mean);
        if (adds_dsum) {
            queue.read(kDsum, x);
            queue.advance();
#pragma unroll
            for (int i = 0; i < kElements; ++i) gradient[i] += x[i];
        }
        if (turn < seat.turns) columns.write(gradient, reinterpret_cast<T*>(tensors.ddata.data) + offset);
    }
    if (rows.tiling.teams_per_block == 1) {
        columns.write_parameter(dweight, tensors.dweight, seat.group);
        columns.write_parameter(dbias, tensors.dbias, seat.group);
    } else if (tensors.dweight || tensors.dbias) {
        join_teams<T, form>(dweight, dbias, job, seat);
    }
    team.leave();
}

template <class T, int kElements, Form form>
struct Differentiate {
    static const void* address() { return reinterpret_cast<const void*>(differentiate<T, kElements, form>); }
};

}  // namespace

const void* backward_kernel(DType dtype, int elements, Form form) {
    return find_kernel<Differentiate>(dtype, elements, form);
}

}  // namespace rondo::cuda::row_norm
