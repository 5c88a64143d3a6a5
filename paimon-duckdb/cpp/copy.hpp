// `COPY ... TO (FORMAT paimon)`. It is planned here as a whole, so that DuckDB acts on none of its options itself.
#pragma once

#include "duckdb/function/copy_function.hpp"
#include "duckdb/planner/operator/logical_extension_operator.hpp"
#include "values.hpp"

namespace duckdb {

struct LogicalCopyToPaimon : public LogicalExtensionOperator {
	LogicalCopyToPaimon(rust::Box<paimon::Change> change, vector<string> names, TableIndex index)
	    : change(std::move(change)), names(std::move(names)), index(index) {
	}

	string GetName() const override {
		return "PAIMON_COPY";
	}
	bool SupportSerialization() const override {
		return false;
	}
	vector<ColumnBinding> GetColumnBindings() override {
		return GenerateColumnBindings(index, 1);
	}
	PhysicalOperator &CreatePlan(ClientContext &context, PhysicalPlanGenerator &planner) override;

	// Until the statement takes it over.
	rust::Box<paimon::Change> change;

protected:
	void ResolveTypes() override {
		types = {LogicalType::BIGINT};
	}

private:
	vector<string> names;
	TableIndex index;
};

CopyFunction PaimonCopyFunction();

} // namespace duckdb
