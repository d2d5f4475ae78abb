// Serialization of any param, given the Binding that is generated for it from its schema.
#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "common/fail.h"
#include "rondo/serialize.h"
#include "stored_generated.h"

namespace rondo::param {

/// for_each_field(param, visit) calls visit(name, member, table getter, builder setter[, the enum's values]).
template <class Param>
struct Binding;

template <class Param>
using TableOf = typename Binding<Param>::Table;

void require_known(const char* field, auto value, const auto* values) {
    const auto number = static_cast<uint32_t>(value);
    if (std::ranges::none_of(*values, [&](auto known) { return static_cast<uint32_t>(known) == number; }))
        fail("{} holds {}, a value that this release does not know", field, number);
}

template <class Param>
flatbuffers::Offset<TableOf<Param>> write_table(flatbuffers::FlatBufferBuilder& buffer, const Param& param) {
    // FlatBuffers builds one table at a time, so the nested ones go first.
    std::vector<flatbuffers::uoffset_t> nested;
    Binding<Param>::for_each_field(param, [&]<class Field>(const char*, const Field& field, auto...) {
        if constexpr (std::is_class_v<Field>)
            nested.push_back(field == Field{} ? 0 : write_table(buffer, field).o);
    });
    using Builder = typename TableOf<Param>::Builder;
    Builder table(buffer);
    size_t next = 0;
    Binding<Param>::for_each_field(
        param, [&]<class Field, class Stored>([[maybe_unused]] const char* name, const Field& field, auto,
                                              void (Builder::*add)(Stored), auto... values) {
            (require_known(name, field, values), ...);
            if constexpr (std::is_class_v<Field>) {
                (table.*add)(Stored(nested[next++]));
            } else {
                (table.*add)(static_cast<Stored>(field));
            }
        });
    return table.Finish();
}

/// A later release stores a new field only where it is set, and dropping it would change results.
inline void refuse_unknown_fields(const void* stored, flatbuffers::voffset_t known_fields) {
    const auto* table = static_cast<const flatbuffers::Table*>(stored);
    const int vtable_end = flatbuffers::ReadScalar<flatbuffers::voffset_t>(table->GetVTable());
    for (int slot = flatbuffers::FieldIndexToOffset(known_fields); slot < vtable_end; slot += 2) {
        if (table->CheckField(slot)) fail("the bytes set a field that this release does not know");
    }
}

template <class Param>
Param read_table(const TableOf<Param>& table) {
    refuse_unknown_fields(&table, Binding<Param>::kFields);
    Param param;
    Binding<Param>::for_each_field(param, [&]<class Field>([[maybe_unused]] const char* name, Field& field,
                                                           auto get, auto, auto... values) {
        const auto stored = (table.*get)();
        (require_known(name, stored, values), ...);
        if constexpr (!std::is_class_v<Field>) {
            field = static_cast<Field>(stored);
        } else if (stored != nullptr) {
            field = read_table<Field>(*stored);
        }
    });
    return param;
}

/// `bytes` must be aligned for any scalar.
inline const schema::Stored& verified_root(const std::vector<std::byte>& bytes) {
    constexpr size_t kPrefix = sizeof(flatbuffers::uoffset_t);
    constexpr size_t kHeader = 3 * kPrefix;  // size, root offset, identifier
    const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
    if (bytes.size() < kHeader || !schema::StoredBufferHasIdentifier(data + kPrefix)) {
        fail("these {} bytes do not start like a Rondo param", bytes.size());
    }
    const size_t written = flatbuffers::GetPrefixedSize(data) + kPrefix;
    if (written != bytes.size()) fail("the param was written as {} bytes, got {}", written, bytes.size());
    flatbuffers::Verifier verifier(data, bytes.size());
    if (!schema::VerifySizePrefixedStoredBuffer(verifier)) fail("the param's bytes are damaged");
    return *schema::GetSizePrefixedStored(data);
}

template <class Param>
constexpr schema::AnyParam kStoredType = schema::AnyParamTraits<TableOf<Param>>::enum_value;

template <class Param>
std::vector<std::byte> serialize(const Param& param) {
    flatbuffers::FlatBufferBuilder buffer;
    const auto table = write_table(buffer, param);
    schema::FinishSizePrefixedStoredBuffer(buffer,
                                           schema::CreateStored(buffer, kStoredType<Param>, table.Union()));
    const auto bytes = std::as_bytes(std::span(buffer.GetBufferPointer(), buffer.GetSize()));
    return {bytes.begin(), bytes.end()};
}

template <class Param>
Param deserialize(std::span<const std::byte> bytes) {
    constexpr size_t kMostBytes = 1 << 16;
    const auto name = [] { return text("deserialize<{}>", schema::EnumNameAnyParam(kStoredType<Param>)); };
    return on_behalf_of(name, [&] {
        if (bytes.size() > kMostBytes)
            fail("a param takes at most {} bytes, got {}", kMostBytes, bytes.size());
        const std::vector<std::byte> aligned(bytes.begin(), bytes.end());
        const schema::Stored& root = verified_root(aligned);
        const auto* table = root.template param_as<TableOf<Param>>();
        if (table == nullptr) {
            const std::string_view held = schema::EnumNameAnyParam(root.param_type());
            fail("the bytes hold the param of {}",
                 held.empty() ? "an operator that this release lacks" : held);
        }
        return read_table<Param>(*table);
    });
}

}  // namespace rondo::param

#define RONDO_STORED_PARAM(Param)                                      \
    template RONDO_API std::vector<std::byte> serialize(const Param&); \
    template RONDO_API Param deserialize<Param>(std::span<const std::byte>);
