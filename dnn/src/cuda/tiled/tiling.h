// How the tiled kernel divides its work.
//
// A step is a matrix product with the cell as its epilogue. A tile is 64 batch rows of some hidden units, and
// a crew of four warps takes one tile of one step at a time. States rest in L2 between steps, so any crew can
// take any tile, once the tiles of the same rows have ended the step before.
#pragma once

#include <array>

#include "cuda/cell_plan.h"
#include "cuda/tensor_map.h"

namespace rondo::cuda::tiled {

constexpr int kCrews = 2;
constexpr int kCrewWarps = 4;
constexpr int kCrewThreads = kCrewWarps * 32;
/// One more warpgroup fetches and announces, and hands most of its registers to the crews.
constexpr int kThreads = (kCrews + 1) * kCrewThreads;
constexpr int kTileRows = kCrewWarps * kFragmentSize;

/// A thread takes 16 bytes of neighbouring units, a run. The four threads of a row cover a stripe.
constexpr int kRunBytes = 16;
RONDO_INLINE constexpr int run_length(Format format) { return kRunBytes / element_bytes(format); }
RONDO_INLINE constexpr int stripe_width(Format format) { return 4 * run_length(format); }

/// Weights come in slabs of [part][8 depths][column], which is wgmma's layout without a swizzle. A scaled
/// slab ends with its Scale.
constexpr int kSlabDepth = 64;
constexpr int kChunkDepth = 8;
/// A slab of the operand is one or two swizzled boxes.
constexpr int kBoxRowBytes = 128;
constexpr int kBoxBytes = kTileRows * kBoxRowBytes;

/// Shared memory holds the barriers, the biases of kept weights, each crew's slots for operands, and the
/// slots for weights.
constexpr int kBiasesOffset = 1024;
constexpr int kSlotsOffset = 2048;
constexpr int kMostOperandSlots = 8;
constexpr int kMostWeightSlots = 48;

/// Scaled products need registers for a second set of sums.
constexpr int kMostColumns = 256, kMostScaledColumns = 128;

/// One instantiation of the kernel, in each format that has it.
struct Variant {
    recurrent::CellKind cell;
    bool backward;
    /// Hidden units per tile.
    int units;
    /// The operands rest in L2 as Float16, and need no trip through registers. See has_bounded_h().
    bool bounded = false;

    bool operator==(const Variant&) const = default;

    RONDO_INLINE constexpr int operand_bytes(Format format) const {
        return bounded ? 2 : element_bytes(format);
    }
    RONDO_INLINE constexpr int operand_slab_bytes(Format format) const {
        return kTileRows * kSlabDepth * operand_bytes(format);
    }

    RONDO_INLINE constexpr int gates() const {
        return cell == recurrent::CellKind::RNN ? 1 : (cell == recurrent::CellKind::GRU ? 3 : 4);
    }
    /// Of one product: (gate, unit) forward, and units of h backward.
    RONDO_INLINE constexpr int columns() const { return backward ? units : gates() * units; }
    /// A GRU has one more plane of sums, since it keeps its candidate's two products apart.
    RONDO_INLINE constexpr int sum_columns() const {
        return columns() + (!backward && cell == recurrent::CellKind::GRU ? units : 0);
    }
    RONDO_INLINE constexpr int part_bytes() const { return columns() * kSlabDepth * 2; }
    RONDO_INLINE constexpr int slab_bytes(Format format) const {
        return parts_of(format) * part_bytes() + (element_bytes(format) == 4 ? 128 : 0);
    }
    RONDO_INLINE constexpr bool exists_in(Format format) const {
        return units >= stripe_width(format) && (!bounded || format == Format::TF32) &&
               (sum_columns() <= kMostScaledColumns || operand_bytes(format) == 2);
    }
};

inline constexpr auto kVariants = [] {
    using enum recurrent::CellKind;
    // clang-format off
    return std::to_array<Variant>({{LSTM, false, 16}, {LSTM, false, 32}, {LSTM, false, 64},
                                   {GRU, false, 16},  {GRU, false, 32},  {GRU, false, 64},
                                   {RNN, false, 32},  {RNN, false, 64},  {RNN, false, 128},
                                   {LSTM, false, 16, true}, {LSTM, false, 32, true}, {LSTM, false, 64, true},
                                   {GRU, false, 16, true},  {GRU, false, 32, true},  {GRU, false, 64, true},
                                   {RNN, false, 32, true},  {RNN, false, 64, true},  {RNN, false, 128, true},
                                   {LSTM, true, 32},  {LSTM, true, 64},  {LSTM, true, 128},
                                   {GRU, true, 32},   {GRU, true, 64},   {GRU, true, 128},
                                   {RNN, true, 32},   {RNN, true, 64},   {RNN, true, 128}});
    // clang-format on
}();

struct Tiling {
    Variant variant;
    /// A block that has the same units at every step can keep their weights, and its crews take tiles in
    /// turn. Otherwise the weights stream past the crews, which meet them together on neighbouring rows.
    bool keeps_weights;
    int crews;
    int unit_tiles;
    /// Of the rows that meet the weights together.
    int row_groups;
    /// Neighbouring blocks take the same units of two row groups, and not neighbouring units of one.
    bool pairs_rows;
    /// Of x, or 0 where its product is given; and of h or the gates' gradients.
    int input_depth, state_depth;
    /// In slabs; the first is for each crew.
    int operand_slots, weight_slots;

    RONDO_INLINE int group_tiles() const { return keeps_weights ? 1 : crews; }
    int shared_bytes(Format format) const {
        return kSlotsOffset + crews * operand_slots * variant.operand_slab_bytes(format) +
               weight_slots * variant.slab_bytes(format);
    }
    RONDO_INLINE int input_slabs() const { return ceil_div(input_depth, kSlabDepth); }
    RONDO_INLINE int slabs() const { return input_slabs() + ceil_div(state_depth, kSlabDepth); }
};

/// Of one group of rows, in a sector of its own.
struct alignas(32) Progress {
    unsigned ended_turns;
    /// The steps outside this range are padding to every row.
    int first_live_step, live_end;
};

/// A view for the copy engine, whose strides cannot be negative.
struct MappedRows {
    CUtensorMap map;
    /// Of step 0; the later steps of a view that runs backwards lie below it.
    int first_index;

    RONDO_INLINE int index_of(int step) const { return first_index == 0 ? step : first_index - step; }
};

struct Lane {
    /// x; and `operands`, or the gradients of the recurrent sums.
    MappedRows mapped_inputs, mapped_operands;
    recurrent::Sweep sweep;
    /// Forward's h, padded, for even and then for odd steps.
    std::byte* operands;
    /// The states or their gradients, padded.
    float *h, *c;
    /// By unit tile: its slabs, and forward's biases in the order of its sums.
    std::byte* slabs;
    float* biases;
    Progress* progress;
    /// If bounded: x as padded Float16 in the order of the steps, and what gives each row of x and h its
    /// Scale.
    std::byte* scaled_inputs;
    float *input_bounds, *state_bounds;

    /// Backward ends with a round that only adds the last step's product.
    RONDO_INLINE int rounds(bool backward) const { return sweep.steps + (backward ? 1 : 0); }
};

struct Job : CellPlan {
    Tiling tiling;
    int lane_count, rounds;
    /// An LSTM without options meets the previous h only in its product.
    bool carries_h;
    /// Lengths, resets or zoneout.
    bool has_options;
    Lane lanes[kMostDirections];
};

/// Instantiated in kernels.cu. Null for a variant that the format lacks.
template <Format format>
const void* kernel_address(Variant variant);

}  // namespace rondo::cuda::tiled
