#include "vectors.hpp"

#include "duckdb/common/vector/flat_vector.hpp"
#include "duckdb/common/vector/string_vector.hpp"

namespace duckdb {

static_assert(sizeof(string_t) == 16 && sizeof(sel_t) == 4 && STANDARD_VECTOR_SIZE % 64 == 0);

namespace {

// Keeps a batch for as long as a vector points into it.
struct BatchHolder : public AuxiliaryDataHolder {
	explicit BatchHolder(shared_ptr<rust::Box<paimon::Batch>> batch) : batch(std::move(batch)) {
	}

	shared_ptr<rust::Box<paimon::Batch>> batch;
};

} // namespace

PaimonChunks::PaimonChunks(ClientContext &context, rust::Box<paimon::Reader> reader)
    : reader(std::move(reader)), context(context) {
}

idx_t PaimonChunks::Next() {
	offset += count;
	if (!batch || offset >= (*batch)->rows()) {
		batch = make_shared_ptr<rust::Box<paimon::Batch>>(reader->next_batch());
		offset = 0;
		columns.resize(MaxValue<idx_t>(columns.size(), (*batch)->vectors().size()));
	}
	count = MinValue<idx_t>(STANDARD_VECTOR_SIZE, (*batch)->rows() - offset);
	return count;
}

void PaimonChunks::Fill(idx_t column, optional_ptr<const ArrowType> arrow_type, Vector &vector) {
	auto &source = (*batch)->vectors()[column];
	switch (source.layout) {
	case paimon::Layout::Flat:
		return FillFlat(source, vector);
	case paimon::Layout::Dictionary:
		return FillDictionary(column, source, vector);
	default:
		return Import(column, *arrow_type, vector);
	}
}

void PaimonChunks::FillFlat(const paimon::Vector &source, Vector &vector) {
	if (source.width != GetTypeIdSize(vector.GetType().InternalType())) {
		throw InvalidInputException("Paimon gave values of %d bytes for %s", source.width, vector.GetType().ToString());
	}
	FlatVector::SetData(vector, reinterpret_cast<data_ptr_t>(source.data) + offset * source.width, count_t(count));
	vector.AddAuxiliaryData(make_uniq<BatchHolder>(batch));
	if (source.validity) {
		auto &validity = FlatVector::ValidityMutable(vector);
		validity.Initialize(STANDARD_VECTOR_SIZE);
		memcpy(validity.GetData(), reinterpret_cast<const_data_ptr_t>(source.validity) + offset / 8, (count + 7) / 8);
	}
}

void PaimonChunks::FillDictionary(idx_t column, const paimon::Vector &source, Vector &vector) {
	auto &dictionary = columns[column].dictionary;
	if (source.has_new_entries && offset == 0) {
		dictionary = DictionaryVector::CreateReusableDictionary(vector.GetType(), source.entries + 1);
		auto entries = FlatVector::Writer<string_t>(dictionary->data, source.entries + 1);
		for (idx_t number = 0; number < source.entries; number++) {
			auto entry = (*batch)->entry(column, number);
			entries.WriteValue(string_t(entry.data(), NumericCast<uint32_t>(entry.size())));
		}
		entries.WriteNull();
	}
	SelectionVector numbers(count);
	memcpy(numbers.data(), reinterpret_cast<const sel_t *>(source.data) + offset, count * sizeof(sel_t));
	vector.Dictionary(dictionary, numbers, count);
}

void PaimonChunks::Import(idx_t column, const ArrowType &arrow_type, Vector &vector) {
	auto &state = columns[column].import;
	if (offset == 0) {
		state = make_uniq<ArrowArrayScanState>(context);
		state->owned_data = make_shared_ptr<ArrowArrayWrapper>();
		(*batch)->export_column(column, &state->owned_data->arrow_array);
	}
	auto &array = state->owned_data->arrow_array;
	ArrowToDuckDBConversion::SetValidityMask(vector, array, offset, count, 0, -1);
	ArrowToDuckDBConversion::ColumnArrowToDuckDB(vector, array, offset, *state, count, arrow_type);
}

} // namespace duckdb
