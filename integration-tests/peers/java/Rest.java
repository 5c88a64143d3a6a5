import java.util.HashMap;
import java.util.Map;
import org.apache.paimon.rest.RESTCatalogServer;
import org.apache.paimon.rest.auth.BearTokenAuthProvider;
import org.apache.paimon.rest.responses.ConfigResponse;

/** Java Paimon's own REST server, given a folder, a token and the name of its warehouse. */
public class Rest {
    public static void main(String[] arguments) throws Exception {
        var defaults = new HashMap<>(Map.of("prefix", "paimon", "warehouse", arguments[2]));
        var config = new ConfigResponse(defaults, new HashMap<>());
        var token = new BearTokenAuthProvider(arguments[1]);
        var server = new RESTCatalogServer(arguments[0], token, config, arguments[2]);
        server.start();
        System.out.println("ready " + server.getUrl());
        Thread.currentThread().join();
    }
}
