#include "finish.hpp"

#include "collected.hpp"
#include "duckdb/execution/execution_context.hpp"
#include "duckdb/execution/executor.hpp"
#include "duckdb/execution/operator/set/physical_recursive_cte.hpp"
#include "duckdb/execution/physical_plan_generator.hpp"
#include "duckdb/main/client_context.hpp"
#include "duckdb/parallel/event.hpp"
#include "duckdb/parallel/meta_pipeline.hpp"
#include "duckdb/parallel/pipeline_schedule.hpp"
#include "duckdb/planner/operator/logical_get.hpp"
#include "join_keys.hpp"
#include "scan.hpp"

namespace duckdb {

namespace {

// Gives the rows of its first run on every later one.
class PhysicalReplay : public CollectingOperator {
public:
	using CollectingOperator::CollectingOperator;

	string GetName() const override {
		return "PAIMON_REPLAY";
	}

	void BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) override {
		if (sink_state) {
			meta_pipeline.GetState().SetPipelineSource(current, *this);
		} else {
			PhysicalOperator::BuildPipelines(current, meta_pipeline);
		}
	}
};

struct LogicalReplay : public LogicalExtensionOperator {
	PhysicalOperator &CreatePlan(ClientContext &, PhysicalPlanGenerator &planner) override {
		auto &scan = planner.CreatePlan(*children[0]);
		auto &replay = planner.Make<PhysicalReplay>(scan.types, scan.estimated_cardinality);
		replay.children.push_back(scan);
		return replay;
	}

	vector<ColumnBinding> GetColumnBindings() override {
		return children[0]->GetColumnBindings();
	}
	void ResolveTypes() override {
		types = children[0]->types;
	}
};

// A stream or a pipe would be empty the second time, and the statement would lose its rows.
void ReplayStreams(unique_ptr<LogicalOperator> &op) {
	static const identifier_set_t REPEATABLE {"seq_scan", "read_parquet",    "parquet_scan",
	                                          "range",    "generate_series", "pandas_scan"};
	for (auto &child : op->children) {
		ReplayStreams(child);
	}
	if (op->type != LogicalOperatorType::LOGICAL_GET || !op->children.empty()) {
		return;
	}
	auto &get = op->Cast<LogicalGet>();
	if (PaimonScanData::Of(get) || REPEATABLE.count(get.function.GetName())) {
		return;
	}
	// A join's filter would come from rows of the table that a rival may change.
	get.dynamic_filters = nullptr;
	auto replay = make_uniq<LogicalReplay>();
	replay->types = op->types;
	replay->SetEstimatedCardinality(op->estimated_cardinality);
	replay->children.push_back(std::move(op));
	op = std::move(replay);
}

void ForEachOperator(const PhysicalOperator &op, const std::function<void(PhysicalOperator &)> &visit) {
	for (auto &child : op.GetChildren()) {
		// Like DuckDB's own executor, this resets the state that operators keep in themselves.
		visit(const_cast<PhysicalOperator &>(child.get()));
		ForEachOperator(child, visit);
	}
}

// One run of the plan below, which DuckDB's threads carry out as they do a recursive query's.
struct Pass {
	// Of the pass before, whose last tasks may not have let go of them yet.
	vector<unique_ptr<GlobalSinkState>> earlier_sinks;
	vector<unique_ptr<GlobalOperatorState>> earlier_operators;
	PipelineBuildState build;
	shared_ptr<MetaPipeline> pipelines;
	vector<shared_ptr<Event>> events;
};

struct FinishSink : public CollectedRows {
	using CollectedRows::CollectedRows;

	// The task that waits for the pass.
	optional<InterruptState> waiting;
	atomic<bool> has_ended {false};
};

struct FinishState : public CollectedScan {
	~FinishState() override {
		// Pipelines refer to the states that the next pass keeps.
		for (auto &pass : passes) {
			pass->events.clear();
			pass->pipelines.reset();
		}
	}

	vector<unique_ptr<Pass>> passes;
	bool is_finished = false;
};

class PhysicalFinish : public CollectingOperator {
public:
	PhysicalFinish(PhysicalPlan &physical_plan, vector<LogicalType> types, shared_ptr<PaimonStatement> statement,
	               bool gives_count, bool may_repeat)
	    : CollectingOperator(physical_plan, std::move(types), 1), statement(std::move(statement)),
	      gives_count(gives_count), may_repeat(may_repeat) {
	}

	string GetName() const override {
		return "PAIMON_COMMIT";
	}
	unique_ptr<GlobalSinkState> GetGlobalSinkState(ClientContext &context) const override {
		return make_uniq<FinishSink>(context, types);
	}
	unique_ptr<GlobalSourceState> GetGlobalSourceState(ClientContext &) const override {
		return make_uniq<FinishState>();
	}

	// The query's own pipelines must leave out what may run again, since the progress bar looks into their states.
	void BuildPipelines(Pipeline &current, MetaPipeline &meta_pipeline) override {
		if (may_repeat) {
			sink_state = GetGlobalSinkState(current.GetClientContext());
			meta_pipeline.GetState().SetPipelineSource(current, *this);
		} else {
			PhysicalOperator::BuildPipelines(current, meta_pipeline);
		}
	}

	ProgressData GetProgress(ClientContext &, GlobalSourceState &) const override {
		ProgressData progress;
		progress.done = statement->progress;
		progress.total = 1;
		return progress;
	}

	SinkFinalizeType Finalize(Pipeline &, Event &, ClientContext &, OperatorSinkFinalizeInput &input) const override {
		auto &sink = input.global_state.Cast<FinishSink>();
		auto waiting = std::exchange(sink.waiting, nullopt);
		sink.has_ended = true;
		if (waiting) {
			waiting->Callback();
		}
		return SinkFinalizeType::READY;
	}

protected:
	SourceResultType GetDataInternal(ExecutionContext &context, DataChunk &chunk,
	                                 OperatorSourceInput &input) const override {
		auto &state = input.global_state.Cast<FinishState>();
		auto &sink = sink_state->Cast<FinishSink>();
		if (!state.is_finished) {
			// A failure elsewhere in the query wakes the tasks that wait.
			context.client.InterruptCheck();
			if (!sink.has_ended && !state.passes.empty()) {
				throw ExecutorException("a write to Paimon was woken before its rows had ended");
			}
			auto outcome = sink.has_ended ? (*statement->change)->finish() : paimon::Outcome {true, 0};
			if (outcome.is_again) {
				sink.rows.Reset();
				sink.has_ended = false;
				sink.waiting = input.interrupt_state;
				StartPass(context.client, state);
				return SourceResultType::BLOCKED;
			}
			state.is_finished = true;
			if (gives_count) {
				chunk.data[0].Append(Value::BIGINT(NumericCast<int64_t>(outcome.rows)));
				return SourceResultType::FINISHED;
			}
		}
		return CollectingOperator::GetDataInternal(context, chunk, input);
	}

private:
	void StartPass(ClientContext &context, FinishState &state) const {
		if (state.passes.size() == 2) {
			state.passes.erase(state.passes.begin());
			state.passes[0]->earlier_sinks.clear();
		}
		auto &pass = *state.passes.emplace_back(make_uniq<Pass>());
		ForEachOperator(*this, [&](PhysicalOperator &op) {
			if (!dynamic_cast<PhysicalReplay *>(&op)) {
				pass.earlier_sinks.push_back(std::move(op.sink_state));
				pass.earlier_operators.push_back(std::move(op.op_state));
			}
		});
		auto &executor = Executor::Get(context);
		pass.pipelines = make_shared_ptr<MetaPipeline>(executor, pass.build, const_cast<PhysicalFinish *>(this));
		pass.pipelines->Build(children[0]);
		vector<shared_ptr<MetaPipeline>> all;
		pass.pipelines->GetMetaPipelines(all, true, false);
		pass.build.ResolveExternalInputs(all, false);
		pass.pipelines->Ready();
		ForEachOperator(*this, [](PhysicalOperator &op) {
			if (op.type == PhysicalOperatorType::RECURSIVE_CTE || op.type == PhysicalOperatorType::RECURSIVE_KEY_CTE) {
				static_cast<PhysicalRecursiveCTE &>(op).recursive_meta_pipeline->Ready();
			}
		});
		ClearRuntimeFilters(*BuildPipelineSchedule(all));
		executor.ReschedulePipelines(all, pass.events);
	}

	shared_ptr<PaimonStatement> statement;
	bool gives_count;
	bool may_repeat;
};

} // namespace

LogicalFinish::LogicalFinish(unique_ptr<LogicalOperator> plan, shared_ptr<PaimonStatement> statement, bool gives_count)
    : statement(std::move(statement)), gives_count(gives_count) {
	children.push_back(std::move(plan));
}

PhysicalOperator &LogicalFinish::CreatePlan(ClientContext &context, PhysicalPlanGenerator &planner) {
	// Within a transaction a conflict shows only at COMMIT, which then fails.
	auto may_repeat = statement->edited && context.transaction.IsAutoCommit();
	if (may_repeat) {
		ReplayStreams(children[0]);
	}
	NoteJoinKeys(*children[0]);
	auto &planning = PaimonConnection::Get(context).planning;
	planning = statement;
	auto &below = planner.CreatePlan(*children[0]);
	planning = nullptr;
	auto &finish = planner.Make<PhysicalFinish>(below.types, statement, gives_count, may_repeat);
	finish.children.push_back(below);
	return finish;
}

} // namespace duckdb
