// The entry point.
#include "catalog.hpp"
#include "copy.hpp"
#include "duckdb/main/config.hpp"
#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/optimizer/optimizer_extension.hpp"
#include "functions.hpp"
#include "planning.hpp"
#include "settings.hpp"
#include "statement.hpp"

using namespace duckdb;

extern "C" {

DUCKDB_CPP_EXTENSION_ENTRY(paimon, loader) {
	auto &config = DBConfig::GetConfig(loader.GetDatabaseInstance());
	loader.SetDescription("Reads, writes and maintains Apache Paimon tables");
	StorageExtension::Register(config, PaimonCatalog::TYPE, PaimonCatalog::Storage());
	RegisterSettings(loader);
	RegisterFunctions(loader);
	loader.RegisterFunction(PaimonCopyFunction());
	PlannerExtension::Register(config, PaimonPlanner());
	OptimizerExtension optimizer;
	optimizer.optimize_function = [](OptimizerExtensionInput &, unique_ptr<LogicalOperator> &plan) {
		PushLimits(*plan);
	};
	OptimizerExtension::Register(config, optimizer);
}
}
