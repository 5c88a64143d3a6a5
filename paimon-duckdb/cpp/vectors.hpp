// The batches of one thread of a scan as DuckDB's vectors.
#pragma once

#include "duckdb/common/vector/dictionary_vector.hpp"
#include "duckdb/function/table/arrow.hpp"
#include "values.hpp"

namespace duckdb {

class PaimonChunks {
public:
	PaimonChunks(ClientContext &context, rust::Box<paimon::Reader> reader);

	// Moves on to the next chunk, and gives its rows. None is the end.
	idx_t Next();
	// `arrow_type` is that of the column, unless it is an address.
	void Fill(idx_t column, optional_ptr<const ArrowType> arrow_type, Vector &vector);

	rust::Box<paimon::Reader> reader;

private:
	struct ColumnState {
		buffer_ptr<DictionaryEntry> dictionary;
		unique_ptr<ArrowArrayScanState> import;
	};

	void FillFlat(const paimon::Vector &source, Vector &vector);
	void FillDictionary(idx_t column, const paimon::Vector &source, Vector &vector);
	void Import(idx_t column, const ArrowType &arrow_type, Vector &vector);

	ClientContext &context;
	shared_ptr<rust::Box<paimon::Batch>> batch;
	vector<ColumnState> columns;
	idx_t offset = 0;
	idx_t count = 0;
};

} // namespace duckdb
