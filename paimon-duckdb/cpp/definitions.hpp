// `CREATE TABLE` and `ALTER TABLE` in the bridge's terms. What Paimon has no place for is refused.
#pragma once

#include "duckdb/parser/column_definition.hpp"
#include "values.hpp"

namespace duckdb {

struct AlterInfo;
struct CreateTableInfo;
class TableCatalogEntry;

struct TypedAlteration {
	paimon::Alteration alteration;
	// Of the one column that is added or retyped, if any.
	vector<string> names;
	vector<LogicalType> types;
};

Value DefaultValue(ClientContext &context, const ColumnDefinition &column);

paimon::Definition ToDefinition(ClientContext &context, const CreateTableInfo &info);
TypedAlteration ToAlteration(ClientContext &context, TableCatalogEntry &table, AlterInfo &info);

} // namespace duckdb
