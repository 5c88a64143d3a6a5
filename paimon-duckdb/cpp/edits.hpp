// Prepares a bound `UPDATE`, `DELETE` or `MERGE` of a Paimon table.
#pragma once

#include "connection.hpp"
#include "duckdb/planner/logical_operator.hpp"

namespace duckdb {

class PaimonTable;

void BindInsert(PaimonTable &table, PaimonStatement &statement);

// Gives the statement its change, and has `op` read the columns that this needs of each old row. `plan` is the whole
// statement's, and `gives_count` says that no row of it is returned.
void BindEdit(LogicalOperator &op, LogicalOperator &plan, bool gives_count, PaimonStatement &statement);

} // namespace duckdb
