#include "sink.hpp"

#include "collected.hpp"
#include "duckdb/common/arrow/arrow_appender.hpp"
#include "duckdb/execution/execution_context.hpp"
#include "duckdb/execution/expression_executor.hpp"

namespace duckdb {

using Action = SinkPlan::Action;

namespace {

// A batch ends at either of these, well before its text could outgrow Arrow's 32-bit offsets.
constexpr idx_t BATCH_ROWS = 16384;
constexpr idx_t BATCH_BYTES = 4 << 20;

struct SinkState : public CollectedRows {
	SinkState(ClientContext &context, const vector<LogicalType> &types, paimon::Change &change)
	    : CollectedRows(context, types), change(change) {
	}

	paimon::Change &change;
};

struct ThreadState : public LocalSinkState {
	ThreadState(ClientContext &context, const SinkPlan &plan, const vector<LogicalType> &all_types)
	    : executor(context, plan.columns), types(all_types.begin(), all_types.begin() + plan.names.size()),
	      arrow(context, plan.names, types) {
		computed.Initialize(context, all_types);
		handed.InitializeEmpty(types);
	}

	ExpressionExecutor executor;
	vector<LogicalType> types;
	ArrowColumns arrow;
	DataChunk computed;
	DataChunk handed;
	optional<ArrowAppender> batch;
	// The stretch of the input that the batch is from.
	idx_t place = 0;
};

class PaimonSink : public CollectingOperator {
public:
	PaimonSink(PhysicalPlan &physical_plan, vector<LogicalType> types, SinkPlan plan,
	           shared_ptr<PaimonStatement> statement)
	    : CollectingOperator(physical_plan, std::move(types), 1), plan(std::move(plan)),
	      statement(std::move(statement)) {
	}

	string GetName() const override {
		return plan.action == Action::INSERT ? "PAIMON_INSERT"
		                                     : plan.action == Action::UPDATE ? "PAIMON_UPDATE" : "PAIMON_DELETE";
	}
	bool ParallelSink() const override {
		return is_parallel;
	}
	bool SinkOrderDependent() const override {
		return is_ordered;
	}
	OperatorPartitionInfo RequiredPartitionInfo() const override {
		return OperatorPartitionInfo(HasStretches());
	}

	unique_ptr<GlobalSinkState> GetGlobalSinkState(ClientContext &context) const override {
		return make_uniq<SinkState>(context, types, statement->Begin(context));
	}

	unique_ptr<LocalSinkState> GetLocalSinkState(ExecutionContext &context) const override {
		vector<LogicalType> all_types;
		for (auto &column : plan.columns) {
			all_types.push_back(column->GetReturnType());
		}
		return make_uniq<ThreadState>(context.client, plan, all_types);
	}

	SinkResultType Sink(ExecutionContext &, DataChunk &chunk, OperatorSinkInput &input) const override {
		auto &sink = input.global_state.Cast<SinkState>();
		auto &thread = input.local_state.Cast<ThreadState>();
		if (HasStretches()) {
			thread.place = thread.partition_info.batch_index.GetIndex();
			Advance(sink, thread);
			annotated_lock_guard<annotated_mutex> guard(sink.lock);
			if (sink.change.must_wait(thread.place)) {
				return sink.BlockSink(input.interrupt_state);
			}
		}
		thread.computed.Reset();
		thread.executor.Execute(chunk, thread.computed);
		for (idx_t column = 0; column < thread.types.size(); column++) {
			thread.handed.data[column].Reference(thread.computed.data[column]);
		}
		thread.handed.CheckCardinality(chunk.size());
		if (!thread.batch) {
			thread.batch.emplace(thread.types, chunk.size(), thread.arrow.properties,
			                     unordered_map<idx_t, const shared_ptr<ArrowTypeExtensionData>>());
		}
		thread.batch->Append(thread.handed, 0, chunk.size(), chunk.size());
		if (!plan.returned.empty()) {
			Return(sink, thread, Flush(sink, thread));
		} else if (thread.batch->RowCount() >= BATCH_ROWS || thread.batch->ByteSize() >= BATCH_BYTES) {
			Flush(sink, thread);
		}
		return SinkResultType::NEED_MORE_INPUT;
	}

	SinkNextBatchType NextBatch(ExecutionContext &, OperatorSinkNextBatchInput &input) const override {
		Flush(input.global_state.Cast<SinkState>(), input.local_state.Cast<ThreadState>());
		return SinkNextBatchType::READY;
	}

	SinkNextBatchType UpdateMinBatchIndex(ExecutionContext &, OperatorSinkNextBatchInput &input) const override {
		Advance(input.global_state.Cast<SinkState>(), input.local_state.Cast<ThreadState>());
		return SinkNextBatchType::READY;
	}

	SinkCombineResultType Combine(ExecutionContext &, OperatorSinkCombineInput &input) const override {
		auto &sink = input.global_state.Cast<SinkState>();
		auto &thread = input.local_state.Cast<ThreadState>();
		Flush(sink, thread);
		if (HasStretches()) {
			Advance(sink, thread);
		}
		return SinkCombineResultType::FINISHED;
	}

	bool is_ordered = false;
	bool is_parallel = true;

private:
	// Whether the threads' rows must be put back in order.
	bool HasStretches() const {
		return is_ordered && is_parallel;
	}

	static void Advance(SinkState &sink, ThreadState &thread) {
		if (sink.change.advance(thread.partition_info.min_batch_index.GetIndex())) {
			annotated_lock_guard<annotated_mutex> guard(sink.lock);
			sink.UnblockTasks();
		}
	}

	// For a deletion, it gives the rows that were not deleted before.
	rust::Vec<uint32_t> Flush(SinkState &sink, ThreadState &thread) const {
		if (!thread.batch) {
			return {};
		}
		ArrowArrayWrapper array;
		array.arrow_array = thread.batch->Finalize();
		thread.batch.reset();
		auto rows = paimon::import_rows(&array.arrow_array, &thread.arrow.schema.arrow_schema);
		if (plan.action == Action::DELETE) {
			return sink.change.remove(*rows);
		}
		plan.action == Action::INSERT ? sink.change.insert(*rows, thread.place) : sink.change.update(*rows, plan.values);
		return {};
	}

	void Return(SinkState &sink, ThreadState &thread, rust::Vec<uint32_t> deleted) const {
		DataChunk rows;
		rows.InitializeEmpty(types);
		rows.ReferenceColumns(thread.computed, plan.returned);
		if (plan.action == Action::DELETE) {
			rows.Slice(SelectionVector(deleted.data(), deleted.size()), deleted.size());
		}
		sink.rows.Append(rows);
	}

	SinkPlan plan;
	shared_ptr<PaimonStatement> statement;
};

} // namespace

PhysicalOperator &PlanSink(ClientContext &context, PhysicalPlanGenerator &planner, const vector<LogicalType> &types,
                           SinkPlan plan, PhysicalOperator &input) {
	auto statement = PaimonConnection::Get(context).planning;
	if (!statement) {
		throw NotImplementedException("a Paimon table can be written only by a statement that DuckDB binds");
	}
	// The last row of a key wins whatever `preserve_insertion_order` says.
	auto is_ordered = plan.action == Action::INSERT &&
	                  PhysicalPlanGenerator::OrderPreservationRecursive(input) != OrderPreservationType::NO_ORDER;
	auto is_parallel = plan.returned.empty() && (!is_ordered || PhysicalPlanGenerator::UseBatchIndex(context, input));
	auto &sink = static_cast<PaimonSink &>(planner.Make<PaimonSink>(types, std::move(plan), std::move(statement)));
	sink.is_ordered = is_ordered;
	sink.is_parallel = is_parallel;
	sink.children.push_back(input);
	return sink;
}

} // namespace duckdb
