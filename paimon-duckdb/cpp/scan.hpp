// The table function that reads any source: a table by its name or its path, or an action's result.
#pragma once

#include "connection.hpp"
#include "duckdb/function/table/arrow/arrow_duck_schema.hpp"
#include "duckdb/function/table_function.hpp"

namespace duckdb {

class LogicalGet;

// The virtual column that tells the rows of an append table apart within an edit. In a table with a primary key it
// only shows that a join has found a row. `MERGE` has the number before it.
inline column_t AddressColumn() {
	return VIRTUAL_COLUMN_START + 1;
}

struct PaimonScanData : public FunctionData {
	PaimonScanData(ClientContext &context, rust::Box<paimon::Source> source, shared_ptr<ArrowTableSchema> columns);

	static shared_ptr<ArrowTableSchema> ColumnsOf(ClientContext &context, const paimon::Source &source);
	// Nothing, if it is another extension's scan.
	static optional_ptr<PaimonScanData> Of(LogicalGet &get);

	unique_ptr<FunctionData> Copy() const override;
	bool Equals(const FunctionData &other) const override;
	bool SupportStatementCache() const override {
		return false;
	}

	reference<PaimonConnection> connection;
	shared_ptr<PaimonStatement> statement;
	SharedSource source;
	shared_ptr<ArrowTableSchema> columns;
	optional_ptr<TableCatalogEntry> entry;
	// Whether it gives the rows that the statement changes.
	bool is_target = false;
	// What the operators above it need of its rows.
	paimon::ScanOptions needs {};
	std::function<void(ClientContext &)> before_run;
};

// All but its name, its parameters and how it binds.
TableFunction PaimonScanFunction(Identifier name, FunctionSignature signature, table_function_bind_t bind);

} // namespace duckdb
