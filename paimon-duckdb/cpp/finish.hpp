// The root of a statement that writes. Once all below it has succeeded, it finishes the change.
#pragma once

#include "connection.hpp"
#include "duckdb/planner/operator/logical_extension_operator.hpp"

namespace duckdb {

struct LogicalFinish : public LogicalExtensionOperator {
	LogicalFinish(unique_ptr<LogicalOperator> plan, shared_ptr<PaimonStatement> statement, bool gives_count);

	string GetName() const override {
		return "PAIMON_COMMIT";
	}
	bool SupportSerialization() const override {
		return false;
	}
	vector<ColumnBinding> GetColumnBindings() override {
		return children[0]->GetColumnBindings();
	}
	PhysicalOperator &CreatePlan(ClientContext &context, PhysicalPlanGenerator &planner) override;

protected:
	void ResolveTypes() override {
		types = children[0]->types;
	}

private:
	shared_ptr<PaimonStatement> statement;
	// Whether its result is the number of changed rows, and not rows of the plan's own.
	bool gives_count;
};

} // namespace duckdb
