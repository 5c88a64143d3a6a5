import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.format.DateTimeFormatter;
import java.time.temporal.Temporal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.table.api.ResultKind;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.types.Row;

/**
 * A local Flink. Each line of input has a "warehouse" and "sql"; with "follow", the query is a
 * streaming job that ends after that many changes, and "zone" sets the time zone. The answer is its
 * rows, and then "ok" with the columns' types, or "error".
 */
public class Flink {
    private static final Gson JSON =
            new GsonBuilder().serializeNulls().serializeSpecialFloatingPointValues().create();

    public static void main(String[] arguments) throws Exception {
        var output = System.out;
        System.setOut(System.err);
        var settings = new Configuration();
        onLoopback(settings);
        settings.setString("taskmanager.memory.managed.size", "1g");
        settings.setString("taskmanager.memory.network.min", "256m");
        settings.setString("taskmanager.memory.network.max", "256m");
        var shape = new MiniClusterConfiguration.Builder().setNumSlotsPerTaskManager(4);
        var cluster = new MiniCluster(shape.setConfiguration(settings).build());
        cluster.start();
        int port = cluster.getRestAddress().get().getPort();
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            var request = JsonParser.parseString(line).getAsJsonObject();
            int changes = request.has("follow") ? request.get("follow").getAsInt() : -1;
            try {
                var tables = environment(port, request.get("warehouse").getAsString(), changes > 0);
                if (request.has("zone")) {
                    tables.getConfig().set("table.local-time-zone", request.get("zone").getAsString());
                }
                var result = tables.executeSql(request.get("sql").getAsString());
                try (var rows = result.collect()) {
                    boolean hasRows = result.getResultKind() == ResultKind.SUCCESS_WITH_CONTENT;
                    for (int left = changes; hasRows && left != 0 && rows.hasNext(); left--) {
                        Row row = rows.next();
                        var values = new ArrayList<>();
                        if (changes > 0) {
                            values.add(row.getKind().shortString());
                        }
                        for (int i = 0; i < row.getArity(); i++) {
                            values.add(plain(row.getField(i)));
                        }
                        output.println(JSON.toJson(values));
                    }
                }
                var types = result.getResolvedSchema().getColumnDataTypes().stream().map(String::valueOf);
                output.println(JSON.toJson(Map.of("ok", types.toList())));
            } catch (Throwable failure) {
                Throwable cause = failure;
                while (cause.getCause() != null) {
                    cause = cause.getCause();
                }
                output.println(JSON.toJson(Map.of("error", cause.toString())));
            }
        }
        System.exit(0);
    }

    private static void onLoopback(Configuration settings) {
        for (String key : List.of("rest.address", "rest.bind-address", "jobmanager.rpc.address",
                "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host")) {
            settings.setString(key, "127.0.0.1");
        }
        settings.setString("rest.bind-port", "0");
    }

    private static TableEnvironment environment(int port, String warehouse, boolean streams) {
        var settings = Configuration.fromMap(Map.of(
                "execution.target", "remote",
                "rest.port", String.valueOf(port),
                "execution.runtime-mode", streams ? "streaming" : "batch",
                "parallelism.default", "1",
                "table.exec.resource.default-parallelism", "1",
                "execution.batch.adaptive.auto-parallelism.enabled", "false",
                "table.dml-sync", "true",
                "table.local-time-zone", "UTC",
                "restart-strategy.type", "none"));
        // A procedure starts a cluster of its own.
        onLoopback(settings);
        var tables = TableEnvironment.create(settings);
        tables.executeSql("CREATE CATALOG paimon WITH ('type' = 'paimon', "
                + "'cache-enabled' = 'false', 'warehouse' = '" + warehouse + "')");
        tables.useCatalog("paimon");
        return tables;
    }

    private static Object plain(Object value) {
        if (value instanceof Row row) {
            var fields = new LinkedHashMap<String, Object>();
            row.getFieldNames(true).forEach(name -> fields.put(name, plain(row.getField(name))));
            return fields;
        } else if (value instanceof Map<?, ?> map) {
            var pairs = new LinkedHashMap<String, Object>();
            map.forEach((key, item) -> pairs.put(String.valueOf(key), plain(item)));
            return pairs;
        } else if (value instanceof byte[] bytes) {
            return HexFormat.of().formatHex(bytes);
        } else if (value instanceof Object[] items) {
            return Arrays.stream(items).map(Flink::plain).toList();
        } else if (value instanceof LocalDateTime time) {
            return DateTimeFormatter.ISO_LOCAL_DATE_TIME.format(time);
        } else if (value instanceof LocalTime time) {
            return DateTimeFormatter.ISO_LOCAL_TIME.format(time);
        }
        return value instanceof Temporal || value instanceof Instant ? value.toString() : value;
    }
}
