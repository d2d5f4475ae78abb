#include "cuda/phased/division.h"

#include <algorithm>

#include "cuda/phased/cost.h"

namespace rondo::cuda::phased {
namespace {

/// A smaller share would not finish sooner.
constexpr int kLeastShare = 128;
/// A mailbox's offsets are 32 bits wide.
constexpr size_t kMostMailboxBytes = size_t{1} << 30;

class Divider {
public:
    Divider(const Context& context, const recurrent::Problem& problem, const StepPlan& plan)
        : m_context(context),
          m_plan(plan),
          m_lanes(problem.directions),
          m_most_blocks(context.multiprocessors / problem.directions),
          m_division{.format = format_of(problem),
                     .batch = static_cast<int>(problem.batch),
                     .blocks = 0,
                     .stages = {},
                     .shared = {},
                     .mailbox_bytes = 0,
                     .streamed_bytes = 0} {}

    std::optional<Division> run() {
        for (int stage = 0; stage < m_plan.stage_count; ++stage) {
            if (!share_units(stage)) return {};
        }
        lay_out_cells();
        int tile_blocks = 0;
        int cell_blocks = 0;
        for (int stage = 0; stage < m_plan.stage_count; ++stage) {
            const std::optional<Tiling> tiling = cheapest_tiling(stage, blocks_for(stage, tile_blocks));
            if (!tiling) return {};
            StageJob& part = m_division.stages[stage];
            part.tiling = *tiling;
            part.tiling.first_block = std::exchange(tile_blocks, tile_blocks + tiling->blocks());
            cell_blocks = std::max(cell_blocks, ceil_div(part.sharing.units, part.sharing.share));
            book(stage);
        }
        m_division.blocks = std::min(tile_blocks + cell_blocks, m_most_blocks);
        return m_division.mailbox_bytes <= kMostMailboxBytes ? std::optional(m_division) : std::nullopt;
    }

private:
    bool share_units(int stage) {
        const int width = m_plan.kernel_width(stage);
        const int64_t units = int64_t{m_division.batch} * width;
        // No chip has room for the states of more.
        constexpr int64_t kMostUnits = 1 << 24;
        if (m_most_blocks == 0 || units > kMostUnits) return false;
        const auto even = static_cast<int>(ceil_div(units, m_most_blocks));
        const int share =
            m_plan.spans_rows(stage) ? round_up(even, width) : std::max(round_up(even, 32), kLeastShare);
        m_division.stages[stage].sharing = {Divisor(width), static_cast<int>(units), share,
                                            Divisor(m_plan.spans_rows(stage) ? width : share)};
        return share <= m_context.shared_bytes_per_block / int{sizeof(float)};
    }

    void lay_out_cells() {
        SharedLayout& shared = m_division.shared;
        int prepared = 0;
        int longest_span = 0;
        for (int stage = 0; stage < m_plan.stage_count; ++stage) {
            const int span = m_division.stages[stage].sharing.span.value();
            longest_span = std::max(longest_span, span);
            if (m_plan.spans_rows(stage)) prepared = span * prepared_floats(m_plan.backward);
        }
        shared.bytes = SharedLayout::kFixedBytes;
        const auto take = [&](int values, int value_bytes = sizeof(float)) {
            return std::exchange(shared.bytes, shared.bytes + values * value_bytes);
        };
        shared.products = take(m_plan.product_planes * longest_span);
        shared.operands = take(m_plan.operand_planes * longest_span, element_bytes(m_division.format));
        shared.h = take(m_division.stages[m_plan.h_stage()].sharing.share);
        shared.c = take(m_plan.has_cell_state ? m_division.stages[m_plan.cell_stage()].sharing.share : 0);
        shared.prepared = take(prepared);
        shared.tile = shared.bytes = round_up(shared.bytes, 2 * kSlabOperandBytes);
    }

    int row_tiles(int stage) const { return ceil_div(m_plan.stages[stage].result.columns(), kTileRows); }
    int slabs_in_depth(int stage) const {
        return ceil_div(m_plan.stages[stage].operand.columns(), slab_depth(m_division.format));
    }
    int least_depth_tiles(int stage) const {
        constexpr int kMostOperandBytes = kMessagesInFlight * 32 * kMessageBytes;
        return ceil_div(slabs_in_depth(stage),
                        kMostOperandBytes / element_bytes(m_division.format) / slab_depth(m_division.format));
    }

    /// The first of two stages gets blocks in proportion to its weights, and the last all that are left.
    int blocks_for(int stage, int taken) const {
        if (stage == m_plan.stage_count - 1) return m_most_blocks - taken;
        const auto slabs = [&](int of) { return int64_t{row_tiles(of)} * slabs_in_depth(of); };
        const auto least = [&](int of) { return int64_t{row_tiles(of)} * least_depth_tiles(of); };
        const int64_t fair = m_most_blocks * slabs(0) / (slabs(0) + slabs(1));
        return static_cast<int>(
            std::min(std::max(fair, least(0)), std::max<int64_t>(m_most_blocks - least(1), 0)));
    }

    std::optional<Tiling> cheapest_tiling(int stage, int blocks) const {
        std::optional<Tiling> best;
        double least = 0;
        const int copies = blocks / row_tiles(stage);
        const int turns = ceil_div(m_division.batch, kFragmentBatch);
        for (int cuts = least_depth_tiles(stage); cuts <= std::min(copies, kMostSharers * kPartialsPerThread);
             ++cuts) {
            for (int teams = 1; teams <= std::min(copies / cuts, turns); ++teams) {
                const std::optional<Tiling> tiling = tiling_of(stage, cuts, teams);
                if (!tiling || tiling->depth_tiles != cuts || tiling->teams != teams) continue;
                double cost = tiling_cost(m_plan, m_division, stage, *tiling, m_lanes);
                if (best && cost >= least) continue;
                best = tiling;
                least = cost;
            }
        }
        return best;
    }

    std::optional<Tiling> tiling_of(int stage, int cuts, int teams) const {
        Tiling tiling{};
        tiling.row_tiles = row_tiles(stage);
        tiling.slabs = ceil_div(slabs_in_depth(stage), cuts);
        tiling.depth_tiles = ceil_div(slabs_in_depth(stage), tiling.slabs);
        tiling.sharer_bits = std::bit_width<unsigned>((tiling.depth_tiles - 1) / kPartialsPerThread);
        tiling.team_rows =
            std::min(round_up(ceil_div(m_division.batch, teams), kFragmentBatch), m_division.batch);
        tiling.teams = ceil_div(m_division.batch, tiling.team_rows);
        const int room = m_context.shared_bytes_per_block - m_division.shared.tile - tiling.staged_bytes();
        if (room < kSlabBytes) return {};
        for (const bool streams : {false, true}) {
            tiling.streams = streams;
            const int registers = register_slabs(m_context.kernel_architecture, streams);
            tiling.slabs_in_registers = tiling.slabs >= registers ? registers : 0;
            tiling.slabs_in_shared = std::min(tiling.slabs - tiling.slabs_in_registers, room / kSlabBytes);
            if (tiling.streamed_slabs() == 0) break;
        }
        return tiling;
    }

    void book(int stage) {
        StageJob& part = m_division.stages[stage];
        const auto mailbox = [&](Planes planes, size_t value_bytes, int copies) {
            const size_t slot =
                copies * round_up(value_bytes * planes.columns() * m_division.batch, MemoryPlan::kAlignment);
            const size_t offset =
                std::exchange(m_division.mailbox_bytes, m_division.mailbox_bytes + 2 * slot);
            return MailboxPlace{static_cast<unsigned>(offset), static_cast<unsigned>(slot)};
        };
        part.operand = mailbox(m_plan.stages[stage].operand, element_bytes(m_division.format), 1);
        part.result = mailbox(m_plan.stages[stage].result, sizeof(float), part.tiling.depth_tiles);
        part.streamed_offset = m_division.streamed_bytes;
        m_division.streamed_bytes += size_t{kSlabBytes} * part.tiling.streamed_slabs() * part.tiling.blocks();
        const int tile_bytes = part.tiling.staged_bytes() + part.tiling.slabs_in_shared * kSlabBytes;
        m_division.shared.bytes = std::max(m_division.shared.bytes, m_division.shared.tile + tile_bytes);
    }

    const Context& m_context;
    const StepPlan& m_plan;
    int m_lanes, m_most_blocks;
    Division m_division;
};

}  // namespace

std::optional<Division> divide(const Context& context, const recurrent::Problem& problem,
                               const StepPlan& plan) {
    return Divider(context, problem, plan).run();
}

}  // namespace rondo::cuda::phased
