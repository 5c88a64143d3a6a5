// `paimon_scan` and the other table functions, and the names that stand for a scan.
#pragma once

#include "duckdb/function/table_function.hpp"

namespace duckdb {

class ExtensionLoader;

void RegisterFunctions(ExtensionLoader &loader);
// `paimon_scan`, for a catalog's table that is bound already.
TableFunction TableScanFunction();

} // namespace duckdb
