package reference;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.paimon.catalog.Catalog;
import org.apache.paimon.catalog.Identifier;
import org.apache.paimon.table.Table;
import org.apache.paimon.types.DataField;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.view.ViewImpl;

/** What a catalog of any kind lists and holds, and writes that need no more than the plain API. */
final class Catalogs {
    private Catalogs() {}

    static JsonElement serve(Request request) throws Exception {
        Catalog catalog = request.catalog;
        Identifier name = request.name();
        Object answer = null;
        switch (request.text("words")) {
            case "databases" -> answer = catalog.listDatabases();
            case "tables" -> answer = catalog.listTables(name.getDatabaseName());
            case "views" -> answer = catalog.listViews(name.getDatabaseName());
            case "view" -> {
                var view = catalog.getView(name);
                answer = List.of(view.query("flink"), view.rowType().getFieldNames());
            }
            case "create view" -> {
                var columns = List.of(new DataField(0, "n", DataTypes.BIGINT()));
                String query = request.text("query");
                var view = new ViewImpl(name, columns, query, Map.of(), null, Map.of());
                catalog.createView(name, view, false);
            }
            case "hive partitions" -> answer = hivePartitions(request.map("catalog").get("uri"), name);
            case "drop" -> catalog.dropTable(name, false);
            case "insert" -> insert(request.anyTable(), request.list("rows"));
            case "commit each" -> commitEach(request.anyTable(), request.list("rows"));
            default -> throw new IllegalArgumentException(request.text("words"));
        }
        return new Gson().toJsonTree(answer);
    }

    /** Asks the metastore itself. Its client is not on the class path that this is compiled with. */
    private static Object hivePartitions(String uri, Identifier name) throws Exception {
        var settings = new Configuration(false);
        settings.set("metastore.thrift.uris", uri);
        var type = Class.forName("org.apache.hadoop.hive.metastore.HiveMetaStoreClient");
        try (var client = (AutoCloseable) type.getConstructor(Configuration.class).newInstance(settings)) {
            return type.getMethod("listPartitionNames", String.class, String.class, short.class)
                    .invoke(client, name.getDatabaseName(), name.getTableName(), (short) -1);
        }
    }

    private static void insert(Table table, List<JsonElement> rows) throws Exception {
        var builder = table.newBatchWriteBuilder();
        try (var write = builder.newWrite();
                var commit = builder.newCommit()) {
            for (JsonElement row : rows) {
                write.write(Values.row(table.rowType(), row.getAsJsonArray().asList()));
            }
            commit.commit(write.prepareCommit());
        }
    }

    /** One long-lived writer, as in a streaming job, with a checkpoint after each row. */
    private static void commitEach(Table table, List<JsonElement> rows) throws Exception {
        var builder = table.newStreamWriteBuilder();
        try (var write = builder.newWrite();
                var commit = builder.newCommit()) {
            long checkpoint = 0;
            for (JsonElement row : rows) {
                write.write(Values.row(table.rowType(), row.getAsJsonArray().asList()));
                commit.commit(++checkpoint, write.prepareCommit(false, checkpoint));
                Thread.sleep(50);
            }
        }
    }
}
