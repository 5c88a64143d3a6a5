// What the extension keeps for a DuckDB instance, a connection and a statement.
#pragma once

#include "duckdb/main/client_context_state.hpp"
#include "duckdb/storage/storage_extension.hpp"
#include "duckdb/storage/temporary_memory_manager.hpp"
#include "values.hpp"

namespace duckdb {

struct PaimonScanData;

using SharedSource = shared_ptr<rust::Box<paimon::Source>>;
// For each setting, the values that it shows a mask for.
using HiddenValues = unordered_map<string, unordered_map<string, string>>;

struct PaimonInstance : public StorageExtensionInfo {
	static PaimonInstance &Get(ClientContext &context);

	rust::Box<paimon::Catalogs> catalogs = paimon::new_catalogs();
	mutex lock;
	HiddenValues hidden;
};

// The scans of one statement, and its change if it writes.
struct PaimonStatement {
	// Opens the change, with a buffer that fits `memory_limit`. It does nothing the second time.
	paimon::Change &Begin(ClientContext &context);
	// Lets go of the buffer, and of the files unless the change has finished.
	void End();

	// Whether a scan reads the table that the statement edits. That is read anew after a conflict, so the plan may
	// rest on nothing that is known of its rows.
	bool Edits(const paimon::Source &source) const {
		return edited && (*edited)->is_same_table(source);
	}

	vector<SharedSource> scanned;
	SharedSource edited;
	bool creates = false;
	optional<rust::Box<paimon::Change>> change;
	// Of the scan of the edited rows, from 0 to 1.
	atomic<double> progress {0};

private:
	mutex lock;
	unique_ptr<TemporaryMemoryState> memory;
};

class PaimonConnection : public ClientContextState {
public:
	static PaimonConnection &Get(ClientContext &context);

	// With the settings and secrets as they are now. `arguments` may name a location that needs a secret.
	rust::Box<paimon::Session> Session(ClientContext &context, const paimon::Arguments &arguments = {});
	void Commit();

	// The statement that is being bound.
	shared_ptr<PaimonStatement> Binding();
	// Ends the binding of a statement that writes.
	shared_ptr<PaimonStatement> TakeBound();

	// DuckDB copies a plan by serialising it. These stand a number in for a scan.
	idx_t Remember(const PaimonScanData &scan);
	unique_ptr<FunctionData> Recall(idx_t number);

	void QueryEnd() override;
	void TransactionCommit(MetaTransaction &, ClientContext &) override;
	void TransactionRollback(MetaTransaction &, ClientContext &) override;

	// The statement that is being given its physical operators.
	shared_ptr<PaimonStatement> planning;
	HiddenValues hidden;
	// How many of its statements have created a table from a query.
	idx_t creations = 0;

private:
	optional<rust::Box<paimon::Transaction>> EndTransaction();

	mutex lock;
	optional<rust::Box<paimon::Transaction>> transaction;
	shared_ptr<PaimonStatement> binding;
	vector<shared_ptr<PaimonStatement>> bound;
	vector<unique_ptr<FunctionData>> remembered;
};

bool IsConfined(ClientContext &context);

} // namespace duckdb
