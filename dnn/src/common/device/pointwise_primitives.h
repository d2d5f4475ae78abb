// The primitives that are plain loops, written once for every backend.
//
// A Platform has the types Half, BFloat16 and Math<Storage>, and runs functors:
//   for_each(rows, columns, f)       calls f(row, column) in any order
//   for_each_row(rows, columns, f)   calls f(row, team), where a team shares and sums a row
//   length_fault()                   where a functor records a length outside [0, T]
#pragma once

#include <algorithm>

#include "common/cells/step_control.h"
#include "common/device/pack.h"
#include "common/device/philox.h"
#include "common/device/primitives.h"

namespace rondo {

/// Several transfers in one launch; each call moves one pack.
template <class Platform, class Real>
struct TransferPacks {
    static constexpr int kCapacity = 8;
    int size = 0;
    /// The packs of each transfer and those before it.
    int64_t ends[kCapacity] = {};
    /// A pack takes every few columns, so that neighbouring threads write neighbouring elements. That is far
    /// faster where the destination cannot take whole packs.
    bool spreads[kCapacity] = {};
    Transfer transfers[kCapacity];

    RONDO_INLINE int64_t packs_before(int which) const { return which == 0 ? 0 : ends[which - 1]; }

    void add(const Transfer& job) {
        const Extent& extent = job.extent;
        const bool takes_packs =
            !job.destination || job.destination.rows_aligned_to(static_cast<int>(
                                    alignof(Pack<Real>) / DType(job.destination.dtype).size()));
        ends[size] = packs_before(size) + extent.steps * extent.rows * ceil_div(extent.columns, kPack);
        spreads[size] = !takes_packs && job.mask.state == nullptr;
        transfers[size++] = job;
    }

    RONDO_INLINE void operator()(int64_t /*row*/, int64_t pack) const {
        int which = 0;
        RONDO_UNROLL
        for (int earlier = 0; earlier + 1 < kCapacity; ++earlier)
            which += earlier < size && pack >= ends[earlier] ? 1 : 0;
        const Transfer& job = transfers[which];
        const int64_t index = pack - packs_before(which);
        const int64_t packs = ceil_div(job.extent.columns, kPack);
        const int64_t line = index / packs;
        const int64_t step = line / job.extent.rows;
        const int64_t row = line - step * job.extent.rows;
        const int64_t column = (index - line * packs) * (spreads[which] ? 1 : kPack);
        const int64_t spacing = spreads[which] ? packs : 1;
        store_pack<Platform>(read(job, step, row, column, spacing), job.destination, step, row, column,
                             job.extent.columns - column, spacing);
    }

private:
    RONDO_INLINE static Pack<Real> read(const Transfer& job, int64_t step, int64_t row, int64_t column,
                                        int64_t spacing) {
        Pack<Real> values{};
        const int64_t time = job.first_step + step;
        const int64_t valid = job.valid.columns - column;
        if (row >= job.valid.rows || valid <= 0 || (job.lengths != nullptr && time >= job.lengths[row]))
            return values;
        RONDO_UNROLL
        for (int i = 0; i < kPack; ++i) values.value[i] = i * spacing < valid ? job.fill : 0;
        if (job.source) add_pack<Platform>(values, job.source, step, row, column, valid, spacing);
        if (job.addend) add_pack<Platform>(values, job.addend, step, row, column, valid, spacing);
        if (job.mask.state != nullptr) {
            apply(job.mask, (time * job.valid.rows + row) * padded(job.valid.columns) + column, values);
        }
        return values;
    }

    RONDO_INLINE static void apply(const RandomMask& mask, int64_t element, Pack<Real>& values) {
        constexpr int kStreamShift = 48;  // above every element index that the size limits allow
        const auto threshold = static_cast<uint64_t>(mask.probability * 0x1p32F);
        RONDO_UNROLL
        for (int first = 0; first < kPack; first += RandomWords::kCount) {
            const uint64_t index =
                uint64_t{mask.stream} << kStreamShift | (element + first) / RandomWords::kCount;
            const RandomWords random = philox(mask.state[0], mask.state[1], index);
            RONDO_UNROLL
            for (int i = 0; i < RandomWords::kCount; ++i) {
                Real& value = values.value[first + i];
                value = random.word[i] < threshold ? 0 : value * static_cast<Real>(mask.scale);
            }
        }
    }
};

template <class Platform, class Real>
struct FoldPacks {
    RowFold fold;

    RONDO_INLINE int64_t lines() const { return fold.steps * fold.destination_rows; }
    RONDO_INLINE int64_t packs() const { return ceil_div(fold.columns, kPack); }

    RONDO_INLINE void operator()(int64_t line, int64_t pack) const {
        const int64_t step = line / fold.destination_rows;
        const int64_t row = line - step * fold.destination_rows;
        const int64_t column = pack * kPack;
        Pack<Real> sums{};
        with_float_type<Platform>(
            fold.source.dtype, [&]<class T>(std::type_identity<T>) { add_rows<T>(sums, step, row, column); });
        if (fold.accumulate)
            add_pack<Platform>(sums, fold.destination, step, row, column, fold.columns - column);
        store_pack<Platform>(sums, fold.destination, step, row, column, fold.columns - column);
    }

private:
    /// Several rows are loaded before any is added, so that a GPU has them all in flight.
    template <class T>
    RONDO_INLINE void add_rows(Pack<Real>& sums, int64_t step, int64_t row, int64_t column) const {
#ifdef __CUDA_ARCH__
        constexpr int kAtOnce = 32 / sizeof(T);
#else
        constexpr int kAtOnce = 1;
#endif
        const int64_t stride = fold.destination_rows;
        for (int64_t first = row; first < fold.source_rows; first += kAtOnce * stride) {
            Pack<T> packs[kAtOnce] = {};
            RONDO_UNROLL
            for (int i = 0; i < kAtOnce; ++i) {
                const int64_t from = first + i * stride;
                if (from < fold.source_rows)
                    packs[i] = reinterpret_cast<const Pack<T>&>(fold.source.at<T>(step, from, column));
            }
            RONDO_UNROLL
            for (int i = 0; i < kAtOnce * kPack; ++i)
                sums.value[i % kPack] += convert<Real>(packs[i / kPack].value[i % kPack]);
        }
    }
};

struct PlanStep {
    StepControlPlan plan;
    int32_t* fault;

    RONDO_INLINE void operator()(int64_t step, int64_t row) const {
        int64_t length = plan.lengths == nullptr ? plan.total_steps : plan.lengths[row];
        if (length < 0 || length > plan.total_steps) {
            if (fault != nullptr) *fault = 1;
            length = length < 0 ? 0 : plan.total_steps;
        }
        // A reset at t cuts between t - 1 and t, so a reverse sweep meets it on its way into t - 1.
        const int64_t time = plan.first_step + step;
        const int64_t cut = plan.reverse ? time + 1 : time;
        const bool reset = plan.resets && cut < length && plan.resets.at<uint8_t>(cut, row, 0) != 0;
        plan.controls[step * plan.batch + row] = StepControl::of(time < length, reset).bits;
    }
};

template <class Platform>
class PointwisePrimitives : public Primitives {
public:
    explicit PointwisePrimitives(Platform platform) : m_platform(platform) {}

    void transfer(std::span<const Transfer> transfers) override {
        const bool wide = std::ranges::any_of(transfers, [](const Transfer& job) {
            return job.destination.dtype == DTypeEnum::Float64 || job.source.dtype == DTypeEnum::Float64;
        });
        wide ? transfer_as<double>(transfers) : transfer_as<float>(transfers);
    }

    void fold_rows(const RowFold& fold) final {
        const auto run = [&](const auto& packs) { m_platform.for_each(packs.lines(), packs.packs(), packs); };
        fold.source.dtype == DTypeEnum::Float64 ? run(FoldPacks<Platform, double>{fold})
                                                : run(FoldPacks<Platform, float>{fold});
    }

    void plan_steps(const StepControlPlan& plan) final {
        m_platform.for_each(plan.steps, plan.batch, PlanStep{plan, m_platform.length_fault()});
    }

private:
    template <class Real>
    void transfer_as(std::span<const Transfer> transfers) {
        using Batch = TransferPacks<Platform, Real>;
        while (!transfers.empty()) {
            Batch batch;
            while (batch.size < std::min<int64_t>(std::ssize(transfers), Batch::kCapacity))
                batch.add(transfers[batch.size]);
            m_platform.for_each(1, batch.packs_before(batch.size), batch);
            transfers = transfers.subspan(batch.size);
        }
    }

    Platform m_platform;
};

}  // namespace rondo
