#pragma once

#include "cuda/cluster_signal.cuh"
#include "cuda/narrow/seat.cuh"

namespace rondo::cuda::narrow {

/// A warp's share of weight_hh, and the exchange of what it multiplies.
///
///   pass       a lane's outputs       the four values of a message   lanes that share an output
///   forward    its unit's gates       neighbouring units             8
///   backward   the warp's units       gates                          32
template <class Element, int gates, WarpShape shape, bool backward>
class ClusterProduct {
public:
    using Place = Seat<Element, kWarpUnits, shape.rows>;
    using Options = StepOptions<Element>;
    static constexpr int kStepsAtOnce = 1;

private:
    static constexpr int kOutputs = backward ? kWarpUnits : gates;
    static constexpr int kTerms = backward ? gates : kWarpUnits;
    static constexpr int kSharingLanes = backward ? kWarpSize : kUnitLanes;
    static constexpr int kRowBytes = shape.row_bytes(backward);
    static constexpr int kCopies = Place::kCopies;
    /// The lanes that hold one message share out the peers.
    static constexpr int kSenders = backward ? kCopies : kCopies * kWarpUnits;

public:
    /// For the seat's unit and row.
    static constexpr int kResults = backward ? 1 : gates;

    __device__ __forceinline__ explicit ClusterProduct(const Place& seat)
        : m_peers(settled(seat.job.team.blocks)),
          m_first_peer(settled(backward ? seat.copy : seat.copy * kWarpUnits + Place::unit_in_warp())),
          m_incoming_bytes(
              in_register(shape.rows * seat.job.plane * kMessageBytes / (backward ? 1 : kWarpUnits))),
          m_leads(in_register(threadIdx.x) == 0),
          m_read(settled(shared_address(kBarrierBytes +
                                        (backward ? lane_index() : Place::lane_in_unit()) * kMessageBytes))),
          m_write(settled(shared_address(kBarrierBytes + seat.team_row * kRowBytes +
                                         (backward ? seat.unit : seat.unit / kWarpUnits) * kMessageBytes))) {
        load_weights(seat.job, seat.unit);
    }

    /// The unit's h, or its gates' gradients.
    __device__ __forceinline__ void send(int step, const float (&values)[backward ? gates : 1]) const {
        const auto word = [&](int index) {
            if (backward) return index < gates ? __float_as_uint(values[index]) : 0U;
            return __shfl_sync(kWholeWarp, __float_as_uint(values[0]), index, kWarpUnits);
        };
        const uint4 message{word(0), word(1), word(2), word(3)};
        const ClusterSignal signal(0, step, m_incoming_bytes);
        const int place = settled(m_write + copy_for(step));
#pragma unroll
        for (int peer = 0; peer < kMostBlocks; peer += kSenders) {
            if (m_first_peer + peer >= m_peers) break;
            signal.send(m_first_peer + peer, place, message);
        }
        keep_order();
    }

    __device__ __forceinline__ void wait(int step) const {
        ClusterSignal(0, step, m_incoming_bytes).take(m_leads);
        __syncwarp();
    }

    /// Waits for the step's messages and multiplies them.
    __device__ __forceinline__ void multiply(int step, float (&results)[kResults]) const {
        const int operand = settled(m_read + copy_for(step));
        wait(step);
        // In the order in which the lanes share them out.
        float sums[shape.rows * kOutputs] = {};
#pragma unroll
        for (int row = 0; row < shape.rows; ++row) {
            multiply_row(operand + row * kRowBytes, [&](int output, float sum) {
                sums[backward ? output * shape.rows + row : row * kOutputs + output] = sum;
            });
        }
        add_lanes<shape.rows * kOutputs, backward ? kWarpUnits / 2 : kWarpSize / 2>(sums);
#pragma unroll
        for (int i = 0; i < kResults; ++i) results[i] = sums[i];
    }

private:
    /// Keeps the assembler from working the value out afresh at every step.
    __device__ static int in_register(int value) { return __shfl_sync(kWholeWarp, value, lane_index()); }

    /// No warp can be two steps ahead of another, since each step needs a message from every warp.
    __device__ static int copy_for(int step) { return (step & 1) * shape.rows * kRowBytes; }

    __device__ __forceinline__ void load_weights(const Job& job, int unit) {
        const auto* const weights =
            reinterpret_cast<const Element*>(sweep_of(job).weights[recurrent::kRecurrentWeight].data);
#pragma unroll
        for (int index = 0; index < shape.panels * gates; ++index) {
            const int panel = index / gates, gate = index % gates;
            const int other =
                panel * kPanelUnits + (backward ? lane_index() : Place::lane_in_unit() * kWarpUnits);
            // Loads without a condition are all in flight together.
            const int source = min(other, job.plane - (backward ? 1 : kWarpUnits));
            const auto four = *reinterpret_cast<const Four<Element>*>(
                weights + (gate * job.plane + (backward ? source : unit)) * job.plane +
                (backward ? Place::first_unit_of_warp() : source));
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                m_weights[panel][backward ? i : gate][backward ? gate : i] =
                    settled(other < job.plane ? static_cast<float>(four.value[i]) : 0.0F);
            }
        }
    }

    __device__ __forceinline__ void multiply_row(int operand, auto deliver) const {
        // Independent sums cover the latency of a multiply-add.
        constexpr int kChains = std::min(ceil_div(4, kOutputs), kTerms);
        float sums[kChains][kOutputs];
#pragma unroll
        for (int panel = 0; panel < shape.panels; ++panel) {
            const float4 message = shared_at<float4>(operand + panel * kSharingLanes * kMessageBytes);
            const float terms[] = {message.x, message.y, message.z, message.w};
#pragma unroll
            for (int index = 0; index < kTerms * kOutputs; ++index) {
                const int term = index / kOutputs, output = index % kOutputs;
                const float weight = m_weights[panel][output][term];
                float& sum = sums[term % kChains][output];
                sum = panel == 0 && term < kChains ? weight * terms[term] : fmaf(weight, terms[term], sum);
            }
        }
#pragma unroll
        for (int output = 0; output < kOutputs; ++output) {
#pragma unroll
            for (int chain = 1; chain < kChains; ++chain) sums[0][output] += sums[chain][output];
            deliver(output, sums[0][output]);
        }
    }

    /// Adds across the warp's units (backward) and then across a unit's lanes. While there are more sums than
    /// results, the two sides each keep half of them.
    template <int count, int distance>
    __device__ __forceinline__ static void add_lanes(float* sums) {
        constexpr bool kHalves = count > kResults;
        constexpr int kKept = kHalves ? count / 2 : count;
        const bool upper = kHalves && (threadIdx.x & distance) != 0;
        float theirs[kKept];
#pragma unroll
        for (int i = 0; i < kKept; ++i)
            theirs[i] = __shfl_xor_sync(kWholeWarp, upper ? sums[i] : sums[i + count - kKept], distance);
        keep_order();
#pragma unroll
        for (int i = 0; i < kKept; ++i) sums[i] = (upper ? sums[i + count - kKept] : sums[i]) + theirs[i];
        if constexpr (distance != kWarpUnits)
            add_lanes<kKept, distance == 1 ? kWarpSize / 2 : distance / 2>(sums);
    }

    int m_peers, m_first_peer, m_incoming_bytes;
    bool m_leads;
    /// In the first copy of the operand.
    int m_read, m_write;
    float m_weights[shape.panels][kOutputs][kTerms];
};

}  // namespace rondo::cuda::narrow
