#include "cuda/layer_norm/column_sums.cuh"
#include "cuda/layer_norm/kernel_table.cuh"
#include "cuda/layer_norm/parameter.cuh"
#include "cuda/layer_norm/row_queue.cuh"
#include "cuda/layer_norm/team.cuh"

namespace rondo::cuda::row_norm {
namespace {

enum Input : uint8_t { kData, kDiff, kDsum };
enum Statistic : uint8_t { kMean, kRstd };

template <class T, int kElements, Form form>
__global__ void __launch_bounds__(most_threads<T>(3, kElements), 1)
    differentiate(const __grid_constant__ Job<BackwardTensors> job) {
    using Real = RealFor<T>;
    using Owned = Columns<T, kElements, form>;
    const Rows& rows = job.rows;
    const BackwardTensors& tensors = job.tensors;
    let_next_kernel_start();
    const Seat<form> seat(rows);
    const Owned columns(rows, seat);
    const Team<Real, form, false> team(rows, seat);
    const RowQueue<Owned, 2, 2> queue(
        rows, seat, columns,
        {{first_of<T>(tensors.data), first_of<T>(tensors.diff), first_of<T>(tensors.dsum)},
         {first_of<Real>(tensors.mean), first_of<Real>(tensors.rstd)}});
    queue.warm_cache();
    const Real inverse_width = inverse_width_of<Real>(rows);

    wait_for_earlier_kernels();
    Parameter weight(rows, columns, tensors.weight, 1);
    queue.fill();
    team.open();
    if (seat.is_courier) return team.carry_messages();
    weight.complete();
    typename Owned::Values dweight = {}, dbias = {};

    const auto mean_in = [&](auto stage) { return rows.rms ? 0 : stage.statistic(kMean); };
    // Σ diff·weight and Σ diff·weight·normalized.
    const auto measure = [&](auto stage, int) {
        Moments<Real> own;
        if (seat.pass == Pass::FINISH) return own;
        // The mean of 16-bit data cannot be so many spreads from 0 that float32 loses the difference.
        const Real mean = mean_in(stage), pivot = sizeof(T) == 2 ? 0 : mean;
        columns.for_each_run([&](auto run) {
            constexpr int kSize = decltype(run)::kSize;
            const auto x = stage.read(kData, run), diff = stage.read(kDiff, run);
            const auto weighted = [&](int i) { return diff[i] * weight[run.place() + i]; };
            const Real first = sum_of<kSize>(weighted);
            const Real second = sum_of<kSize>([&](int i) { return weighted(i) * (x[i] - pivot); });
            own.first += columns.owns(run) ? first : 0;
            own.second += columns.owns(run) ? second : 0;
        });
        if (sizeof(T) == 2) own.second -= mean * own.first;
        own.second *= stage.statistic(kRstd);
        sum_lanes(seat.lanes, own.first, own.second);
        return own;
    };
    const auto finish = [&](auto stage, int turn, const Moments<Real>& all) {
        const Real mean = mean_in(stage), rstd = stage.statistic(kRstd);
        const Real through_mean = rows.rms ? 0 : -all.first * inverse_width * rstd;
        const Real through_spread = -all.second * inverse_width * rstd * rstd;
        T* const ddata = queue.in_row(first_of<T>(tensors.ddata), turn);
        columns.for_each_run([&](auto run) {
            const auto x = stage.read(kData, run), diff = stage.read(kDiff, run);
            typename decltype(run)::Numbers gradient;
#pragma unroll
            for (int i = 0; i < run.kSize; ++i) {
                const int place = run.place() + i;
                const Real centred = x[i] - mean, scaled = diff[i] * rstd;
                dweight[place] += scaled * centred;
                dbias[place] += diff[i];
                gradient[i] = scaled * weight[place] + (centred * through_spread + through_mean);
            }
            if (queue.has_addend()) {
                const auto dsum = stage.read(kDsum, run);
#pragma unroll
                for (int i = 0; i < run.kSize; ++i) gradient[i] += dsum[i];
            }
            if (tensors.ddata) columns.write(run, gradient, ddata);
        });
    };
    take_turns(rows, seat, queue, team, measure, finish);
    write_column_sums(job, seat, columns, dweight, dbias);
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
