package reference;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.paimon.catalog.Catalog;
import org.apache.paimon.catalog.CatalogContext;
import org.apache.paimon.catalog.CatalogFactory;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.options.Options;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.Table;

/** One request's arguments, and a catalog that remembers nothing of earlier ones. */
final class Request implements AutoCloseable {
    private static final Configuration NO_HADOOP = new Configuration(false);

    private final JsonObject json;
    final Catalog catalog;

    Request(JsonObject json) {
        this.json = json;
        var options = map("catalog");
        options.putAll(Map.of("warehouse", text("warehouse"), "cache-enabled", "false"));
        catalog =
                CatalogFactory.createCatalog(
                        CatalogContext.create(Options.fromMap(options), NO_HADOOP));
    }

    Identifier name() {
        String name = text("table");
        return Identifier.fromString(name.contains(".") ? name : "default." + name);
    }

    /** The table or system table, with the request's dynamic options. */
    Table anyTable() throws Exception {
        return catalog.getTable(name()).copy(map("options"));
    }

    FileStoreTable table() throws Exception {
        return (FileStoreTable) anyTable();
    }

    boolean has(String key) {
        return json.has(key) && !json.get(key).isJsonNull();
    }

    String text(String key) {
        if (!has(key)) {
            throw new IllegalArgumentException("the request lacks " + key);
        }
        return json.get(key).getAsString();
    }

    List<JsonElement> list(String key) {
        return has(key) ? json.getAsJsonArray(key).asList() : List.of();
    }

    List<String> texts(String key) {
        return list(key).stream().map(JsonElement::getAsString).toList();
    }

    Map<String, String> map(String key) {
        var map = new LinkedHashMap<String, String>();
        if (has(key)) {
            json.getAsJsonObject(key).asMap().forEach((k, v) -> map.put(k, v.getAsString()));
        }
        return map;
    }

    @Override
    public void close() throws Exception {
        catalog.close();
    }
}
