// DuckDB's values, types and rows as those of the bridge.
#pragma once

#include "bridge.hpp"
#include "duckdb/common/arrow/arrow_wrapper.hpp"
#include "duckdb/common/types/value.hpp"
#include "duckdb/main/client_properties.hpp"

namespace duckdb {

using Pairs = rust::Vec<paimon::Pair>;

inline rust::Str Text(const Identifier &name) {
	return name.GetIdentifierName();
}

inline Identifier ToName(const rust::String &name) {
	return Identifier(string(name));
}

template <class T>
rust::Slice<const T> Slice(const rust::Vec<T> &items) {
	return {items.data(), items.size()};
}

// Nothing, if Paimon has no constant of its type.
optional<paimon::Constant> ToConstant(const Value &value);
// A null, if it is not a value of the type.
Value ToValue(const paimon::Constant &constant, const LogicalType &type);

LogicalType OptionsType();
Pairs ToPairs(ClientContext &context, const Value &options);
Value ToValue(const Pairs &pairs);

// Reads a value as its parameter's kind. A null adds nothing.
void AddArgument(ClientContext &context, rust::Vec<paimon::Argument> &arguments, const paimon::Parameter &parameter,
                 const Value &value);

// The Arrow form of some columns, whatever the connection's settings ask for. It refuses a type that would reach
// Paimon as other values.
struct ArrowColumns {
	ArrowColumns(ClientContext &context, const vector<string> &names, const vector<LogicalType> &types);

	rust::Box<paimon::Columns> Import() const {
		return paimon::import_columns(&schema.arrow_schema);
	}

	ClientProperties properties;
	ArrowSchemaWrapper schema;
};

} // namespace duckdb
