import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/**
 * Runs the statements of a file as streaming jobs of a local Flink, with a checkpoint every second.
 * It prints "started" once all are submitted, and ends with its input.
 */
public class Script {
    public static void main(String[] arguments) throws Exception {
        var output = System.out;
        System.setOut(System.err);
        var settings = Configuration.fromMap(Map.of(
                "execution.runtime-mode", "streaming",
                "execution.checkpointing.interval", "1 s",
                "state.checkpoints.dir", Path.of(arguments[0] + ".checkpoints").toUri().toString(),
                "parallelism.default", "2",
                "table.exec.sink.upsert-materialize", "NONE",
                "table.local-time-zone", "UTC",
                "restart-strategy.type", "none",
                "rest.bind-port", "0"));
        for (String key : List.of("rest.address", "rest.bind-address", "jobmanager.rpc.address",
                "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host")) {
            settings.setString(key, "127.0.0.1");
        }
        // A benchmark may pause the process while a backlog builds up.
        settings.setString("heartbeat.timeout", "3600000");
        settings.setString("pekko.ask.timeout", "1 h");
        var tables = TableEnvironment.create(settings);
        for (String statement : Files.readString(Path.of(arguments[0])).split(";")) {
            tables.executeSql(statement).getJobClient().ifPresent(job -> job.getJobExecutionResult()
                    .exceptionally(failure -> {
                        failure.printStackTrace();
                        Runtime.getRuntime().halt(1);
                        return null;
                    }));
        }
        output.println("started");
        System.in.readAllBytes();
        Runtime.getRuntime().halt(0);
    }
}
