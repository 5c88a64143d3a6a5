// The extension's settings, which show no secret, and DuckDB's secrets.
#pragma once

#include "values.hpp"

namespace duckdb {

class ExtensionLoader;

constexpr const char *STORAGE_SETTING = "paimon_storage";
constexpr const char *CATALOG_SETTING = "paimon_catalog";

void RegisterSettings(ExtensionLoader &loader);
// With the values behind its masks.
Pairs ReadSetting(ClientContext &context, const string &name);
// Those of the types `s3` and `paimon`.
rust::Vec<paimon::Secret> ReadSecrets(ClientContext &context);

} // namespace duckdb
