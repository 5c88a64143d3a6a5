package reference;

import com.google.gson.JsonElement;
import com.google.gson.JsonNull;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.TimeZone;
import java.util.function.Consumer;

/**
 * Serves one JSON request a line. The answer is any number of rows, each a JSON array on a line of
 * its own, and then {@code {"ok": ...}} or {@code {"error": ...}}. docs/testing.md lists the
 * requests.
 *
 * <p>The classes are compiled against the reference release. Only {@link Reads} is used with older
 * jars, so it must keep to the API that they have too.
 */
public final class Main {
    private Main() {}

    public static void main(String[] arguments) throws Exception {
        TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var output = new PrintWriter(System.out, false, StandardCharsets.UTF_8);
        // Libraries log to standard output, which belongs to the protocol.
        System.setOut(System.err);
        for (String line; (line = input.readLine()) != null; ) {
            var answer = new JsonObject();
            try (var request = new Request(JsonParser.parseString(line).getAsJsonObject())) {
                answer.add("ok", serve(request, output::println));
            } catch (Exception | LinkageError | AssertionError failure) {
                var trace = new StringWriter();
                failure.printStackTrace(new PrintWriter(trace));
                answer.addProperty("error", trace.toString());
            }
            output.println(answer);
            output.flush();
        }
        // Paimon leaves thread pools running.
        System.exit(0);
    }

    private static JsonElement serve(Request request, Consumer<JsonElement> rows) throws Exception {
        switch (request.text("op")) {
            case "create" -> Definitions.create(request);
            case "alter" -> Definitions.alter(request);
            case "write" -> Writes.write(request);
            case "rescale" -> Writes.rescale(request);
            case "compact" -> Writes.compact(request);
            case "read" -> Reads.read(request, rows);
            case "changelog" -> Reads.changelog(request, rows);
            case "history" -> History.change(request);
            case "columns" -> {
                return History.columns(request);
            }
            case "verify" -> Layout.verify(request.table());
            case "files" -> {
                return Layout.files(request.table());
            }
            case "catalog" -> {
                return Catalogs.serve(request);
            }
            case "upkeep" -> {
                return Upkeep.serve(request);
            }
            case "snapshots" -> {
                return Layout.snapshots(request.table());
            }
            default -> throw new IllegalArgumentException("unknown op " + request.text("op"));
        }
        return JsonNull.INSTANCE;
    }
}
