package reference;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.TimeZone;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.types.DataTypeJsonParser;

/** The benchmark's Java contender. It serves the requests of benchmarks/src/protocol.rs. */
public final class Bench {
    static final int CORES = Runtime.getRuntime().availableProcessors();
    private static final ExecutorService POOL = Executors.newFixedThreadPool(CORES);

    private Bench() {}

    public static void main(String[] arguments) throws Exception {
        TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream output = System.out;
        // Libraries log to standard output, which belongs to the protocol.
        System.setOut(System.err);
        for (String line; (line = input.readLine()) != null; ) {
            JsonObject json = JsonParser.parseString(line).getAsJsonObject();
            json.addProperty("table", "t");
            var answer = new Answer();
            try (var request = new Request(json)) {
                serve(request, answer);
            } catch (Exception | LinkageError failure) {
                var trace = new StringWriter();
                failure.printStackTrace(new PrintWriter(trace));
                answer.json.addProperty("error", trace.toString());
            }
            output.println(answer.json);
        }
        // Paimon leaves thread pools running.
        System.exit(0);
    }

    private static void serve(Request request, Answer answer) throws Exception {
        switch (request.text("op")) {
            case "create" -> create(request);
            case "write" -> BenchWrites.write(request, answer);
            case "compact" -> BenchWrites.compact(request.table(), answer);
            case "scan" -> BenchReads.scan(request.table(), answer);
            case "sum" -> BenchReads.sum(request.table(), answer);
            case "lookup" -> BenchReads.lookup(request.table(), request.list("keys"), answer);
            case "plan" -> BenchReads.plan(request, answer);
            default -> throw new IllegalArgumentException("unknown op " + request.text("op"));
        }
    }

    private static void create(Request request) throws Exception {
        var schema =
                Schema.newBuilder()
                        .primaryKey(request.texts("primary_keys"))
                        .partitionKeys(request.texts("partition_keys"))
                        .options(request.map("options"));
        for (JsonElement element : request.list("columns")) {
            JsonArray column = element.getAsJsonArray();
            var type = DataTypeJsonParser.parseAtomicTypeSQLString(column.get(1).getAsString());
            schema.column(column.get(0).getAsString(), type);
        }
        request.catalog.createDatabase(request.name().getDatabaseName(), true);
        request.catalog.createTable(request.name(), schema.build(), false);
    }

    interface Task<T> {
        T run(int index) throws Exception;
    }

    /** Runs tasks 0 to {@code count - 1} on one thread for each core. */
    static <T> List<T> onAllCores(int count, Task<T> task) throws Exception {
        var futures = new ArrayList<Future<T>>();
        for (int i = 0; i < count; i++) {
            int index = i;
            futures.add(POOL.submit(() -> task.run(index)));
        }
        var results = new ArrayList<T>();
        for (Future<T> future : futures) {
            results.add(future.get());
        }
        return results;
    }

    static final class Answer {
        final JsonObject json = new JsonObject();
        private final JsonArray seconds = new JsonArray();

        Answer() {
            json.add("seconds", seconds);
        }

        <T> T time(Callable<T> work) throws Exception {
            long start = System.nanoTime();
            T result = work.call();
            seconds.add((System.nanoTime() - start) / 1e9);
            return result;
        }
    }
}
