// A table of an attached catalog, as one transaction sees it.
#pragma once

#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/common/error_data.hpp"
#include "duckdb/function/table/arrow/arrow_duck_schema.hpp"
#include "duckdb/parser/column_list.hpp"
#include "values.hpp"

namespace duckdb {

class PaimonTable : public TableCatalogEntry {
public:
	// One that cannot be read is still listed, with the reason as its comment.
	static unique_ptr<PaimonTable> Create(ClientContext &context, SchemaCatalogEntry &schema, const Identifier &name,
	                                      rust::Box<paimon::Source> source);
	PaimonTable(SchemaCatalogEntry &schema, CreateTableInfo &info, rust::Box<paimon::Source> source);

	// It throws if the table cannot be read.
	const paimon::Source &Source() const;

	const ColumnList &GetColumns() const override {
		return columns;
	}
	unique_ptr<CreateInfo> GetInfo() const override;
	unique_ptr<BaseStatistics> GetStatistics(ClientContext &, column_t) override;
	TableFunction GetScanFunction(ClientContext &context, unique_ptr<FunctionData> &bind_data) override;
	TableStorageInfo GetStorageInfo(ClientContext &) override;
	virtual_column_map_t GetVirtualColumns() const override;
	vector<column_t> GetRowIdColumns() const override;
	void BindUpdateConstraints(Binder &, LogicalGet &get, LogicalProjection &projection, LogicalUpdate &update,
	                           ClientContext &) override;

private:
	rust::Box<paimon::Source> source;
	ColumnList columns;
	shared_ptr<ArrowTableSchema> arrow_columns;
	ErrorData unreadable;
};

} // namespace duckdb
