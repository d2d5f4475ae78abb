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
    static constexpr size_t kCapacity = 8;
    Transfer transfers[kCapacity];

    RONDO_INLINE static int64_t count(const Extent& extent) {
        return extent.steps * extent.rows * ceil_div(extent.columns, kPack);
    }

    RONDO_INLINE void operator()(int64_t which, int64_t index) const {
        const Transfer& job = transfers[which];
        if (index >= count(job.extent)) return;
        const int64_t packs = ceil_div(job.extent.columns, kPack);
        const int64_t line = index / packs;
        const int64_t step = line / job.extent.rows;
        const int64_t row = line - step * job.extent.rows;
        const int64_t column = (index - line * packs) * kPack;
        store_pack<Platform>(read(job, step, row, column), job.destination, step, row, column,
                             job.extent.columns - column);
    }

private:
    RONDO_INLINE static Pack<Real> read(const Transfer& job, int64_t step, int64_t row, int64_t column) {
        Pack<Real> values{};
        const int64_t time = job.first_step + step;
        const int64_t valid = job.valid.columns - column;
        if (row >= job.valid.rows || valid <= 0 || (job.lengths != nullptr && time >= job.lengths[row]))
            return values;
        RONDO_UNROLL
        for (int i = 0; i < kPack; ++i) values.value[i] = i < valid ? job.fill : 0;
        if (job.source) add_pack<Platform>(values, job.source, step, row, column, valid);
        if (job.addend) add_pack<Platform>(values, job.addend, step, row, column, valid);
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

    RONDO_INLINE void operator()(int64_t row, int64_t pack) const {
        const int64_t column = pack * kPack;
        Pack<Real> sums{};
        with_float_type<Platform>(fold.source.dtype,
                                  [&]<class T>(std::type_identity<T>) { add_rows<T>(sums, row, column); });
        if (fold.accumulate) add_pack<Platform>(sums, fold.destination, 0, row, column, kPack);
        store_pack<Platform>(sums, fold.destination, 0, row, column, kPack);
    }

private:
    /// Several rows are loaded before any is added, so that a GPU has them all in flight.
    template <class T>
    RONDO_INLINE void add_rows(Pack<Real>& sums, int64_t row, int64_t column) const {
        constexpr int kAtOnce = 32 / sizeof(T);
        const int64_t stride = fold.destination_rows;
        for (int64_t first = row; first < fold.source_rows; first += kAtOnce * stride) {
            Pack<T> packs[kAtOnce] = {};
            RONDO_UNROLL
            for (int i = 0; i < kAtOnce; ++i) {
                const int64_t from = first + i * stride;
                if (from < fold.source_rows)
                    packs[i] = reinterpret_cast<const Pack<T>&>(fold.source.at<T>(0, from, column));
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

    void transfer(std::span<const Transfer> transfers) final {
        const bool wide = std::ranges::any_of(transfers, [](const Transfer& job) {
            return job.destination.dtype == DTypeEnum::Float64 || job.source.dtype == DTypeEnum::Float64;
        });
        wide ? transfer_as<double>(transfers) : transfer_as<float>(transfers);
    }

    void fold_rows(const RowFold& fold) final {
        if (fold.destination.dtype == DTypeEnum::Float64) {
            m_platform.for_each(fold.destination_rows, fold.columns / kPack,
                                FoldPacks<Platform, double>{fold});
        } else {
            m_platform.for_each(fold.destination_rows, fold.columns / kPack,
                                FoldPacks<Platform, float>{fold});
        }
    }

    void plan_steps(const StepControlPlan& plan) final {
        m_platform.for_each(plan.steps, plan.batch, PlanStep{plan, m_platform.length_fault()});
    }

private:
    template <class Real>
    void transfer_as(std::span<const Transfer> transfers) {
        using Batch = TransferPacks<Platform, Real>;
        while (!transfers.empty()) {
            const size_t size = std::min(transfers.size(), Batch::kCapacity);
            Batch batch;
            int64_t most_packs = 0;
            for (size_t i = 0; i < size; ++i) {
                batch.transfers[i] = transfers[i];
                most_packs = std::max(most_packs, Batch::count(transfers[i].extent));
            }
            m_platform.for_each(size, most_packs, batch);
            transfers = transfers.subspan(size);
        }
    }

    Platform m_platform;
};

}  // namespace rondo
