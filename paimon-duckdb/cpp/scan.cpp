#include "scan.hpp"

#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/common/serializer/deserializer.hpp"
#include "duckdb/common/serializer/serializer.hpp"
#include "duckdb/execution/execution_context.hpp"
#include "duckdb/execution/expression_executor.hpp"
#include "duckdb/logging/logger.hpp"
#include "duckdb/main/client_context.hpp"
#include "duckdb/parallel/task_scheduler.hpp"
#include "duckdb/planner/expression/list.hpp"
#include "duckdb/planner/filter/expression_filter.hpp"
#include "duckdb/planner/operator/logical_get.hpp"
#include "filters.hpp"
#include "planning.hpp"
#include "vectors.hpp"

namespace duckdb {

PaimonScanData::PaimonScanData(ClientContext &context, rust::Box<paimon::Source> own,
                               shared_ptr<ArrowTableSchema> columns)
    : connection(PaimonConnection::Get(context)), statement(connection.get().Binding()),
      source(make_shared_ptr<rust::Box<paimon::Source>>(std::move(own))), columns(std::move(columns)) {
	statement->scanned.push_back(source);
}

shared_ptr<ArrowTableSchema> PaimonScanData::ColumnsOf(ClientContext &context, const paimon::Source &source) {
	ArrowSchemaWrapper schema;
	source.export_columns(&schema.arrow_schema);
	auto columns = make_shared_ptr<ArrowTableSchema>();
	ArrowTableFunction::PopulateArrowTableSchema(context, *columns, schema.arrow_schema);
	return columns;
}

unique_ptr<FunctionData> PaimonScanData::Copy() const {
	return make_uniq<PaimonScanData>(*this);
}

bool PaimonScanData::Equals(const FunctionData &data) const {
	auto &other = data.Cast<PaimonScanData>();
	return (*source)->is_same_read(**other.source) && statement == other.statement && is_target == other.is_target &&
	       needs.limit == 0 && other.needs.limit == 0;
}

namespace {

struct ScanState : public GlobalTableFunctionState {
	idx_t MaxThreads() const override {
		return MaxValue<idx_t>((*run)->split_count(), 1);
	}

	optional<rust::Box<paimon::Run>> run;
	// For each of DuckDB's columns, its position in the batches, unless it is a constant.
	vector<optional_idx> positions;
	// The filters that Paimon cannot apply exactly.
	unique_ptr<Expression> remainder;
};

struct ThreadState : public LocalTableFunctionState {
	ThreadState(ClientContext &context, ScanState &scan, vector<column_t> column_ids)
	    : chunks(context, (*scan.run)->reader()), column_ids(std::move(column_ids)) {
		if (scan.remainder) {
			remainder = make_uniq<ExpressionExecutor>(context, *scan.remainder);
		}
	}

	PaimonChunks chunks;
	vector<column_t> column_ids;
	unique_ptr<ExpressionExecutor> remainder;
};

} // namespace

// Joins add theirs as the query runs. An optional filter only spares work, so DuckDB need not evaluate it.
static void ApplyTableFilter(const Expression &filter, const ColumnIndex &column, const Expression &reference,
                             SharedSource &source, vector<unique_ptr<Expression>> &remainder) {
	if (filter.GetExpressionType() == ExpressionType::CONJUNCTION_AND) {
		for (auto &part : filter.Cast<BoundConjunctionExpression>().GetChildren()) {
			ApplyTableFilter(*part, column, reference, source, remainder);
		}
		return;
	}
	auto narrowed = (*source)->narrowed(ToFilter(filter, {column}));
	source = make_shared_ptr<rust::Box<paimon::Source>>(std::move(narrowed.source));
	if (!narrowed.is_exact && !ExpressionFilter::IsOptionalExpression(filter)) {
		remainder.push_back(ExpressionFilter(filter.Copy()).ToExpression(reference));
	}
}

static SharedSource Filtered(const PaimonScanData &data, TableFunctionInitInput &input, ScanState &state) {
	auto source = data.source;
	if (!input.filters) {
		return source;
	}
	vector<unique_ptr<Expression>> remainder;
	for (auto &entry : *input.filters) {
		auto &column = input.column_indexes[entry.GetIndex()];
		auto type = column.IsVirtualColumn() ? LogicalType::BIGINT : data.columns->GetTypes()[column.GetPrimaryIndex()];
		ApplyTableFilter(*ExpressionFilter::FromTableFilter(entry.Filter(), type)->expr, column,
		                 BoundReferenceExpression(type, entry.GetIndex()), source, remainder);
	}
	if (!remainder.empty()) {
		state.remainder = BoundConjunctionExpression::Create(ExpressionType::CONJUNCTION_AND, std::move(remainder));
	}
	return source;
}

static unique_ptr<GlobalTableFunctionState> StartScan(ClientContext &context, TableFunctionInitInput &input) {
	auto &data = input.bind_data->Cast<PaimonScanData>();
	auto state = make_uniq<ScanState>();
	auto source = Filtered(data, input, *state);
	auto options = state->remainder ? paimon::ScanOptions {} : data.needs;
	options.threads = NumericCast<size_t>(TaskScheduler::GetScheduler(context).NumberOfThreads());
	for (auto id : input.column_ids) {
		if (id == AddressColumn() && !data.is_target) {
			throw InvalidInputException("a row of a Paimon table has an address only while it is being changed");
		}
		auto is_read = id == AddressColumn() ? !data.entry->HasPrimaryKey() : id < VIRTUAL_COLUMN_START;
		state->positions.push_back(is_read ? optional_idx(options.columns.size()) : optional_idx());
		if (is_read) {
			options.columns.push_back(MinValue<idx_t>(id, data.columns->GetTypes().size()));
		}
	}
	if (data.before_run) {
		data.before_run(context);
	}
	// The edit chooses the version of its table that the whole statement reads.
	if (data.statement->Edits(**source)) {
		data.statement->Begin(context);
	}
	state->run = data.is_target ? (*data.statement->change)->scan_target(**source, options) : (*source)->start(options);
	return std::move(state);
}

static unique_ptr<LocalTableFunctionState> StartThread(ExecutionContext &context, TableFunctionInitInput &input,
                                                       GlobalTableFunctionState *scan) {
	return make_uniq<ThreadState>(context.client, scan->Cast<ScanState>(), input.column_ids);
}

static bool ReadChunk(const PaimonScanData &data, ScanState &scan, ThreadState &thread, DataChunk &output) {
	auto count = thread.chunks.Next();
	if (count == 0) {
		return false;
	}
	output.SetChildCardinality(count);
	auto &arrow_types = data.columns->GetColumns();
	for (idx_t column = 0; column < output.ColumnCount(); column++) {
		auto &vector = output.data[column];
		if (!scan.positions[column].IsValid()) {
			vector.Reference(Value::Numeric(vector.GetType(), 0), count_t(count));
			continue;
		}
		auto type = arrow_types.find(thread.column_ids[column]);
		thread.chunks.Fill(scan.positions[column].GetIndex(), type == arrow_types.end() ? nullptr : type->second.get(),
		                   vector);
	}
	return true;
}

static void Scan(ClientContext &context, TableFunctionInput &input, DataChunk &output) {
	auto &data = input.bind_data->Cast<PaimonScanData>();
	auto &scan = input.global_state->Cast<ScanState>();
	auto &thread = input.local_state->Cast<ThreadState>();
	while (ReadChunk(data, scan, thread, output) && thread.remainder) {
		SelectionVector passing(output.size());
		if (auto count = thread.remainder->SelectExpression(output, passing)) {
			output.Slice(passing, count);
			break;
		}
		output.Reset();
		context.InterruptCheck();
	}
	if (data.is_target) {
		data.statement->progress = (*scan.run)->progress();
	}
	if (auto summary = thread.chunks.reader->take_summary(); !summary.empty()) {
		DUCKDB_LOG_INTERNAL(context, "paimon", LogLevel::LOG_INFO, string(summary));
	}
}

optional_ptr<PaimonScanData> PaimonScanData::Of(LogicalGet &get) {
	return get.function.function == Scan ? &get.bind_data->Cast<PaimonScanData>() : nullptr;
}

TableFunction PaimonScanFunction(Identifier name, FunctionSignature signature, table_function_bind_t bind) {
	TableFunction function(std::move(name), std::move(signature), Scan, bind, StartScan, StartThread);
	function.projection_pushdown = function.filter_pushdown = true;
	function.table_scan_progress = [](ClientContext &, const FunctionData *, const GlobalTableFunctionState *scan) {
		return 100 * (*scan->Cast<ScanState>().run)->progress();
	};
	function.get_partition_data = [](ClientContext &, TableFunctionGetPartitionInput &input) {
		return OperatorPartitionData(input.local_state->Cast<ThreadState>().chunks.reader->split());
	};
	function.get_table_entry = [](optional_ptr<const FunctionData> data) {
		return data->Cast<PaimonScanData>().entry;
	};
	function.get_virtual_columns = [](ClientContext &, optional_ptr<FunctionData> data) {
		auto entry = data->Cast<PaimonScanData>().entry;
		auto columns = entry ? entry->GetVirtualColumns() : virtual_column_map_t();
		columns.emplace(COLUMN_IDENTIFIER_EMPTY, TableColumn("", LogicalType::BOOLEAN));
		return columns;
	};
	function.serialize = [](Serializer &serializer, const optional_ptr<FunctionData> data, const BoundTableFunction &) {
		auto &scan = data->Cast<PaimonScanData>();
		serializer.WriteProperty(100, "scan", scan.connection.get().Remember(scan));
	};
	function.deserialize = [](Deserializer &deserializer, BoundTableFunction &) {
		auto &connection = PaimonConnection::Get(deserializer.Get<ClientContext &>());
		return connection.Recall(deserializer.ReadProperty<idx_t>(100, "scan"));
	};
	AnswerPlanner(function);
	return function;
}

} // namespace duckdb
