import com.google.gson.Gson;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Map;
import org.apache.spark.sql.SparkSession;

/** A local Spark over one warehouse. It answers each line's "sql" as the Flink program does. */
public class Spark {
    public static void main(String[] arguments) throws Exception {
        var output = System.out;
        System.setOut(System.err);
        var spark = SparkSession.builder()
                .master("local[2]")
                .config("spark.ui.enabled", "false")
                .config("spark.driver.host", "127.0.0.1")
                .config("spark.driver.bindAddress", "127.0.0.1")
                .config("spark.sql.shuffle.partitions", "2")
                .config("spark.sql.extensions",
                        "org.apache.paimon.spark.extensions.PaimonSparkSessionExtensions")
                .config("spark.sql.catalog.paimon", "org.apache.paimon.spark.SparkCatalog")
                .config("spark.sql.catalog.paimon.cache-enabled", "false")
                .config("spark.sql.catalog.paimon.warehouse", arguments[0])
                .getOrCreate();
        spark.sql("USE paimon");
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            try {
                String sql = JsonParser.parseString(line).getAsJsonObject().get("sql").getAsString();
                for (var row : spark.sql(sql).collectAsList()) {
                    var values = JsonParser.parseString(row.json()).getAsJsonObject().asMap().values();
                    output.println(values);
                }
                output.println("{\"ok\": null}");
            } catch (Exception failure) {
                output.println(new Gson().toJson(Map.of("error", failure.toString())));
            }
        }
        System.exit(0);
    }
}
