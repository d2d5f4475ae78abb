// Turns the binary form of the schemas into the public param structs and their FlatBuffers bindings.
// usage: rondo-param-generator SCHEMA.bfbs PARAM.h BINDINGS.cpp
#include <flatbuffers/reflection.h>
#include <flatbuffers/util.h>
#include <algorithm>
#include <cmath>
#include <format>
#include <iostream>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using reflection::Enum;
using reflection::Field;
using reflection::Object;

constexpr const char* kNotice = "// Generated from the schemas in params/. Do not edit.\n";

/// A schema ends a name in an underscore where flatc keeps the plain one for itself, as with MAX.
std::string short_name(const auto& definition) {
    std::string name = definition.name()->str();
    if (name.ends_with('_')) name.pop_back();
    return name.substr(name.rfind('.') + 1);
}

std::string comment(const auto& definition, const char* indent) {
    std::string text;
    if (definition.documentation() == nullptr) return text;
    for (const auto* line : *definition.documentation())
        text += std::format("{}///{}\n", indent, line->str());
    return text;
}

std::vector<const Field*> fields_in_order(const Object& table) {
    std::vector<const Field*> fields(table.fields()->begin(), table.fields()->end());
    std::ranges::sort(fields, {}, &Field::id);
    return fields;
}

class Generator {
public:
    explicit Generator(const reflection::Schema& schema) : m_schema(schema) {
        for (const Enum* definition : *schema.enums()) {
            if (!definition->is_union()) {
                add_enum(*definition);
                continue;
            }
            for (const auto* member : *definition->values()) {
                if (member->value() != 0) add_param(table_of(*member->union_type()));
            }
        }
    }

    std::string header() const {
        return std::format(
            "{}#pragma once\n\n#include <cstdint>\n#include <limits>\n\nnamespace rondo::param "
            "{{\n\n{}{}}}\n",
            kNotice, m_enums, m_structs);
    }

    std::string bindings() const {
        return std::format("{}#include \"common/param_codec.h\"\n\nnamespace rondo::param {{\n\n{}}}\n",
                           kNotice, m_bindings);
    }

private:
    const Object& table_of(const reflection::Type& type) const {
        return *m_schema.objects()->Get(type.index());
    }
    const Enum& enum_of(const reflection::Type& type) const { return *m_schema.enums()->Get(type.index()); }
    static bool is_table(const Field& field) { return field.type()->base_type() == reflection::Obj; }
    static bool is_enum(const Field& field) { return !is_table(field) && field.type()->index() >= 0; }

    std::string type_name(const Field& field) const {
        if (is_table(field)) return short_name(table_of(*field.type()));
        if (is_enum(field)) return short_name(enum_of(*field.type()));
        switch (field.type()->base_type()) {
            case reflection::Bool: return "bool";
            case reflection::UInt: return "uint32_t";
            case reflection::ULong: return "uint64_t";
            case reflection::Float: return "float";
            case reflection::Double: return "double";
            default: throw std::runtime_error("unsupported type of field " + field.name()->str());
        }
    }

    std::string default_value(const Field& field) const {
        const std::string type = type_name(field);
        if (is_table(field)) return "{}";
        if (is_enum(field)) {
            return type +
                   "::" + short_name(*enum_of(*field.type()).values()->LookupByKey(field.default_integer()));
        }
        if (type == "bool") return std::format("{}", field.default_integer() != 0);
        if (type != "float" && type != "double") return std::format("{}", field.default_integer());
        const double value = field.default_real();
        if (std::isinf(value))
            return std::format("{}std::numeric_limits<{}>::infinity()", value < 0 ? "-" : "", type);
        return std::format("{:#}{}", value, type == "float" ? "F" : "");
    }

    void add_enum(const Enum& definition) {
        m_enums +=
            std::format("{}enum class {} : uint32_t {{\n", comment(definition, ""), short_name(definition));
        for (const auto* value : *definition.values()) {
            m_enums +=
                std::format("{}    {} = {},\n", comment(*value, "    "), short_name(*value), value->value());
        }
        m_enums += "};\n\n";
    }

    void add_param(const Object& table) {
        add_table(table);
        m_bindings += std::format("RONDO_STORED_PARAM({})\n\n", short_name(table));
    }

    void add_table(const Object& table) {
        if (!m_written.insert(&table).second) return;
        const std::string name = short_name(table);
        std::set<std::string> enums;
        std::string members;
        std::string visits;
        for (const Field* field : fields_in_order(table)) {
            if (is_table(*field)) add_table(table_of(*field->type()));
            if (is_enum(*field)) enums.insert(type_name(*field));
            members += std::format("{}    {} {} = {};\n", comment(*field, "    "), type_name(*field),
                                   short_name(*field), default_value(*field));
            visits +=
                std::format("        visit(\"{0}\", param.{0}, &Table::{0}, &Table::Builder::add_{0}{1});\n",
                            short_name(*field),
                            is_enum(*field) ? ", &schema::EnumValues" + type_name(*field) + "()" : "");
        }
        m_structs += std::format("{}struct {} {{\n", comment(table, ""), name);
        for (const std::string& type : enums) {
            // Inside Elemwise, ElemwiseMode is Mode.
            m_structs += std::format("    using {} = param::{};\n",
                                     type.substr(type.starts_with(name) ? name.size() : 0), type);
        }
        m_structs += std::format("{}    bool operator==(const {}&) const = default;\n}};\n\n", members, name);
        m_bindings += std::format(
            "template <>\nstruct Binding<{0}> {{\n    using Table = schema::{0};\n"
            "    static constexpr int kFields = {1};\n"
            "    static void for_each_field(auto& param, auto visit) {{\n{2}    }}\n}};\n",
            name, table.fields()->size(), visits);
    }

    const reflection::Schema& m_schema;
    std::set<const Object*> m_written;
    std::string m_enums, m_structs, m_bindings;
};

}  // namespace

int main(int argc, char** argv) try {
    std::string schema;
    if (argc != 4 || !flatbuffers::LoadFile(argv[1], true, &schema))
        throw std::runtime_error("no schema to read");
    const Generator generator(*reflection::GetSchema(schema.data()));
    if (!flatbuffers::SaveFile(argv[2], generator.header(), false) ||
        !flatbuffers::SaveFile(argv[3], generator.bindings(), false)) {
        throw std::runtime_error("cannot write the output");
    }
} catch (const std::exception& error) {
    std::cerr << "rondo-param-generator: " << error.what() << '\n';
    return 1;
}
