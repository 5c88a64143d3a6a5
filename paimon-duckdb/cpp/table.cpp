#include "table.hpp"

#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/parser/constraints/list.hpp"
#include "duckdb/parser/expression/columnref_expression.hpp"
#include "duckdb/parser/expression/constant_expression.hpp"
#include "duckdb/parser/parsed_data/create_table_info.hpp"
#include "duckdb/planner/operator/logical_update.hpp"
#include "duckdb/storage/statistics/base_statistics.hpp"
#include "duckdb/storage/table_storage_info.hpp"
#include "functions.hpp"
#include "scan.hpp"

namespace duckdb {

static Value ToComment(const rust::String &text) {
	return text.empty() ? Value() : Value(string(text));
}

static void Define(CreateTableInfo &info, const paimon::Definition &definition, const vector<LogicalType> &types) {
	for (idx_t position = 0; position < types.size(); position++) {
		auto &own = definition.columns[position];
		ColumnDefinition column(ToName(own.name), types[position]);
		column.SetComment(ToComment(own.comment));
		if (auto value = ToValue(own.default_value, types[position]); !value.IsNull()) {
			column.SetDefaultValue(ConstantExpression::FromValue(value));
		}
		info.columns.AddColumn(std::move(column));
		if (own.not_null) {
			info.constraints.push_back(make_uniq<NotNullConstraint>(LogicalIndex(position)));
		}
	}
	vector<Identifier> key;
	std::transform(definition.primary_key.begin(), definition.primary_key.end(), std::back_inserter(key), ToName);
	if (!key.empty()) {
		info.constraints.push_back(make_uniq<UniqueConstraint>(std::move(key), true));
	}
	for (auto &option : definition.options) {
		info.tags[string(option.key)] = string(option.value);
	}
	for (auto &column : definition.partition_by) {
		auto &list = info.tags["partition"];
		list += (list.empty() ? "" : ",") + string(column);
	}
	info.comment = ToComment(definition.comment);
}

unique_ptr<PaimonTable> PaimonTable::Create(ClientContext &context, SchemaCatalogEntry &schema, const Identifier &name,
                                            rust::Box<paimon::Source> source) {
	auto info = make_uniq<CreateTableInfo>(schema, name);
	shared_ptr<ArrowTableSchema> arrow_columns;
	ErrorData unreadable;
	try {
		arrow_columns = PaimonScanData::ColumnsOf(context, *source);
		Define(*info, source->definition(), arrow_columns->GetTypes());
	} catch (std::exception &error) {
		unreadable = ErrorData(error);
		info = make_uniq<CreateTableInfo>(schema, name);
		info->columns.AddColumn(ColumnDefinition("unreadable", LogicalType::BOOLEAN));
		info->comment = Value(unreadable.RawMessage());
	}
	auto table = make_uniq<PaimonTable>(schema, *info, std::move(source));
	table->arrow_columns = std::move(arrow_columns);
	table->unreadable = std::move(unreadable);
	return table;
}

PaimonTable::PaimonTable(SchemaCatalogEntry &schema, CreateTableInfo &info, rust::Box<paimon::Source> source)
    : TableCatalogEntry(schema.catalog, schema, info), source(std::move(source)), columns(std::move(info.columns)) {
}

const paimon::Source &PaimonTable::Source() const {
	if (unreadable.HasError()) {
		unreadable.Throw();
	}
	return *source;
}

// For the table's `CREATE` statement, and for a copy of it in another catalog of Paimon.
unique_ptr<CreateInfo> PaimonTable::GetInfo() const {
	auto info = TableCatalogEntry::GetInfo();
	if (!unreadable.HasError()) {
		auto &own = info->Cast<CreateTableInfo>();
		auto definition = source->definition();
		for (auto &column : definition.partition_by) {
			own.partition_keys.push_back(make_uniq<ColumnRefExpression>(ToName(column)));
		}
		for (auto &option : definition.options) {
			own.options[string(option.key)] = ConstantExpression::FromValue(Value(string(option.value)));
		}
	}
	return info;
}

unique_ptr<BaseStatistics> PaimonTable::GetStatistics(ClientContext &, column_t) {
	return nullptr;
}

TableFunction PaimonTable::GetScanFunction(ClientContext &context, unique_ptr<FunctionData> &bind_data) {
	auto data = make_uniq<PaimonScanData>(context, Source().copy(), arrow_columns);
	data->entry = this;
	bind_data = std::move(data);
	return TableScanFunction();
}

// `ON CONFLICT` finds the key here.
TableStorageInfo PaimonTable::GetStorageInfo(ClientContext &) {
	TableStorageInfo info;
	if (auto key = GetPrimaryKey()) {
		IndexInfo index {};
		index.is_unique = index.is_primary = true;
		for (auto column : key->Cast<UniqueConstraint>().GetLogicalIndexes(columns)) {
			index.column_set.insert(column.index);
		}
		info.index_info.push_back(std::move(index));
	}
	return info;
}

virtual_column_map_t PaimonTable::GetVirtualColumns() const {
	return {{AddressColumn(), TableColumn("_ROW_ADDRESS", LogicalType::BIGINT)}};
}

vector<column_t> PaimonTable::GetRowIdColumns() const {
	return {AddressColumn()};
}

void PaimonTable::BindUpdateConstraints(Binder &, LogicalGet &get, LogicalProjection &projection, LogicalUpdate &update,
                                        ClientContext &) {
	update.update_is_del_and_insert = false;
	if (update.return_chunk) {
		LogicalUpdate::BindAllColumns(*this, get, projection, update);
	}
}

} // namespace duckdb
